// Which op comes next: by its weight, and by the patterns that backends fuse or rewrite.
#pragma once

#include <vector>

#include "ulphound/generate/menu.hpp"

namespace ulphound::detail {

/// For a case that aims at fused operands: first each kind of op about as often as another, and then binary ops.
inline int weight_for_fusion(const Menu& menu, const MenuEntry& entry, bool follows) {
  const Traits& traits = entry.op->traits;
  if (follows) return entry.is_binary_epilogue() ? 200 + 5 * traits.weight : static_cast<int>(traits.elementwise);
  const auto kin =
      std::ranges::count(menu.entries, traits.kind, [](const MenuEntry& each) { return each.op->traits.kind; });
  return entry.by_expansion || traits.moves ? 1 : static_cast<int>((traits.is_product() ? 2000 : 1000) / kin);
}

/// Draws the next op. `follows` says that it will read an existing value, and `before` is the op that made that value,
/// or null.
inline const MenuEntry& draw_entry(const Menu& menu, Draw& draw, const Op* before, bool follows) {
  if (draw.uses("fused operands", 0)) {
    const auto weight = [&](const MenuEntry& entry) { return weight_for_fusion(menu, entry, follows); };
    return menu.entries[draw.random.weighted(map_each(menu.entries, weight))];
  }
  // An optimiser folds data movement into the op that follows, and merges two ops of a sort.
  const bool prologues = menu.rewrites_graphs && draw.uses("prologues", 0.3);
  const bool after_prologue = prologues && before != nullptr && before->traits.moves;
  const bool twins = menu.rewrites_graphs && !prologues && before != nullptr && draw.now("twins", 0.3);
  const bool epilogue = follows && !prologues && !twins && draw.now("epilogues", 0.7, 0.8);
  // Any kernel may mishandle a special value or a long axis, however seldom its op has other faults.
  const bool evenly = draw.uses("rare ops", draw.focus() == Focus::special_values ? 0.8
                                            : draw.focus() == Focus::long_axis    ? 0.5
                                                                                  : 0.1);
  // Models follow a norm with a product or a rotary embedding, and libraries fuse the two.
  const bool after_norm = before != nullptr && before->traits.growth == Growth::standardises && draw.now("norm first");
  std::vector<int> weights;
  for (const MenuEntry& entry : menu.entries) {
    const Traits& traits = entry.op->traits;
    int weight = evenly ? 20 + traits.weight / 4 : traits.weight;
    if (epilogue && traits.elementwise) weight *= 20;
    if (draw.focus() == Focus::whole_domain && traits.elementwise) weight = 100;
    if (after_norm && traits.is_product()) weight = 4000;
    if (after_prologue && !traits.elementwise && !traits.moves) weight *= 10;
    if (prologues && !after_prologue && traits.moves) weight = 2000;
    if (twins && traits.kind == before->traits.kind && traits.growth == before->traits.growth) weight = 2000;
    weights.push_back(weight);
  }
  return menu.entries[draw.random.weighted(weights)];
}

}  // namespace ulphound::detail
