// Looks for a recorded fault in another build: to clear a ledger's entry, to label a finding, or to bisect.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/triage/case_header.hpp"

namespace ulphound {

/// What came of running a case again to look for its recorded fault.
struct Retrial {
  enum class Outcome : std::uint8_t {
    recurs,
    other_fault,
    cleared,        ///< The recorded kernel passed, often enough.
    passes_anyway,  ///< The case passes, but that says nothing of the recorded kernel.
    inconclusive,   ///< The case was refused, or its bounds were too wide.
  };

  Outcome outcome = Outcome::inconclusive;
  Result result;  ///< Of the last run.
  int runs = 0;
};

namespace detail {

/// An access outside a buffer is `memory` if it meets a guard page, and else may be a plain crash.
inline bool is_same_symptom(Verdict a, Verdict b) {
  const auto strays = [](Verdict verdict) { return verdict == Verdict::memory || verdict == Verdict::crash; };
  return a == b || (strays(a) && strays(b));
}

inline bool is_recorded_fault(const FaultRecord& record, const Result& fault) {
  const auto is_named = [&](const Step& step) { return record.names(step); };
  return (!record.verdict || record.verdict == Verdict::pass || is_same_symptom(*record.verdict, fault.verdict)) &&
         (record.kernel.empty() || std::ranges::any_of(fault.suspects, is_named));
}

/// One run on the recorded kernel, if the library offers it, and else on its first choice. With none, on each.
inline Result run_recorded(const Case& which, const FaultRecord& record, const Checker& checker, Placement placement) {
  if (record.kernel.empty()) return checker.check(which, placement);
  Result result = checker.check_one(which, placement);
  if (std::ranges::any_of(result.steps, [&](const Step& step) { return record.names(step); })) return result;
  for (const Step& step : result.steps) {
    for (const std::string& kernel : step.alternatives) {
      if (record.names({step.primitive, kernel})) return checker.check_one(on_kernel(which, kernel), placement);
    }
  }
  return result;
}

/// One stray read can hit a guard page under one placement, and give a wrong value under the other. So if `fault` is
/// not the recorded fault, this tries the other placement, and returns that result if it matches the record.
inline Result as_recorded(Result fault, const Case& which, const FaultRecord& record, const Checker& checker) {
  // What lies beside a buffer that has no guard, and so whether a read there crashes, changes from run to run.
  const int tries = severity_of(fault).kind == Severity::Kind::stray_access && fault.verdict == Verdict::crash ? 6 : 1;
  for (int i = 0; i < tries && !is_recorded_fault(record, fault); ++i) {
    Result other = run_recorded(which, record, checker, i % 2 == 0 ? other_end(fault.placement) : fault.placement);
    if (other.is_fault() && is_recorded_fault(record, other)) return other;
  }
  return fault;
}

/// Whether a run that raised no alarm could have shown the fault.
inline bool could_show(const FaultRecord& record, const Result& result) {
  const bool needs_values = !record.verdict || traits_of(*record.verdict).needs_values;
  return result.verdict == Verdict::pass || (result.verdict == Verdict::unchecked && !needs_values);
}

inline bool ran_recorded_kernel(const FaultRecord& record, const Result& result) {
  if (record.kernel.empty() || record.kernel.starts_with(failure_primitive)) return result.alternatives().empty();
  return std::ranges::any_of(result.steps, [&](const Step& step) { return record.names(step); });
}

}  // namespace detail

/// Runs the last of `cases`, after the others, until it fails or has passed often enough for its recorded rate.
inline Retrial retry_recorded(const std::vector<Case>& cases, const FaultRecord& record, const Checker& checker) {
  using enum Retrial::Outcome;
  constexpr int most_runs = 500;
  const Checker later = checker.after({cases.begin(), cases.end() - 1});
  Retrial retrial;
  for (const std::string& property : Trials::of(cases.back().options).same) {
    retrial.result = {
        {Verdict::unsupported, fmt::format("same={} cannot be tried: {}", property, checker.obstacle_to(property))}};
    if (!checker.obstacle_to(property).empty()) return retrial;
  }
  bool kernel_ran = true;
  // A fault may show with the guard page at one end only.
  while (retrial.runs < 2 * std::min(record.runs_to_clear(), most_runs)) {
    const Placement placement = retrial.runs++ % 2 == 0 ? Placement::end : Placement::front;
    retrial.result = detail::run_recorded(cases.back(), record, later, placement);
    if (retrial.result.is_fault()) {
      retrial.result = detail::as_recorded(std::move(retrial.result), cases.back(), record, later);
      retrial.outcome = detail::is_recorded_fault(record, retrial.result) ? recurs : other_fault;
      return retrial;
    }
    if (!detail::could_show(record, retrial.result)) return retrial;
    kernel_ran = kernel_ran && detail::ran_recorded_kernel(record, retrial.result);
  }
  retrial.outcome = kernel_ran && record.runs_to_clear() <= most_runs ? cleared : passes_anyway;
  return retrial;
}

/// "old" if `baseline` has the finding's fault too, "new" if it passes the case, and else "unknown".
inline std::string baseline_label(const Finding& finding, const Checker& baseline) {
  // What could not be made to fail again proves nothing by passing.
  if (finding.rate.failures == 0) return "unknown";
  const Retrial retrial = retry_recorded(detail::cases_of(finding), record_of(finding), baseline);
  baseline.start_afresh();
  if (retrial.outcome == Retrial::Outcome::inconclusive) return "unknown";
  if (!retrial.result.is_fault()) return "new";
  // Kernels change their names from one version to the next.
  return detail::is_same_symptom(retrial.result.verdict, finding.result.verdict) ? "old" : "unknown";
}

}  // namespace ulphound
