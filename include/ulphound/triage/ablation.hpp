// Finds what a shrunk fault needs, by taking each feature of its case away in turn.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "ulphound/triage/features.hpp"
#include "ulphound/triage/tracker.hpp"

namespace ulphound::detail {

/// What becomes of the fault without a feature. Nothing, if the feature cannot be taken away.
inline std::optional<Reproduction> reproduction_without(const Feature& feature, const Case& which,
                                                        const FaultTracker& tracker) {
  std::optional<Reproduction> best;
  for (const Edit& removal : feature.removals) {
    const std::optional<Case> varied = edited(which, removal, tracker.ops());
    if (!varied || *varied == which) continue;
    best = std::min(best.value_or(Reproduction::out_of_reach), tracker.look(*varied));
    if (best == Reproduction::seen) break;
  }
  return best;
}

/// Normal data for each leaf but those of indices. From leaf `first_positive` on, the floats are positive, as a
/// variance, a scale or a logarithm's argument must be.
inline Edit with_normal_data(Index first_positive, std::uint64_t seed, const OpTable& ops) {
  return [=, &ops](Case& c) {
    Ints indices;
    for (const Node& node : c.graph.nodes) {
      const auto indexing = node.is_leaf() ? std::nullopt : infer_node(c.graph, node, ops).indexing;
      if (indexing) indices.push_back(node.operands[indexing->slot]);
    }
    Index place = 0;
    for (Node& node : c.graph.nodes) {
      if (!node.is_leaf() || contains(indices, node.result())) continue;
      const bool is_positive = place++ >= first_positive && is_float(c.graph.type(node.result()).dtype);
      node.data =
          Fill{is_positive ? Fill::Kind::positive : Fill::Kind::normal, seed + static_cast<std::uint64_t>(place)};
    }
  };
}

/// Gives every leaf plain data: ramps, and then small numbers of either sign, which differ from leaf to leaf.
inline Edits plain_refills(const Case& which, const OpTable& ops) {
  Edits edits = use_ramps(which, {ops, {}, {}});
  for (Index seed = 0; seed < 6; ++seed) edits.push_back(with_seeded_data(Fill::Kind::small, seed));
  // Scales and variances must be positive.
  for (const std::uint64_t seed : {0, 10}) edits.push_back(with_normal_data(1, seed, ops));
  return edits;
}

inline Index longest_axis(const Graph& graph) {
  Index longest = 1;
  for (const Value& value : graph.values) {
    for (const Index extent : value.type.shape) longest = std::max(longest, extent);
  }
  return longest;
}

/// What came of removing each feature of a case in turn, and running the case again.
struct Ablation {
  /// The case that was varied. Shrunk data barely shows a fault, which many a variation would then hide. So this has
  /// plain data, if that fails too.
  Case base;
  bool needs_particular_values = true;
  std::vector<Feature> features;
  std::vector<Feature> needed;    ///< Without one of these, the fault does not show.
  std::vector<Feature> triggers;  ///< Of those, but for sizes: without one, the faulty kernel runs and is right.
  std::vector<Feature> steering;  ///< Of those, but for sizes: without one, the library takes another kernel.
  std::vector<Feature> own_ops;   ///< The ops for which no plainer one would do.

  Ablation(Case shrunk, const FaultTracker& tracker) : base(std::move(shrunk)) {
    needs_particular_values = std::ranges::none_of(plain_refills(base, tracker.ops()),
                                                   [&](const Edit& refill) { return tracker.survives(base, refill); });
    features = features_of(base, tracker.ops());
    for (const Feature& feature : features) {
      const Condition& condition = feature.condition;
      const std::optional<Reproduction> outcome = reproduction_without(feature, base, tracker);
      if (condition.kind == Condition::Kind::op && outcome != Reproduction::seen) own_ops.push_back(feature);
      if (!outcome || outcome == Reproduction::seen) continue;
      needed.push_back(feature);
      // A layout has no say in the bounds, so those that showed the fault would show it still.
      const bool is_cured =
          outcome == Reproduction::gone || (outcome == Reproduction::undecided && condition.is_layout());
      if (!condition.is_size()) (is_cured ? triggers : steering).push_back(feature);
      if (condition.is_special_value()) needs_particular_values = false;
    }
  }

  /// The triggers; or with none, what steers the library; or else the sizes.
  std::vector<Feature> causes() const {
    if (!triggers.empty()) return triggers;
    // An op that is its own kernel needs no mention: the kernel's name has it.
    std::vector<Feature> found = steering;
    std::erase_if(found, [](const Feature& each) { return each.condition.kind == Condition::Kind::op; });
    if (found.empty())
      std::ranges::copy_if(needed, std::back_inserter(found), [](const Feature& f) { return f.condition.is_size(); });
    return found;
  }
};

}  // namespace ulphound::detail
