// A case as a Catch2 test, which runs it on the backend through ulphound's headers.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/backend/cpp_text.hpp"
#include "ulphound/run/report.hpp"

namespace ulphound {
namespace detail {

/// The words of a `--backend` argument, with nothing expanded. A built-in name becomes that of its worker.
inline std::vector<std::string> worker_command(const std::string& backend) {
  std::error_code ignored;
  if (contains(backend, '/') && std::filesystem::is_regular_file(backend, ignored)) return {backend};
  std::vector<std::string> words{""};
  char quote = 0;
  for (std::size_t i = 0; i < backend.size(); ++i) {
    const char c = backend[i];
    if (c == '\\' && quote != '\'' && i + 1 < backend.size()) {
      words.back() += backend[++i];
    } else if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (quote != 0 || (c != ' ' && c != '\t')) {
      words.back() += c;
    } else if (!words.back().empty() && backend.find_first_not_of(" \t", i) != std::string::npos) {
      words.emplace_back();
    }
  }
  const std::string worker = "ulphound-" + words.front();
  std::filesystem::path beside = std::filesystem::read_symlink("/proc/self/exe", ignored);
  if (std::filesystem::exists(beside.replace_filename(worker), ignored)) words.front() = worker;
  return words;
}

/// A raw string literal, whose delimiter the text does not hold. Text that a compiler might alter is escaped instead.
inline std::string cpp_lines(const std::string& text) {
  if (!std::ranges::all_of(text, [](char c) { return c == '\n' || is_plain_ascii(c); })) return cpp_string(text);
  std::string delimiter = "ulp";
  for (int count = 1; text.find(")" + delimiter + "\"") != std::string::npos; ++count)
    delimiter = fmt::format("ulp{}", count);
  return fmt::format("R\"{0}({1}){0}\"", delimiter, text);
}

}  // namespace detail

/// A test that fails for as long as the backend gets the last of the cases wrong. `result` is what came of that one.
inline std::string catch2_test(const std::vector<Case>& cases, const Result& result, const Checker& checker,
                               const std::string& backend_argument) {
  const std::string title = headline(result, checker.identity().title());
  std::string name;
  for (const Node& node : cases.back().graph.nodes) {
    if (!node.is_leaf() && name.size() < 40) name += node.op + " ";
  }
  name += fmt::format("is right in case {:08x}", hash_text(to_text(cases.back(), checker.ops())) >> 32);
  return fmt::format(
      R"({}//
// Written by ulphound. Link the CMake target ulphound::ulphound and Catch2's main, and have the worker on PATH.
#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <ulphound/io/parse.hpp>
#include <ulphound/rules/table.hpp>
#include <ulphound/run/checker.hpp>
#include <ulphound/run/isolated.hpp>

TEST_CASE({}) {{
  const char* text = {};
  std::vector<ulphound::Case> earlier = ulphound::parse_cases(text, ulphound::standard_ops());
  const ulphound::Case last = earlier.back();
  earlier.pop_back();

  ulphound::WorkerSettings settings;
  settings.command = std::vector<std::string>{{{}}};
  ulphound::Isolated worker(settings);
  const ulphound::Result result = ulphound::Checker(worker, ulphound::standard_ops()).after(earlier).replay(last);
  INFO(name_of(result.verdict) << ": " << result.message);
  CHECK(!result.is_fault());
  CHECK(result.verdict != ulphound::Verdict::unsupported);
}}
)",
      cpp_comment(result.message.empty() ? title : title + "\n" + result.message), cpp_string(name),
      detail::cpp_lines(detail::cases_text(cases, checker.ops())),
      fmt::join(map_each(detail::worker_command(backend_argument), cpp_string), ", "));
}

}  // namespace ulphound
