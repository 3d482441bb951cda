// Lowering a case's cost without losing its character.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ulphound/shrink/ties.hpp"

namespace ulphound::detail::mutation {

/// The largest product of the nonzero extents of any empty tensor. Such a tensor has no elements, but a correct kernel
/// may still loop over those axes, and would seem to hang.
inline double hollow_of(const Graph& graph) {
  double most = 0;
  for (const Value& value : graph.values) {
    if (value.type.count() > 0) continue;
    double places = 1;
    for (const Index extent : value.type.shape) places *= static_cast<double>(std::max<Index>(extent, 1));
    most = std::max(most, places);
  }
  return most;
}

/// About `extent / factor`, with the same remainder modulo a vector's width where possible.
inline Index scaled_down(Index extent, double factor, Index least) {
  const Index target = std::max(static_cast<Index>(static_cast<double>(extent) / std::clamp(factor, 2.0, 8.0)), least);
  const auto width = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::min<Index>(target, 16))));
  const Index tailed = target - target % width + extent % width;
  return tailed < extent ? tailed : target;
}

/// Lowers the case's cost to `limit` by cutting a few extents hard, so that the others stay as the user has them.
/// Nothing, if the case will not fit.
inline std::optional<Case> trimmed(Case which, double limit, const OpTable& ops, Random& random) {
  double cost = elements_or_steps(which.graph, ops);
  for (int failures = 0; cost > limit;) {
    if (failures == 48) return std::nullopt;
    // Small extents are likely to be kernel sizes or colour channels, so they are lowered last.
    const Index least = failures < 24 ? 4 : 1;
    std::vector<Knob> knobs = knobs_of(which.graph, ops);
    std::erase_if(knobs, [&](const Knob& knob) { return knob.in(which.graph) <= least; });
    const auto lower = [&](Case& c) {
      require(!knobs.empty(), "no extent is left to lower");
      const Knob knob = random.pick(knobs);
      set_extent(c.graph, ops, knob, scaled_down(knob.in(c.graph), cost / limit, least));
    };
    if (std::optional<Case> lowered = edited(which, lower, ops);
        lowered && elements_or_steps(lowered->graph, ops) < cost) {
      which = std::move(*lowered);
      cost = elements_or_steps(which.graph, ops);
    } else {
      ++failures;
    }
  }
  return which;
}

}  // namespace ulphound::detail::mutation
