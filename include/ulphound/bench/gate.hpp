// The regression gate: whether a new build is clearly slower at a case than its baseline.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "ulphound/bench/gate_duel.hpp"

namespace ulphound {

enum class Change : std::uint8_t {
  slower,      ///< Clearly, by more than the threshold.
  wrong,       ///< The new build has a fault.
  refused,     ///< The baseline is timed, and the new build will not be.
  unclear,     ///< The interval still holds the threshold.
  within,      ///< Clearly not slower by as much as the threshold.
  faster,      ///< Clearly, by more than the threshold.
  unmeasured,  ///< The baseline gives no time, or there were too few rounds for an interval.
};

inline constexpr std::array<std::string_view, 7> change_names{"slower", "wrong",  "refused",   "unclear",
                                                              "within", "faster", "unmeasured"};

constexpr std::string_view name_of(Change change) { return change_names[static_cast<std::size_t>(change)]; }

struct GateSettings {
  double threshold = 0.05;  ///< The slowdown that is tolerated, as a share of the baseline's time.
  double risk = 0.001;      ///< Of any false `slower` among all the cases.
  Index cases = 1;          ///< That share the risk.
  Seconds time_limit{2};    ///< For one execution of a small case.
};

struct GateResult {
  Change change = Change::unmeasured;
  Duel duel{};  ///< The new build is its first side.
  std::string reason{};
};

namespace detail {

inline GateResult conclusion(const Stopwatch& now, const Stopwatch& before, const Duel& duel, double threshold) {
  if (now.result().is_fault()) return {Change::wrong, {}, now.refusal()};
  if (!before.can_time()) return {Change::unmeasured, {}, "the baseline: " + before.refusal()};
  if (!now.can_time()) return {Change::refused, {}, now.refusal()};
  const MedianInterval& ratio = duel.ratio;
  if (!ratio.is_bounded()) return {Change::unmeasured, duel, "too few rounds for an interval"};
  if (ratio.low > threshold) return {Change::slower, duel};
  if (ratio.high >= threshold) return {Change::unclear, duel, "too noisy, or too near the threshold, to tell"};
  return {ratio.high * threshold < 1 ? Change::faster : Change::within, duel};
}

}  // namespace detail

/// Judges the case on both backends, and then times it until the answer is clear or `gives_up` says so.
inline GateResult compare_speed(const Case& which, const Checker& backend, const Checker& baseline,
                                const GateSettings& settings, Random& random,
                                const std::function<bool(const Duel&)>& gives_up) {
  const Stopwatch now(which, backend, settings.time_limit);
  const Stopwatch before(which, baseline, settings.time_limit);
  const auto restart = [&] {
    backend.executor().forget(which.options);
    baseline.executor().forget(which.options);
  };
  const DuelRules rules{.threshold = 1 + settings.threshold,
                        .risk = settings.risk / static_cast<double>(settings.cases),
                        .restart = restart,
                        .gives_up = gives_up};
  const Duel measured = now.can_time() && before.can_time() ? duel(now, before, rules, random) : Duel();
  return detail::conclusion(now, before, measured, rules.threshold);
}

}  // namespace ulphound
