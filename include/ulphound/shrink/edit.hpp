// An edit to a case, and the repairs that keep an edited case valid.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "ulphound/core/layout_recipe.hpp"
#include "ulphound/graph/lower.hpp"
#include "ulphound/graph/support.hpp"

namespace ulphound {

/// What the shrinker may know. It knows no backend.
struct ShrinkContext {
  const OpTable& ops;
  std::vector<OptionSpec> options;
  /// Gives a tensor for each value of a graph. If unset, an input that replaces a node gets a plain fill.
  std::function<std::vector<Tensor>(const Graph&)> values;
  /// Whether a correct backend may make an infinity or a NaN in this value. If unset, it is taken that it may.
  std::function<bool(const Graph&, ValueId)> may_not_be_finite{};
};

namespace detail {

/// Changes a case in place. It may leave the case invalid, or throw InputError: either way it is dropped.
using Edit = std::function<void(Case&)>;
using Edits = std::vector<Edit>;

/// A case's cost, in elements to be made, run and judged. An arithmetic step counts as 1/32 of an element.
inline double elements_or_steps(const Graph& graph, const OpTable& ops) {
  double cost = work_of(graph, ops) / 32;
  for (const Value& value : graph.values) cost += static_cast<double>(storage_size(value.type.shape, value.layout));
  return cost;
}

/// The axis whose removal turns one shape into the other; `likely` wins a tie.
inline std::optional<Index> dropped_axis(const Shape& from, const Shape& to, Index likely) {
  if (from.size() != to.size() + 1) return std::nullopt;
  const auto fits = [&](Index axis) {
    return std::equal(to.begin(), to.begin() + axis, from.begin()) &&
           std::equal(to.begin() + axis, to.end(), from.begin() + axis + 1);
  };
  likely = std::clamp<Index>(likely, 0, std::ssize(to));
  for (Index axis = 0; axis < std::ssize(from) && !fits(likely); ++axis) {
    if (fits(axis)) return axis;
  }
  return likely;
}

/// The same kind of layout for a new shape, which has the old rank or has lost `dropped`.
inline Layout refitted(Layout layout, const Shape& from, const Shape& to, std::optional<Index> dropped) {
  if (!layout.is_explicit()) return layout;
  if (from.size() != to.size() && !dropped) return {};
  const auto drop = [&](auto& items, auto axis_of) {
    if (!dropped) return;
    std::erase_if(items, [&](auto item) { return axis_of(item) == *dropped; });
    for (auto& item : items) axis_of(item) -= axis_of(item) > *dropped ? 1 : 0;
  };
  const auto member = [](auto& item) -> Index& { return item.axis; };
  if (layout.is_blocked()) {
    drop(layout.order, [](Index& axis) -> Index& { return axis; });
    drop(layout.blocks, member);
    return layout.blocks.empty() ? Layout{} : layout;
  }
  if (layout == channels_last(from) && (!dropped || *dropped > 1)) return plainest_spelling(channels_last(to), to);
  LayoutRecipe recipe = LayoutRecipe::of(from, layout);
  drop(recipe.axes, member);
  return plainest_spelling(recipe.apply(to), to);
}

/// Gives a value a new shape, and refits its layout. `from_back` guesses which axis was lost, if any: 1 is the last.
inline void reshape_value(Value& value, const Shape& shape, Index from_back = 0) {
  if (value.type.shape == shape) return;
  const auto dropped = dropped_axis(value.type.shape, shape, value.type.rank() - from_back);
  value.layout = refitted(value.layout, value.type.shape, shape, dropped);
  value.type.shape = shape;
}

/// Gives a leaf a new shape. Elements that survive keep their values, and new ones repeat them.
inline void reshape_leaf(Graph& graph, Node& leaf, const Shape& shape, Index from_back = 0) {
  check_shape(shape);
  Value& value = graph.values[leaf.result()];
  const Shape old = value.type.shape;
  const auto* literal = std::get_if<Tensor>(&leaf.data);
  if (literal != nullptr && !literal->type.shape.empty() && old != shape) {
    Ints strides = row_major_strides(old);
    Shape kept = old;
    if (const auto dropped = dropped_axis(old, shape, std::ssize(old) - from_back)) {
      strides.erase(strides.begin() + *dropped);
      kept.erase(kept.begin() + *dropped);
    }
    if (literal->count() == 0 || kept.size() != shape.size()) {
      leaf.data = Fill{Fill::Kind::ramp};
    } else {
      const auto source = [&](Index axis, Index i) { return i % kept[axis] * strides[axis]; };
      leaf.data = take(*literal, sum_over_axes(shape, Index{0}, source), shape);
    }
  }
  reshape_value(value, shape, from_back);
}

inline void retype(Graph& graph, ValueId id, DType dtype) {
  graph.values[id].type.dtype = dtype;
  auto* literal = std::get_if<Tensor>(&graph.nodes[graph.producer(id)].data);
  if (literal == nullptr || literal->type.dtype == dtype) return;
  Tensor converted({read_as(dtype), literal->type.shape});
  literal->for_each_real([&](Index i, double x) { converted.set_real(i, x); });
  *literal = std::move(converted);
}

/// Brings the shape of every result up to date, and indices into range.
inline void infer_shapes(Graph& graph, const OpTable& ops, Index from_back = 0) {
  for (const Node& node : graph.nodes) {
    if (node.is_leaf()) continue;
    const Inferred inferred = infer_node(graph, node, ops);
    require(inferred.types.size() >= node.results.size(), "{} has fewer results now", node.op);
    for (std::size_t i = 0; i < node.results.size(); ++i) {
      reshape_value(graph.values[node.results[i]], inferred.types[i].shape, from_back);
    }
    if (std::optional<Tensor> indices = stray_indices(graph, node, inferred)) {
      // Rows of distinct indices count down, as counting up is what a kernel that ignores them would do.
      const Indexing& rule = *inferred.indexing;
      for (Index i = 0; i < indices->count(); ++i)
        indices->set_integer(i, rule.distinct ? rule.extent - 1 - i % rule.extent : indices->integer(i) % rule.extent);
      graph.nodes[graph.producer(node.operands[inferred.indexing->slot])].data = std::move(*indices);
    }
  }
}

/// The edited case, if it is valid and still computes something.
inline std::optional<Case> edited(Case which, const Edit& edit, const OpTable& ops) {
  try {
    edit(which);
    prune(which.graph);
    infer_shapes(which.graph, ops);
    validate(which.graph, ops);
    if (has_composites(which.graph, ops)) lowered(which.graph, ops);
  } catch (const InputError&) {
    return std::nullopt;
  }
  return which.graph.op_count() > 0 ? std::optional(std::move(which)) : std::nullopt;
}

}  // namespace detail
}  // namespace ulphound
