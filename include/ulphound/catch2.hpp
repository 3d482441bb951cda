// The matcher `Conforms`, for Catch2 2 or 3.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>) && !defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED)
#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#include <catch2/interfaces/catch_interfaces_config.hpp>
#include <catch2/internal/catch_context.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#elif !defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED)
#include <catch2/catch.hpp>
#endif

#include <iostream>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "ulphound/check.hpp"

namespace ulphound {
namespace detail {

/// A filter that matches one test, whatever its name holds.
inline std::string catch2_filter(std::string_view name) {
  std::string filter;
  for (const char c : name) {
    if (contains(std::string_view("\\,[]\"*~"), c) || (c == '-' && filter.empty())) filter += '\\';
    filter += c;
  }
  return filter;
}

/// The current test, with what decides the path through it: the sections that were asked for, and the seed.
inline std::optional<Arguments> catch2_arguments() {
  const Catch::IResultCapture* running = Catch::getCurrentContext().getResultCapture();
  if (running == nullptr) return std::nullopt;
  Arguments arguments{catch2_filter(running->getCurrentTestName())};
  const Arguments own = own_arguments();
  for (auto word = own.begin(); word != own.end(); ++word) {
    const std::string flag = word->substr(0, word->find_first_of("=:"));
    if (!contains(Arguments{"-c", "--section", "-g", "--generator-index", "-p", "--path-filter"}, flag)) continue;
    arguments.push_back(*word);
    if (flag == *word && word + 1 != own.end()) arguments.push_back(*++word);
  }
  const unsigned seed = Catch::getCurrentContext().getConfig()->rngSeed();
  if (seed != 0) arguments.insert(arguments.end(), {"--rng-seed", std::to_string(seed)});
  return arguments;
}

inline const bool catch2_is_in_use = (current_test_arguments = catch2_arguments) != nullptr;

#ifdef TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED
using BackendMatcher = Catch::MatcherBase<Backend>;
#else
using BackendMatcher = Catch::Matchers::MatcherBase<Backend>;
#endif

}  // namespace detail

/// `CHECK_THAT(backend, Conforms())` fuzzes the backend, and fails with its first faults, shrunk.
class Conforms : public detail::BackendMatcher {
 public:
  explicit Conforms(TestSettings settings = {}) : settings_(std::move(settings)) {}

  /// On this case alone.
  static Conforms on(Case which) { return Conforms({.cases = 0, .given = {std::move(which)}}); }

  bool match(const Backend& backend) const override {
    // Catch2 makes its subject const. Only a worker, or a debugging run, ever calls the backend.
    result_ = check(const_cast<Backend&>(backend), settings_);
    // Catch2 would wrap the case and the commands at its own width, and they could not be copied.
    if (!result_) std::cerr << '\n' << result_.text << std::flush;
    return static_cast<bool>(result_);
  }

  std::string describe() const override {
    if (result_.faults.empty()) return (result_ ? "conforms: " : "should conform, but ") + result_.text;
    std::string text = "should conform, but has";
    for (const Fault& fault : result_.faults) text += "\n" + fault.summary;
    return text;
  }

 private:
  TestSettings settings_;
  mutable Conformance result_;
};

}  // namespace ulphound

template <class T>
struct Catch::StringMaker<T, std::enable_if_t<std::is_base_of_v<ulphound::Backend, T>>> {
  static std::string convert(const T& /*backend*/) { return "the backend"; }
};
