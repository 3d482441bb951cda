// The verdicts that a case can get.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ulphound {

/// The numbers travel in the worker protocol: new verdicts go last.
enum class Verdict : std::uint8_t {
  pass,              ///< Inside bounds that were tight enough to mean something.
  inconclusive,      ///< Inside bounds too wide to tell.
  unchecked,         ///< Compiled or planned, not executed.
  unsupported,       ///< Refused cleanly, before any work.
  mismatch,          ///< A wrong value, shape or dtype, or an output never written.
  memory,            ///< Access outside a buffer, or a changed input or gap.
  crash,             ///< The worker died.
  hang,              ///< The worker ran out of time.
  error,             ///< A valid case was accepted, then failed.
  compile_error,     ///< A generated kernel did not compile.
  missing_gradient,  ///< A parameter that the result depends on got no gradient.
};

inline constexpr std::array<std::string_view, 11> verdict_names{
    "pass",  "inconclusive", "unchecked", "unsupported",   "mismatch",        "memory",
    "crash", "hang",         "error",     "compile_error", "missing_gradient"};

constexpr std::string_view name_of(Verdict verdict) { return verdict_names[static_cast<std::size_t>(verdict)]; }
constexpr bool is_fault(Verdict verdict) { return verdict >= Verdict::mismatch; }

namespace detail {
/// The library reported the fault itself.
constexpr bool is_raised(Verdict verdict) { return verdict == Verdict::error || verdict == Verdict::compile_error; }
}  // namespace detail

}  // namespace ulphound
