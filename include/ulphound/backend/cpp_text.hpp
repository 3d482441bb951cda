// Any text or number as a piece of C++ source that means only that.
#pragma once

#include <cmath>
#include <string>
#include <string_view>

#include "ulphound/util/error.hpp"
#include "ulphound/util/strings.hpp"

namespace ulphound {

/// `change` of each line, and a newline after it.
template <class Change>
std::string each_line(std::string_view text, const Change& change) {
  std::string changed;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    changed += change(line) + "\n";
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return changed;
}

namespace detail {

inline bool is_plain_ascii(char c) { return c >= ' ' && c <= '~'; }

}  // namespace detail

/// The text as `//` comment lines. No line ends in a backslash or holds a trigraph, which would join the next line of
/// source to the comment.
inline std::string cpp_comment(std::string_view text) {
  return each_line(text, [](std::string_view line) {
    std::string comment = "// ";
    for (const char c : line) {
      const bool is_safe = detail::is_plain_ascii(c) && (c != '?' || comment.back() != '?');
      comment += is_safe ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
    comment.erase(comment.find_last_not_of(' ') + 1);
    return comment.ends_with('\\') ? comment + "x5c" : comment;
  });
}

/// A string literal, with its quotes. Octal escapes end by themselves, where hexadecimal ones run on.
inline std::string cpp_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || (c == '?' && literal.back() == '?')) literal += '\\';
    if (c == '\n') {
      literal += "\\n";
    } else {
      literal += detail::is_plain_ascii(c) ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    }
  }
  return literal + "\"";
}

/// A short literal of exactly this value. It may need <cmath>.
inline std::string cpp_number(double x) {
  if (!std::isfinite(x)) return std::isnan(x) ? "NAN" : x > 0 ? "INFINITY" : "-INFINITY";
  if (x == 0 && std::signbit(x)) return "-0.0f";
  if (x == std::trunc(x) && std::fabs(x) < 1e15) return fmt::format("{:.0f}", x);
  const bool is_single = std::fabs(x) <= 0x1.fffffep127 && static_cast<float>(x) == x;
  std::string digits = is_single ? fmt::format("{}", static_cast<float>(x)) : fmt::format("{}", x);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return is_single ? digits + "f" : digits;
}

/// Each line that is not empty, two spaces further in.
inline std::string indented(std::string_view lines) {
  return each_line(lines, [](std::string_view line) { return (line.empty() ? "" : "  ") + std::string(line); });
}

/// A statement on lines of about 116 columns, broken after commas that are outside string literals.
inline std::string wrapped(std::string_view statement) {
  constexpr std::size_t width = 116;
  std::string text;
  std::size_t line_start = 0;
  std::size_t last_gap = 0;
  bool in_string = false;
  bool is_escaped = false;
  for (const char c : statement) {
    if (c == '\n') line_start = text.size() + 1;
    if (c == ' ' && !in_string && text.ends_with(',')) last_gap = text.size();
    if (c == '"' && !is_escaped) in_string = !in_string;
    is_escaped = c == '\\' && !is_escaped;
    text += c;
    if (text.size() - line_start <= width || last_gap <= line_start) continue;
    text.replace(last_gap, 1, "\n    ");
    line_start = last_gap + 1;
  }
  return text + "\n";
}

}  // namespace ulphound
