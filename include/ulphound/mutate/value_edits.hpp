// Mutations that keep a graph's ops: of extents, attributes, dtypes, layouts, data and options.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ulphound/generate/layouts.hpp"
#include "ulphound/mutate/context.hpp"
#include "ulphound/mutate/extents.hpp"
#include "ulphound/shrink/axis_passes.hpp"
#include "ulphound/shrink/shape_passes.hpp"
#include "ulphound/shrink/storage_passes.hpp"

namespace ulphound::detail::mutation {

/// Draws an extent: a neighbour of `extent`, one beside a block's edge, a multiple, a fresh one, or a long axis.
inline Index draw_extent_near(Index extent, const Context& context) {
  Random& random = context.random;
  switch (random.weighted({5, 8, 3, 5, 1})) {
    case 0: return extent + random.pick<Index>({-2, -1, -1, 1, 1, 2});
    case 1: {
      const Index block = random.pick<Index>({4, 8, 8, 16, 16, 32, 64});
      const Index edge = std::max<Index>(extent / block + random.between(0, 1), 1) * block;
      return edge + random.pick<Index>({-1, 0, 0, 1});
    }
    case 2: return random.pick({extent / 2, extent * 2, extent * 3});
    case 3: return context.draw.extent();
    default: {
      const double longest = std::clamp(static_cast<double>(extent) * context.room, 1.0, 65536.0);
      const auto power = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(longest)));
      const Index edge = power >> random.between(0, 3);
      return edge + random.between(0, 1);
    }
  }
}

inline void change_extent(Case& which, const Context& context) {
  Graph& graph = which.graph;
  const std::vector<Knob> knobs = knobs_of(graph, context.ops);
  const Knob knob = context.any_of(knobs);
  const Index old = knob.in(graph);
  require(old >= 0 && old <= max_elements, "this is no extent");
  const Index extent = draw_extent_near(old, context);
  require(extent > 0 || (extent == 0 && context.draw.uses("empty axes", 0.03)), "the extent is too low");
  const double growth = static_cast<double>(extent) / static_cast<double>(std::max<Index>(old, 1));
  require(growth <= context.room, "there is no room");
  if (!context.random.chance(0.25)) return move_extent(graph, context.ops, knob, extent);
  // Move the equal extents together, so that squares stay square and an axis of 1 grows without becoming a broadcast.
  std::vector<Knob> alike = knobs;
  std::erase_if(alike, [&](const Knob& other) {
    return other.in(graph) != old || (old <= 1 && other.position != knob.position);
  });
  // Check the growth now: the cost is checked only later, after listed data has been written out at its new size.
  std::vector<double> growths(graph.nodes.size(), 1);
  for (const Knob& each : alike) growths[each.node] *= growth;
  require(std::ranges::max(growths) <= context.room, "there is no room");
  set_extents(graph, context.ops, alike, extent);
}

/// Gives the leaves of the highest rank one more axis in front, or drops or merges an axis.
inline void change_rank(Case& which, const Context& context) {
  if (context.random.chance(0.6)) return context.borrow(context.random.chance(0.7) ? drop_axes : merge_axes, which);
  Graph& graph = which.graph;
  const Index rank = highest_rank(graph);
  require(rank < 6, "few libraries go further");
  const Index extent = context.random.between(1, 3);
  for (Node& node : graph.nodes) {
    Shape shape = graph.shape(node.result());
    if (!node.is_leaf() || std::ssize(shape) != rank) continue;
    shape.insert(shape.begin(), extent);
    if (const auto* literal = std::get_if<Tensor>(&node.data)) node.data = fill_like(*literal);
    reshape_leaf(graph, node, shape);
  }
}

inline void nudge(Index& number, Random& random) {
  require(number >= -max_elements && number <= max_elements, "the number only stands for an end");
  number = random.pick({number - 1, number + 1, number + 1, number + 2, number * 2});
}
inline void nudge(double& number, Random& random) { number *= random.pick({0.25, 0.5, 2.0, 3.0}); }
inline void nudge(std::string& /*text*/, Random& /*random*/) { reject("only a proposal knows the other choices"); }
template <class Number>
void nudge(std::vector<Number>& list, Random& random) {
  require(!list.empty(), "the list is empty");
  nudge(list[random.between(0, std::ssize(list) - 1)], random);
}

/// Takes one attribute from a new proposal for the same operand, nudges a number, or simplifies one.
inline void change_attribute(Case& which, const Context& context) {
  const auto way = context.random.weighted({5, 3, 1});
  if (way == 2) return context.borrow(simplify_attributes, which);
  const Index index = context.any_op(which.graph);
  const Node& node = which.graph.nodes[index];
  const Op& op = context.ops.at(node.op);
  Attributes offered = node.attributes;
  if (way == 0) {
    context.draw.subject = which.graph.shape(node.operands[0]);
    const std::optional<Proposal> proposal = op.propose == nullptr ? std::nullopt : op.propose(context.draw);
    require(proposal.has_value(), "{} proposes nothing here", op.name);
    offered = proposal->attributes;
  }
  auto [name, value] = context.any_of(std::vector<std::pair<std::string, Attribute>>(offered.begin(), offered.end()));
  if (way == 1) std::visit([&](auto& held) { nudge(held, context.random); }, value);
  with_attribute(index, name, value, {}, context.ops)(which);
}

