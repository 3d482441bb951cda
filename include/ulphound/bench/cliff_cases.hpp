// The cases that a search for cliffs times: generated ones grown to a real size, and their larger neighbours.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ulphound/generate/settings.hpp"
#include "ulphound/mutate/extents.hpp"

namespace ulphound::detail::cliffs {

/// Graphs of one or two ops, at the backend's default options. Left out is what changes a time for other reasons than
/// a case's size: special values, and axes that repeat one element.
inline GeneratorSettings generator_settings(Support support, Scope scope) {
  scope.min_nodes = 1;
  scope.max_nodes = 2;
  support.layouts.zero_strides = false;
  return {.scope = std::move(scope), .profiles = {{{}, std::move(support)}}, .options = {}, .special_values = false};
}

/// Under automatic padding, a longer window moves. It can then lie wholly in the padding, and have nothing to do.
/// A case that has no plainer spelling, as its pads would be negative, stays as it is.
inline Case with_plain_attributes(const Case& which, const OpTable& ops) {
  const auto respell = [&](Case& c) {
    for (Node& node : c.graph.nodes) {
      if (const Op* op = ops.find(node.op); op != nullptr && op->respell != nullptr)
        node.attributes = op->respell(node.attributes, Operands(c.graph, node));
    }
  };
  return edited(which, respell, ops).value_or(which);
}

/// The pads of each window, spelt out. A composite op has no plainer spelling, but the ops that it is made of do.
inline std::vector<Attribute> pads_of(const Case& which, const OpTable& ops) {
  std::vector<Attribute> pads;
  const Case plain = with_plain_attributes({lowered(which.graph, ops).graph, {}}, ops);
  for (const Node& node : plain.graph.nodes) {
    for (const auto& [name, value] : node.attributes) {
      if (ops.at(node.op).attribute(name)->role == Role::pads) pads.push_back(value);
    }
  }
  return pads;
}

/// Whether each tensor of `small` would fit in its place in `large`. A longer window, which shortens the result, fails.
inline bool fits_inside(const Graph& small, const Graph& large) {
  return std::ranges::equal(small.values, large.values, [](const Value& a, const Value& b) {
    return std::ranges::equal(a.type.shape, b.type.shape, std::less_equal());
  });
}

/// The case with one extent raised, and those that are tied to it. Nothing, unless it does all its old work and more.
inline std::optional<Case> raised(const Case& which, const Knob& knob, Index extent, const OpTable& ops) {
  if (knob.in(which.graph) < 1) return std::nullopt;
  std::optional<Case> larger = edited(which, [&](Case& c) { move_extent(c.graph, ops, knob, extent); }, ops);
  const bool grew = larger && larger->graph.values != which.graph.values && fits_inside(which.graph, larger->graph) &&
                    work_of(larger->graph, ops) >= work_of(which.graph, ops) &&
                    (!has_composites(which.graph, ops) || pads_of(*larger, ops) == pads_of(which, ops));
  return grew ? larger : std::nullopt;
}

inline Index next_multiple(Index extent, Index multiple) { return (extent / multiple + 1) * multiple; }

/// Up to `factor` times the extent, or a little over. Kernels are slow at tails, and caches at powers of two.
inline Index draw_larger(Index extent, Index factor, Random& random) {
  const Index about = random.between(extent + 1, extent * factor);
  switch (random.weighted({3, 2, 3, 2})) {
    case 0: return about;
    case 1: return extent * random.between(2, factor);
    case 2: {
      const Index edge = next_multiple(about, about < 16 ? 4 : 16);
      return edge + random.between(-1, 1);
    }
    default: return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(about)));
  }
}

/// Raises extents at random until the case costs from half of `limit` to all of it, or will not grow.
inline Case grown(Case which, double limit, const OpTable& ops, Random& random) {
  const std::vector<Knob> knobs = knobs_of(which.graph, ops);
  double cost = elements_or_steps(which.graph, ops);
  for (int attempt = 0; attempt < 48 && !knobs.empty() && cost > 0 && 2 * cost < limit; ++attempt) {
    const Knob knob = random.pick(knobs);
    const Index extent = knob.in(which.graph);
    // An extent of 1 is often a broadcast or a pointwise window, which has kernels of its own.
    if (extent < 1 || (extent == 1 && !random.chance(0.2))) continue;
    const auto factor = static_cast<Index>(std::min(limit / cost, random.chance(0.3) ? 32.0 : 4.0));
    std::optional<Case> larger = raised(which, knob, draw_larger(extent, factor, random), ops);
    if (!larger || elements_or_steps(larger->graph, ops) > limit) continue;
    which = std::move(*larger);
    cost = elements_or_steps(which.graph, ops);
  }
  return which;
}

/// One extent, padded to the next multiple of something.
struct Padding {
  Knob knob;
  Index multiple = 1;
};

struct Neighbour {
  Case which;
  Padding padding;
};

/// Adds the padded case, unless it is there already. One that costs many times as much could hardly be faster.
inline void add_neighbour(const Case& which, const Padding& padding, const OpTable& ops,
                          std::vector<Neighbour>& neighbours) {
  const Index extent = next_multiple(padding.knob.in(which.graph), padding.multiple);
  std::optional<Case> larger = raised(which, padding.knob, extent, ops);
  if (larger && elements_or_steps(larger->graph, ops) <= 6 * elements_or_steps(which.graph, ops) &&
      std::ranges::find(neighbours, *larger, &Neighbour::which) == neighbours.end())
    neighbours.push_back({std::move(*larger), padding});
}

inline std::vector<Neighbour> larger_neighbours(const Case& which, const OpTable& ops) {
  std::vector<Neighbour> neighbours;
  for (const Knob& knob : knobs_of(which.graph, ops)) {
    for (const Index multiple : {8, 16, 32, 64, 1}) {
      if (multiple <= 16 || 2 * knob.in(which.graph) >= multiple)
        add_neighbour(which, {knob, multiple}, ops, neighbours);
    }
  }
  return neighbours;
}

}  // namespace ulphound::detail::cliffs
