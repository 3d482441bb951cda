// Rewriting launches and dynamic shared memory.
#include "translate.hpp"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <regex>
#include <sstream>

namespace ulphound::cuda::detail {
namespace {

constexpr std::size_t nowhere = std::string::npos;

bool is_name_part(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// Where the kernel's name, with its template arguments, starts. It ends at `end`.
std::size_t start_of_callee(const std::string& code, std::size_t end) {
  const auto before_spaces = [&](std::size_t at) { return at == 0 ? 0 : code.find_last_not_of(" \t\r\n", at - 1) + 1; };
  const auto before_group = [&](std::size_t at, char open, char close) {
    for (int depth = 0; at > 0 && (depth > 0 || code[at - 1] == close);) {
      --at;
      depth += (code[at] == close ? 1 : 0) - (code[at] == open ? 1 : 0);
    }
    return at;
  };
  std::size_t at = before_spaces(end);
  if (const std::size_t parenthesis = before_group(at, '(', ')'); parenthesis != at) return parenthesis;
  while (true) {
    at = before_spaces(before_group(before_group(at, '[', ']'), '<', '>'));
    while (at > 0 && is_name_part(code[at - 1])) --at;
    if (at < 2 || code.compare(at - 2, 2, "::") != 0) return at;
    at -= 2;
    if (at == 0 || (!is_name_part(code[at - 1]) && code[at - 1] != '>')) return at;
  }
}

/// `kernel<<<grid, block>>>(x)` becomes `launcher([&](auto... a) { kernel(a...); }, grid, block)(x)`.
void rewrite_launches(std::string& text) {
  const std::string code = only_code(text);
  // From the back, so that the places still to come stay as they are.
  for (std::size_t open = code.rfind("<<<"); open != nowhere && open > 0; open = code.rfind("<<<", open - 1)) {
    const std::size_t close = code.find(">>>", open);
    const std::size_t callee = start_of_callee(code, open);
    if (close == nowhere || code.compare(callee, 8, "operator") == 0) continue;
    text.replace(code.find_first_not_of('>', close) - 3, 3, ")");
    text.replace(open, 3, "(ulphound_arguments...); }, ");
    text.insert(callee, " ::ulphound_host::launcher([&](auto&... ulphound_arguments) { ");
  }
}

/// `extern __shared__ T name[];` becomes a reference to the shim's dynamic shared memory.
void rewrite_dynamic_shared(std::string& text) {
  static const std::regex declaration(
      R"((?:extern\s+(volatile\s+)?(?:__shared__|thread_local)|(?:__shared__|thread_local)\s+extern)\b([^;=]*?)(\w+)\s*\[\s*\]([^;=]*);)");
  const std::string code = only_code(text);
  for (std::size_t at = code.rfind("extern"); at != nowhere; at = at == 0 ? nowhere : code.rfind("extern", at - 1)) {
    const std::size_t start = code.find_last_of(";{}", at) + 1;
    const std::string statement = code.substr(start, code.find_first_of(";{", at) + 1 - start);
    std::smatch parts;
    const bool is_shared = statement.find("__shared__") != nowhere || statement.find("thread_local") != nowhere;
    if (!is_shared || !std::regex_search(statement, parts, declaration)) continue;
    text.replace(
        start + parts.position(), parts.length(),
        fmt::format(
            "static {0}{1} (&{2})[]{3} = reinterpret_cast<decltype({2})>(::ulphound_host::dynamic_shared.bytes);",
            parts.str(1), parts.str(2), parts.str(3), parts.str(4)));
  }
}

}  // namespace

std::string only_code(std::string text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    const bool is_marker = rest.starts_with("# ") && (at == 0 || text[at - 1] == '\n');
    // An apostrophe between digits separates them.
    const bool is_quote = rest[0] == '"' || (rest[0] == '\'' &&
                                             (at == 0 || std::isxdigit(static_cast<unsigned char>(text[at - 1])) == 0));
    std::size_t length = 0;
    if (rest.starts_with("//") || is_marker) {
      length = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      length = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    } else if (is_quote) {
      for (length = 1; length < rest.size() && rest[length] != rest[0] && rest[length] != '\n';)
        length += rest[length] == '\\' ? 2 : 1;
      length = std::min(length + 1, rest.size());
    }
    if (length == 0) continue;
    text.replace(at, length, length, ' ');
    at += length - 1;
  }
  return text;
}

std::string translated(std::string text) {
  rewrite_launches(text);
  rewrite_dynamic_shared(text);
  return text;
}

std::string obstacle_in(const Refusal& refusal) {
  using Sign = std::pair<const char*, const char*>;
  constexpr auto signs = std::to_array<Sign>({
      {R"(\b(?:wmma|nvcuda)\b)", "tensor-core intrinsics"},
      {R"(\bcooperative_groups\b)", "cooperative groups"},
      {R"(\b(?:cub|thrust)/)", "CUB or Thrust"},
      {R"(\basm\b|put constraint|Assembler messages|invalid instruction)", "inline PTX"},
      {R"(\btex[123]D)", "textures"},
      {R"(undefined (?:reference to|hidden symbol:) .?(cuda\w+))", "$1"},
  });
  std::istringstream lines(refusal.diagnostics);
  for (std::string line; std::getline(lines, line);) {
    for (const auto& [sign, feature] : signs) {
      if (std::smatch found; std::regex_search(line, found, std::regex(sign))) return found.format(feature);
    }
  }
  return fmt::format("this kernel ({})", refusal.first());
}

}  // namespace ulphound::cuda::detail