/// Changes the dtype of one value, of all values that share its dtype, or of such leaves with the results inferred
/// anew.
inline void change_dtype(Case& which, const Context& context) {
  Graph& graph = which.graph;
  const ValueId chosen = context.any_value(graph, [&](ValueId id) { return graph.type(id).dtype != boolean; });
  const DType from = graph.type(chosen).dtype;
  const DTypeSet others = context.settings.scope.dtypes - DTypeSet{from, boolean} -
                          (storage_dtypes.has(from) ? DTypeSet() : storage_dtypes);
  require(!others.empty(), "there is no other dtype");
  const DType to = draw_dtype(context.random, others);
  const auto way = context.random.weighted({3, 3, 2});
  Ints refilled;
  for (const Node& node : graph.nodes) {
    const ValueId id = node.result();
    const bool follows = way == 2 && !node.is_leaf() && !context.ops.at(node.op).traits.converts;
    if (follows) {
      retype(graph, id, infer_node(graph, node, context.ops).types[0].dtype);
    } else if (way == 0 ? id == chosen : graph.type(id).dtype == from) {
      retype(graph, id, to);
      const bool keeps_values = is_float(from) == is_float(to) && bits_of(to) > bits_of(from);
      if (node.is_leaf() && !keeps_values) refilled.push_back(id);
    }
  }
  const DataPlan plan(context.draw);
  for (const ValueId id : refilled) context.plausibility.refill(graph, id, plan, context.draw);
}

/// Draws new layouts as the generator would, for one value or for all; or makes one leaf row-major.
inline void change_layout(Case& which, const Context& context) {
  const auto way = context.random.weighted({5, 3, 1});
  if (way == 2) return with_layout(context.any_leaf(which.graph), {})(which);
  if (way == 0) context.draw.decide("odd layouts", true);
  Graph anew = which.graph;
  LayoutPlan(context.draw, context.support).apply(anew, context.ops);
  if (way == 1) {
    which.graph = std::move(anew);
    return;
  }
  const ValueId id =
      context.any_value(anew, [&](ValueId each) { return anew.values[each] != which.graph.values[each]; });
  which.graph.values[id] = anew.values[id];
}

/// New data for one leaf or for all, perhaps with special values.
inline void change_data(Case& which, const Context& context) {
  Graph& graph = which.graph;
  const bool special = context.settings.special_values && graph.op_count() <= 2 && context.random.chance(0.1);
  Draw draw(context.random.next(), context.draw.budget(), special ? Focus::special_values : Focus::general);
  const DataPlan plan(draw);
  if (context.random.chance(0.4)) return context.plausibility.refill(graph, context.any_leaf(graph), plan, draw);
  for (const Node& node : graph.nodes) {
    if (node.is_leaf()) context.plausibility.refill(graph, node.result(), plan, draw);
  }
}

/// Makes one element of a small leaf zero, equal to another, or unlike the rest, and keeps the others.
inline void change_element(Case& which, const Context& context) {
  Graph& graph = which.graph;
  const ValueId id = context.any_leaf(graph);
  const Index count = graph.type(id).count();
  require(count > 0 && count <= 256, "the case's text would grow too long");
  Node& leaf = graph.nodes[graph.producer(id)];
  Tensor tensor = leaf_tensor(graph.values[id], leaf.data);
  const Index position = context.random.chance(0.3) ? count - 1 : context.random.between(0, count - 1);
  const double other = tensor.real(context.random.between(0, count - 1));
  tensor.set_real(position, context.random.pick({0.0, other, other, -other, other * 16, other / 16}));
  require(std::isfinite(tensor.real(position)), "special values come from a fill");
  leaf.data = std::move(tensor);
}

/// Turns an input into a constant or back, as a backend may fold a constant, or pack it ahead of time.
inline void change_constancy(Case& which, const Context& context) {
  Node& leaf = which.graph.nodes[which.graph.producer(context.any_leaf(which.graph))];
  require(leaf.op != "param", "a parameter stays one");
  leaf.op = leaf.op == "input" ? "constant" : "input";
}

/// Draws one option anew, or moves to another of the backend's profiles.
inline void change_option(Case& which, const Context& context) {
  const GeneratorSettings& settings = context.settings;
  if (settings.profiles.size() > 1 && context.random.chance(0.5)) {
    for (const Profile& profile : settings.profiles) {
      for (const auto& option : profile.options) which.options.erase(option.first);
    }
    const Options& chosen = settings.profiles[context.random.between(0, std::ssize(settings.profiles) - 1)].options;
    which.options.insert(chosen.begin(), chosen.end());
    return;
  }
  const OptionSpec option = context.any_of(settings.options);
  which.options[option.name] = context.any_of(option.values);
  if (which.options[option.name] == option.values.front()) which.options.erase(option.name);
}

}  // namespace ulphound::detail::mutation
