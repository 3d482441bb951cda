// A C++ backend's part of a standalone program: its calls to the library. docs/backends.md has the contract.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ulphound/backend/backend.hpp"
#include "ulphound/backend/cpp_text.hpp"

namespace ulphound {

/// A step with this primitive carries a draft of a program. Its `alternatives` hold the attachments, as names and texts
/// in turn.
inline constexpr std::string_view draft_primitive = "draft";

inline constexpr std::string_view usual_headers = "algorithm cstdint cstdlib exception vector";

/// The calls of one job. The harness supplies the buffers before them, and the checks after them.
///
/// The body may become the body of a `void` function. It can use <cmath>, <cstdio>, <cstring>, `headers` and the
/// helpers in namespace `host`. If the library declines the problem, call
/// `host::refused(what)`, which exits with 0 for an invalid case and with 77 for any other. Buffers take names such as
/// `a`, `t2` and `bias_data`, so get your own names from `variable`.
class Program {
 public:
  explicit Program(Run& run) : run_(run) {}

  std::string file = "repro.cpp";  ///< Or "repro.cu".
  std::string command;             ///< The shell line that builds `file`.
  /// A backend whose library's header brings in what these do can clear them, for a shorter program.
  std::string headers{usual_headers};
  std::string preamble;  ///< Lines that follow the includes, before any helper.
  /// Statements that open `main`, for what is set once in a process. Earlier cases with a different `setup` ran in
  /// another process, and are left out of the program.
  std::string setup;
  std::string body;  ///< Statements that leave the results in the buffers.

  /// Adds an #include, a helper or a kernel at file scope. The same text is kept once.
  void define(std::string text) {
    if (!contains(definitions_, text)) definitions_.push_back(std::move(text));
  }

  /// Adds a statement to the body, on several lines if it is long.
  template <class... Args>
  void say(fmt::format_string<Args...> statement, Args&&... args) {
    body += wrapped(fmt::format(statement, std::forward<Args>(args)...));
  }

  void comment(std::string_view text) { body += cpp_comment(text); }

  /// A name that nothing else in the body has: `stem`, then `stem_2` and so on. The stem must be an identifier.
  std::string variable(const std::string& stem) {
    std::string name = stem;
    for (int count = 2; !names_.insert(name).second; ++count) name = fmt::format("{}_{}", stem, count);
    return name;
  }

  /// The variable that points to the start of `run.buffer(id)` on the host, in elements of the value's size, or in
  /// bytes if it is packed. Values that share a buffer share it.
  std::string buffer(ValueId id) {
    run_.tensor(id);
    const std::span<std::byte> bytes = run_.buffer(id);
    const auto [place, is_new] = places_.try_emplace(bytes.data(), buffers_.size());
    if (is_new) declare(run_.graph().values[id].name, bytes.size());
    Buffer& known = buffers_[place->second];
    if (!contains(known.values, id)) known.values.push_back(id);
    return known.variable;
  }

  /// A new variable, a `char*` to poisoned and guarded memory on the host.
  std::string scratch(const std::string& name, std::size_t size) { return declare(name, size); }

  /// The same, declared at this point of the body, with a size that is known only when the program runs.
  /// The expression is evaluated again for the checks, so it must have no effects.
  std::string scratch_sized_by(const std::string& name, const std::string& expression) {
    std::string pointer = variable(stem_for(name));
    say("char* {} = host::guarded<char>({});", pointer, expression);
    others_["scratch/" + pointer] = name;
    others_["size/" + pointer] = expression;
    return pointer;
  }

  /// Offers the job in another form as well, such as a line for the vendor's own tester. Or says why there is none.
  void offer(const std::string& name, std::string text) { others_["offer/" + name] = std::move(text); }
  /// As `offer`, for a form that was run. The harness passes it on only if it ended as the case did.
  void offer_tried(const std::string& name, std::string text, Verdict outcome) {
    offer(name, std::move(text));
    others_["outcome/" + name] = name_of(outcome);
  }
  void decline(const std::string& name, std::string reason) { others_["declined/" + name] = std::move(reason); }

  /// Sends the program so far, ahead of a call that may kill the worker. The harness uses the latest draft if `finish`
  /// is never reached.
  void send_draft() const {
    Step step{std::string(draft_primitive), {}, {}, {}, {}, true};
    for (const auto& [name, text] : attachments()) step.alternatives.insert(step.alternatives.end(), {name, text});
    run_.announce(step);
  }

  /// Ends the run, with the program attached. Announce the steps of a real run first: their contracts set the bounds
  /// that the program checks.
  [[noreturn]] void finish() {
    for (const ValueId id : run_.graph().outputs) buffer(id);
    throw Stop(Verdict::unchecked, "written as a program", {}, attachments());
  }

 private:
  struct Buffer {
    std::string variable;
    std::string name;
    std::size_t size = 0;
    Ints values{};
  };

  /// A short name such as `a` or `t2` stays. Any other might be a keyword or a macro, and gets a suffix.
  static std::string stem_for(std::string_view name) {
    for (const std::string_view article : {"a ", "an ", "the "}) {
      if (name.starts_with(article)) name.remove_prefix(article.size());
    }
    std::string stem;
    for (const char c : name.substr(0, 40)) {
      const char lower = to_lower(c);
      const bool is_kept = (lower >= 'a' && lower <= 'z') || (!stem.empty() && c >= '0' && c <= '9');
      if (is_kept) stem += lower;
      if (!is_kept && c != '\'' && !stem.empty() && stem.back() != '_') stem += '_';
    }
    if (!stem.empty() && stem.find_first_not_of("0123456789", 1) == std::string::npos) return stem;
    return stem + (stem.empty() || stem.back() == '_' ? "data" : "_data");
  }

  std::string declare(const std::string& name, std::size_t size) {
    return buffers_.emplace_back(Buffer{variable(stem_for(name)), name, size}).variable;
  }

  Attachments attachments() const {
    Attachments all = others_;
    all.insert({{"program/file", file},
                {"program/command", command},
                {"program/setup", setup},
                {"program/body", body},
                {"program/headers", headers},
                {"program/preamble", preamble}});
    for (std::size_t i = 0; i < definitions_.size(); ++i) all[fmt::format("definition/{:06}", i)] = definitions_[i];
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      const auto& [variable, name, size, values] = buffers_[i];
      all[fmt::format("buffer/{:06}", i)] = fmt::format("{} {} {}\n{}", variable, size, fmt::join(values, " "), name);
    }
    return all;
  }

  Run& run_;
  std::vector<std::string> definitions_;
  std::vector<Buffer> buffers_;
  std::map<const std::byte*, std::size_t> places_;
  std::set<std::string> names_{"host"};
  Attachments others_;
};

}  // namespace ulphound
