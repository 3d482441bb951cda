// Changing one extent, and moving the others that are tied to it.
//
// An op's `infer` states its ties, but not where their two sides come from. So a broken tie is mended by trial: move
// each free extent by the tie's difference or ratio, and keep the move that mends it and breaks the fewest others.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "ulphound/shrink/edit.hpp"

namespace ulphound::detail {

/// An extent that can be set freely: an axis of a leaf, or one number of an attribute that holds a shape.
struct Knob {
  Index node = 0;
  std::string attribute;  ///< Empty for a leaf.
  Index position = 0;

  auto& in(auto& graph) const {
    auto& owner = graph.nodes[node];
    return (attribute.empty() ? graph.values[owner.result()].type.shape
                              : std::get<Ints>(owner.attributes.find(attribute)->second))[position];
  }
  bool operator==(const Knob&) const = default;
};

inline std::vector<Knob> knobs_of(const Graph& graph, const OpTable& ops) {
  std::vector<Knob> knobs;
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    for (Index axis = 0; node.is_leaf() && axis < graph.type(node.result()).rank(); ++axis) {
      knobs.push_back({index, {}, axis});
    }
    for (const auto& [name, attribute] : node.attributes) {
      const auto* list = std::get_if<Ints>(&attribute);
      if (list == nullptr || ops.at(node.op).attribute(name)->role != Role::extents) continue;
      for (Index i = 0; i < std::ssize(*list); ++i) knobs.push_back({index, name, i});
    }
  }
  return knobs;
}

/// Restores a graph's ties after an edit: `pin` the extents that must hold, and `mend` moves the others.
class TieMender {
 public:
  /// `change` is the edit that broke the ties, as old and new number. Its ratio is a good guess for other extents too.
  TieMender(const Graph& graph, const OpTable& ops, Tie change)
      : ops_(ops), change_(change), knobs_(knobs_of(graph, ops)), free_(knobs_) {
    sketch_.values = graph.values;
    for (const Node& node : graph.nodes)
      sketch_.nodes.push_back({node.op, node.operands, node.results, node.attributes, {}});
  }

  void pin(const Knob& knob, Index extent) {
    knob.in(sketch_) = extent;
    std::erase(free_, knob);
  }

  /// Mends every tie and applies the extents to the graph. Throws InputError if it cannot.
  void mend(Graph& graph) {
    while (true) {
      const std::vector<Tie> ties = survey();
      const auto broken = std::ranges::find_if(ties, is_broken);
      if (broken == ties.end()) break;
      mend_one(static_cast<std::size_t>(broken - ties.begin()), *broken);
    }
    for (const Knob& knob : knobs_) {
      if (!knob.attribute.empty()) knob.in(graph) = knob.in(sketch_);
    }
    for (Node& node : graph.nodes) {
      if (node.is_leaf()) reshape_leaf(graph, node, sketch_.shape(node.result()));
    }
  }

 private:
  static bool is_broken(Tie tie) { return tie.a != tie.b; }

  /// The ties, in order, as far as the graph can be inferred.
  std::vector<Tie> survey() {
    std::vector<Tie> ties;
    complete_ = false;
    try {
      for (const Node& node : sketch_.nodes) {
        if (node.is_leaf()) {
          check_shape(sketch_.shape(node.result()));
          continue;
        }
        std::vector<Type> types = infer_node(sketch_, node, ops_, &ties).types;
        for (std::size_t i = 0; i < std::min(types.size(), node.results.size()); ++i) {
          sketch_.values[node.results[i]].type.shape = std::move(types[i].shape);
        }
      }
      complete_ = true;
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a later move may yet make the rest valid.
    }
    return ties;
  }

  Ints guesses(Index extent, Tie tie) const {
    Ints found{extent + tie.a - tie.b, extent + tie.b - tie.a, 1};
    for (const Tie ratio : {tie, Tie{tie.b, tie.a}, change_}) {
      const bool usable = ratio.a > 0 && ratio.b <= max_elements && extent * ratio.b % ratio.a == 0;
      if (usable) found.push_back(extent * ratio.b / ratio.a);
    }
    const Index least = tie.a == 0 || tie.b == 0 ? 0 : 1;
    std::erase_if(found, [&](Index guess) { return guess < least || guess == extent; });
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  void mend_one(std::size_t index, Tie tie) {
    using Score = std::tuple<bool, Index, Index>;
    std::optional<Score> best;
    Knob best_knob;
    Index best_extent = 0;
    for (const Knob& knob : free_) {
      const Index extent = knob.in(sketch_);
      for (const Index guess : guesses(extent, tie)) {
        knob.in(sketch_) = guess;
        const std::vector<Tie> ties = survey();
        if (index >= ties.size() || is_broken(ties[index])) continue;
        // Prefer a graph that infers to its end, then few broken ties, then the least lowering, and growth last. A move
        // to 1 can mend a tie by making it a broadcast, which changes the case more than any other lowering.
        const Score score{!complete_, std::ranges::count_if(ties, is_broken),
                          guess > extent ? sketch_.leaf_elements() : -guess};
        if (!best || score < *best) std::tie(best, best_knob, best_extent) = std::tuple(score, knob, guess);
      }
      knob.in(sketch_) = extent;
    }
    require(best.has_value(), "a tie between extents cannot be mended");
    pin(best_knob, best_extent);
  }

  const OpTable& ops_;
  Tie change_;
  std::vector<Knob> knobs_;
  std::vector<Knob> free_;
  Graph sketch_;  ///< The graph without its data.
  bool complete_ = false;
};

inline void set_extents(Graph& graph, const OpTable& ops, const std::vector<Knob>& knobs, Index extent) {
  TieMender mender(graph, ops, {knobs.front().in(graph), extent});
  for (const Knob& knob : knobs) mender.pin(knob, extent);
  mender.mend(graph);
}

inline void set_extent(Graph& graph, const OpTable& ops, const Knob& knob, Index extent) {
  set_extents(graph, ops, {knob}, extent);
}

/// As `set_extent`, but extents that were equal to this one follow it. `TieMender` is tuned for shrinking, and would
/// rather make them 1 and broadcast than let them grow.
inline void move_extent(Graph& graph, const OpTable& ops, const Knob& knob, Index extent) {
  Graph moved = graph;
  set_extent(moved, ops, knob, extent);
  std::vector<Knob> twins{knob};
  for (const Knob& other : knobs_of(graph, ops)) {
    const bool collapsed = other.in(moved) == 1 && other.in(graph) > 1 && other.in(graph) == knob.in(graph);
    if (collapsed && extent > 1) twins.push_back(other);
  }
  if (twins.size() > 1) return set_extents(graph, ops, twins, extent);
  graph = std::move(moved);
}

inline void mend_ties(Graph& graph, const OpTable& ops, Tie change = {}) { TieMender(graph, ops, change).mend(graph); }

}  // namespace ulphound::detail
