// Finds the triggers that a fault has only because its case is as small as can be.
//
// An overrun of a few bytes may meet the guard page only with padding, or in bf16, while one more channel makes it
// show in any case. Such a trigger differs from one shrunk case to the next, and would split a family.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "ulphound/triage/ablation.hpp"

namespace ulphound::detail {

/// The case, and those that differ from it by a little in one extent.
inline Edits nudges_of(const Case& which, const OpTable& ops) {
  Edits edits{[](Case&) {}};
  for (const Knob& knob : knobs_of(which.graph, ops)) {
    const Index extent = knob.in(which.graph);
    for (const Index other : std::set<Index>{extent + 1, 2 * extent, (extent + 1) / 2, 16}) {
      if (other != extent) edits.emplace_back([=, &ops](Case& c) { move_extent(c.graph, ops, knob, other); });
    }
  }
  return edits;
}

/// A case beside `which` that lacks the feature, and still shows the fault.
inline std::optional<Case> nearby_without(const Feature& feature, const Case& which, const FaultTracker& tracker) {
  for (const Edit& removal : feature.removals) {
    const std::optional<Case> without = edited(which, removal, tracker.ops());
    if (!without || *without == which) continue;
    for (const Edit& nudge : nudges_of(*without, tracker.ops())) {
      Case near = *without;
      const auto refilled = [&](Case& c) {
        nudge(c);
        with_seeded_data(Fill::Kind::small, 0)(c);
      };
      if (tracker.survives(near, refilled)) return near;
    }
  }
  return std::nullopt;
}

/// The ablation of a case near this one that has as few triggers as were found. A layout, a shape or a fusion is never
/// given up: near a case that a kernel misreads, it often has other faults.
inline Ablation loosened(Ablation ablation, FaultTracker& tracker) {
  using enum Condition::Kind;
  constexpr int most_rounds = 4;
  const auto is_firm = [](const Feature& each) { return each.condition.is_odd_layout() || each.condition.is_corner(); };
  for (int round = 0; round < most_rounds && std::ranges::none_of(ablation.needed, is_firm); ++round) {
    std::optional<Case> near;
    if (ablation.needs_particular_values)
      near = nearby_without(data_feature(ablation.base, tracker.ops()), ablation.base, tracker);
    // Attributes that only steer count too, as a signature lists them.
    for (const Feature& feature : ablation.features) {
      const bool is_trigger = std::ranges::count(ablation.triggers, feature.condition, &Feature::condition) > 0;
      const Condition::Kind kind = feature.condition.kind;
      if (!near && (kind == attribute || (is_trigger && (kind == optional_operand || kind == dtype))))
        near = nearby_without(feature, ablation.base, tracker);
    }
    if (!near || !tracker.follow(*near)) break;
    ablation = Ablation(std::move(*near), tracker);
  }
  return ablation;
}

}  // namespace ulphound::detail
