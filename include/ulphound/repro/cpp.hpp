// A case as a C++ program that needs only the vendor's library: the backend's calls, between buffers and checks.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "ulphound/repro/cpp_buffers.hpp"

namespace ulphound {

struct CppProgram {
  std::string file;  ///< The name under which its compile line knows it.
  std::string text;
};

namespace detail {

/// The statements that check each output against bounds computed from the leaves alone. If those are too wide to show
/// the fault, a tighter check follows. It assumes the recorded values of the earlier outputs, and so runs only if the
/// library gives exactly those values.
inline std::string value_checks(const ReproJobs& scene, const CppBuffers& buffers, const Checker& checker) {
  const Graph& graph = scene.plain.graph;
  const JudgedRun* judged_run = scene.result.judged_run.get();
  const ContractOf contracts = contracts_of(checker.executor().identity(scene.plain.options),
                                            scene.subject.steps.empty() ? scene.result.steps : scene.subject.steps);
  std::string text;
  bool shows_fault = judged_run == nullptr;
  interpret(graph, checker.ops(), scene.plain.leaves, contracts, [&](ValueId id, const Bound& bound) -> const Tensor* {
    if (!graph.is_output(id)) return nullptr;
    text += buffers.expectation(id, bound);
    for (Index i = 0; !shows_fault && i < bound.size(); ++i) shows_fault = !bound.admits(judged_run->output(id), i);
    return nullptr;
  });
  if (shows_fault) return text;

  std::vector<std::string> conditions{"true"};
  interpret(graph, checker.ops(), scene.plain.leaves, contracts, [&](ValueId id, const Bound& bound) -> const Tensor* {
    if (!graph.is_output(id) || shows_fault) return nullptr;
    shows_fault = id == judged_run->judgement.output;
    if (!shows_fault) {
      std::ranges::move(buffers.comparisons(id, exact_bound(judged_run->output(id)), false),
                        std::back_inserter(conditions));
      return &judged_run->output(id);
    }
    if (conditions.size() > 1) conditions.erase(conditions.begin());
    text += "// These results leave less room for the next one.\n" +
            wrapped(fmt::format("if ({}) {{", fmt::join(conditions, " &&\n    "))) +
            indented(buffers.expectation(id, bound)) + "}\n";
    return nullptr;
  });
  return text;
}

inline std::string checks_of(const ReproJobs& scene, const CppBuffers& buffers, const Checker& checker) {
  const Result& result = scene.result;
  if (scene.subject.is_draft) return "";
  if (scene.is_invalid) return "std::puts(\"expected a refusal, but the call was accepted\");\nstd::exit(1);\n";
  // An overrun that hits a guard page ends the program by itself, and needs no check.
  const bool wants_memory = !result.is_fault() || (result.verdict == Verdict::memory && result.evidence.signal.empty());
  return value_checks(scene, buffers, checker) + (wants_memory ? buffers.memory_checks(result) : "");
}

inline std::string paragraphs(std::vector<std::string> parts) {
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, "\n"));
}

inline std::string main_function(const ReproJobs& scene, const Checker& checker) {
  std::string earlier;
  std::string opening = scene.subject.part("program/setup");
  if (scene.result.verdict == Verdict::hang) {
    const double rate = std::max(1.0, checker.identity().slowest_rate);
    opening += fmt::format("alarm({:.0f});  // SIGALRM ends a run that hangs.\n",
                           10 + 3 * work_of(scene.subject.job.graph, checker.ops()) / rate);
  }
  for (std::size_t i = 0; i < scene.before.size(); ++i) {
    const Transcript& other = scene.before[i];
    earlier += fmt::format("// This runs first, and is not checked.\nvoid earlier_{}() {{\n{}}}\n\n", i + 1,
                           indented(paragraphs({CppBuffers(other).declarations(), other.part("program/body")})));
    opening += fmt::format("earlier_{}();\n", i + 1);
  }
  const CppBuffers buffers(scene.subject);
  const std::string body = indented(opening + buffers.declarations() + scene.subject.part("program/body") +
                                    checks_of(scene, buffers, checker));
  return fmt::format(
      "{}int main() try {{\n{}}} catch (const std::exception& error) {{ return std::puts(error.what()), {}; }}\n",
      earlier, body, scene.is_invalid ? 0 : 1);
}

inline std::string opening_comment(const ReproJobs& scene) {
  const Result& result = scene.result;
  const std::string what = headline(result, scene.backend) + (result.message.empty() ? "" : ": " + result.message);
  return cpp_comment(fmt::format(
      "{}\nIt exits with 0 if the library {}, and with 77 if it cannot run here.\nBuild: {}\n", what,
      scene.subject.is_draft ? "survives the last call" : "is right", scene.subject.part("program/command")));
}

/// Those that the helpers need, and those that the backend asks for.
inline std::string includes_for(const ReproJobs& scene) {
  std::vector<std::string> headers{"sys/mman.h", "cmath", "cstdio", "cstring"};
  if (scene.result.verdict == Verdict::hang) headers.emplace_back("unistd.h");
  const auto asked = scene.subject.parts.find("program/headers");
  for (const std::string_view header :
       split_at(asked == scene.subject.parts.end() ? usual_headers : asked->second, ' ')) {
    if (!header.empty()) headers.emplace_back(header);
  }
  return fmt::format("#include <{}>\n", fmt::join(headers, ">\n#include <"));
}

inline CppProgram cpp_program(const ReproJobs& scene, const Checker& checker) {
  require_program(scene);
  const Result& result = scene.result;
  require(result.verdict != Verdict::mismatch || result.judged_run != nullptr,
          "a program checks values against bounds, and so cannot show this fault: {}", printable(result.message));
  std::vector<std::string> definitions;
  const auto define = [&](const Transcript& transcript) {
    for (const auto& [number, text] : transcript.under("definition/")) {
      const std::string whole = text.ends_with('\n') ? text : text + "\n";
      if (!contains(definitions, whole)) definitions.push_back(whole);
    }
  };
  define(scene.subject);
  std::ranges::for_each(scene.before, define);
  const std::string main = main_function(scene, checker);
  const std::string helpers = cpp_helpers_for(paragraphs(definitions) + main, scene.plain.placement, scene.is_invalid);
  const std::string file = scene.subject.part("program/file");
  return {file == "repro.cu" ? file : "repro.cpp",
          paragraphs({opening_comment(scene) + includes_for(scene) + scene.subject.part("program/preamble"),
                      helpers.empty() ? "" : "namespace host {\n" + helpers + "}  // namespace host\n",
                      paragraphs(definitions), main})};
}

}  // namespace detail

/// The program for what came of `which`, after `earlier`. Throws InputError if the backend writes no programs, does not
/// take the case, or fails it in a way that no program shows.
inline CppProgram cpp_program(const std::vector<Case>& earlier, const Case& which, const Result& result,
                              const Checker& checker) {
  return detail::cpp_program(repro_jobs_of(earlier, which, result, checker), checker);
}

}  // namespace ulphound
