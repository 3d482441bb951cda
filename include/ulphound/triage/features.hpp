// The features of a case: each condition that holds in it, and the edits that take that condition away.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/shrink/axis_passes.hpp"
#include "ulphound/shrink/data_passes.hpp"
#include "ulphound/shrink/graph_passes.hpp"
#include "ulphound/shrink/shape_passes.hpp"
#include "ulphound/shrink/storage_passes.hpp"
#include "ulphound/triage/condition.hpp"

namespace ulphound::detail {

/// A condition, where it holds in one case.
struct Feature {
  Condition condition;
  Edits removals{};
  Index node = -1;
  ValueId value = omitted;
  Index axis = 0;
};

/// Gives each leaf other data of one kind.
inline Edit with_seeded_data(Fill::Kind kind, Index seed) {
  return [=](Case& c) {
    for (Node& node : c.graph.nodes) {
      if (node.is_leaf())
        node.data = Fill{kind, mix(static_cast<std::uint64_t>(seed), static_cast<std::uint64_t>(node.result()))};
    }
  };
}

/// The ways in which a value's layout departs from row-major, each with the layout that lacks only that.
inline std::vector<std::pair<Condition::Kind, Layout>> departures_of(const Value& value) {
  using Kind = Condition::Kind;
  using Axis = LayoutRecipe::Axis;
  if (value.layout.kind == Layout::Kind::any) return {{Kind::chosen_layout, {}}};
  if (value.layout.is_blocked()) return {{Kind::blocked, {}}};
  if (!value.layout.is_strided()) return {};
  std::vector<std::pair<Kind, Layout>> found;
  const Shape& shape = value.type.shape;
  const LayoutRecipe recipe = LayoutRecipe::of(shape, value.layout);
  const auto where_any = [&](Kind kind, const auto& has, const auto& remove) {
    if (std::ranges::none_of(recipe.axes, has)) return;
    found.emplace_back(kind, varied(value, [&](LayoutRecipe& changed) {
                         for (Axis& level : changed.axes) {
                           if (has(level)) remove(level);
                         }
                       }));
  };
  const auto gapped = [&](const Axis& level) { return level.gap != 0 && shape[level.axis] != 1; };
  where_any(Kind::gaps, gapped, [](Axis& level) { level.gap = 0; });
  where_any(Kind::negative_stride, std::mem_fn(&Axis::reversed), [](Axis& level) { level.reversed = false; });
  if (recipe.offset != 0)
    found.emplace_back(Kind::offset, varied(value, [](LayoutRecipe& changed) { changed.offset = 0; }));
  if (overlaps_itself(shape, value.layout)) {
    found.emplace_back(Kind::zero_stride, Layout{});
    return found;
  }

  Ints order;
  bool odd_unit_axis = false;
  const Ints plain = varied(value, [](LayoutRecipe& changed) { changed.sort_row_major(); }).strides;
  for (const Axis& level : recipe.axes) {
    if (shape[level.axis] != 1) order.push_back(-level.axis);
    const bool odd = level.gap != 0 || level.repeated || plain[level.axis] != value.layout.strides[level.axis];
    odd_unit_axis = odd_unit_axis || (shape[level.axis] == 1 && odd);
  }
  const Layout in_order = varied(value, [&](LayoutRecipe& changed) {
    changed.sort_row_major();
    for (Axis& level : changed.axes) level = shape[level.axis] == 1 ? Axis{level.axis} : level;
  });
  if (value.layout.strides == channels_last(shape).strides && value.layout.strides != row_major_strides(shape)) {
    found.emplace_back(Kind::channels_last, in_order);
  } else if (!std::ranges::is_sorted(order)) {
    found.emplace_back(Kind::permuted, in_order);
  } else if (odd_unit_axis) {
    found.emplace_back(Kind::unit_axis_stride, in_order);
  }
  return found;
}

class FeatureFinder {
 public:
  FeatureFinder(const Case& which, const OpTable& ops) : graph_(which.graph), ops_(ops) {
    for (Index index = 0; index < std::ssize(graph_.nodes); ++index) {
      if (!graph_.nodes[index].is_leaf()) of_node(index);
    }
    for (const auto& [name, value] : which.options) {
      if (name != kernel_option) features.push_back({{.kind = Kind::option, .name = name}, {without_option(name)}});
    }
  }

  /// This reads every element of the leaves, which the other features do not need.
  void add_special_values() {
    of_values(Kind::nan, [](double x) { return std::isnan(x); });
    of_values(Kind::infinite, [](double x) { return std::isinf(x); });
  }

  std::vector<Feature> features;

 private:
  using Kind = Condition::Kind;
  using Place = Condition::Place;

  /// `subject` says which node or value the new feature is about.
  Feature& add(const Feature& subject, Kind kind, Edits removals) {
    Feature& feature = features.emplace_back(subject);
    feature.condition.kind = kind;
    feature.removals = std::move(removals);
    return feature;
  }

  void of_node(Index index) {
    const Node& node = graph_.nodes[index];
    const Op& op = ops_.at(node.op);
    const auto is_hidden = [&](ValueId id) { return id != omitted && graph_.is_hidden(id); };
    const bool fused = op.traits.elementwise && std::ranges::any_of(node.operands, is_hidden);
    const Feature whole{{.op_kind = std::string(op.traits.kind), .fused = fused}, {}, index};

    Edits plainer;
    for (const Op* other : ops_.plainer_than(op)) plainer.push_back(replace_op(index, *other));
    add(whole, Kind::op, plainer).condition.name = op.name;
    const bool is_variadic = op.arity.max > 16;
    if (node.operands.size() > op.arity.min && node.operands.back() != omitted)
      add(whole, Kind::optional_operand, {drop_last_operand(index)}).value = node.operands.back();
    for (const auto& [name, attribute] : node.attributes) of_attribute(whole, name);
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
      if (!node.has_operand(slot)) continue;
      Feature operand = whole;
      const ValueId id = operand.value = node.operands[slot];
      if (is_hidden(id)) {
        add(operand, Kind::hidden_operand, {[id](Case& c) { c.graph.outputs.push_back(id); }});
        continue;
      }

      operand.condition.place = fused || is_variadic || slot < op.arity.min ? Place::operand : Place::optional_operand;
      operand.condition.slot = fused ? 0 : static_cast<Index>(slot);
      of_storage(operand);
      if (graph_.is_leaf(id)) of_extents(operand, op.traits.elementwise ? node.result() : omitted);
    }
    for (const ValueId id : node.results)
      of_storage({{.place = is_hidden(id) ? Place::hidden_result : Place::result}, {}, index, id});
    if (const ValueId id = node.result(); graph_.is_output(id) && graph_.use_count(id) > 0)
      add({{}, {}, index, id}, Kind::read_again, {[id](Case& c) { c.graph.outputs = {id}; }});
    of_rank({{}, {}, index, node.result()});
  }

  void of_rank(const Feature& result) {
    const Shape& shape = graph_.shape(result.value);
    // Where no axis is 1, the extents already say all that the rank would.
    const Edits lower = contains(shape, 1) ? drop_shared_axes(graph_, ops_) : Edits{};
    for (Index rank = 2; rank <= std::ssize(shape); ++rank)
      add(result, Kind::rank, rank == std::ssize(shape) ? lower : Edits{}).condition.number = rank;
  }

  void of_attribute(Feature whole, const std::string& name) {
    const Node& node = graph_.nodes[whole.node];
    whole.condition.name = name;
    if (ops_.at(node.op).attribute(name)->role != Role::extents) {
      add(whole, Kind::attribute, {without_attribute(graph_, whole.node, name, ops_)});
    } else if (const Ints& extents = std::get<Ints>(node.attributes.at(name)); element_count(extents) > 1) {
      add(whole, Kind::attribute_extent, {with_attribute(whole.node, name, Ints(extents.size(), 1), {}, ops_)});
    }
  }

  /// `full` is the value that this leaf is broadcast to, if any.
  void of_extents(Feature operand, ValueId full) {
    const Type& leaf = graph_.type(operand.value);
    const Index maker = graph_.producer(operand.value);
    const bool broadcast = full != omitted && leaf.count() < graph_.type(full).count();
    for (Index axis = 0; axis < leaf.rank(); ++axis) {
      const Edits to_one{with_extent({maker, {}, axis}, 1, ops_)};
      operand.axis = axis;
      if (leaf.shape[axis] == 0) add({{}, {}, operand.node, operand.value, axis}, Kind::empty_axis, to_one);
      if (leaf.shape[axis] <= 1) continue;
      const Index aligned = axis + (full == omitted ? 0 : graph_.type(full).rank() - leaf.rank());
      add(operand, broadcast ? Kind::varies : Kind::extent, to_one).condition.number = std::min<Index>(aligned, 2);
    }
    if (!broadcast) return;
    const Edit expand = [maker, shape = graph_.shape(full)](Case& c) {
      reshape_leaf(c.graph, c.graph.nodes[maker], shape);
    };
    add(operand, Kind::broadcast, {expand});
  }

  void of_values(Kind kind, bool (*is_one)(double)) {
    Edits parts;
    for (Index index = 0; index < std::ssize(graph_.nodes); ++index) {
      const Node& node = graph_.nodes[index];
      if (!node.is_leaf() || !is_float(graph_.type(node.result()).dtype)) continue;
      const Tensor data = leaf_tensor(graph_.values[node.result()], node.data);
      bool holds_it = false;
      data.for_each_real([&](Index, double x) { holds_it = holds_it || is_one(x); });
      if (holds_it) parts.push_back(with_elements(index, 0, data.count(), [=](double x) { return is_one(x) ? 1 : x; }));
    }
    const Edit all = [parts](Case& c) {
      for (const Edit& part : parts) part(c);
    };
    if (!parts.empty()) add({}, kind, {all});
  }

  void of_storage(const Feature& subject) {
    const ValueId id = subject.value;
    const Value& value = graph_.values[id];
    if (const DType dtype = value.type.dtype; dtype != f32) {
      const Edits to_f32{with_dtype(id, f32), with_dtypes({dtype}, f32), with_dtypes(DTypeSet::all(), f32)};
      add(subject, Kind::dtype, to_f32).condition.dtypes = family_of(dtype);
    }
    for (auto& [kind, without] : departures_of(value)) add(subject, kind, {with_layout(id, std::move(without))});
  }

  const Graph& graph_;
  const OpTable& ops_;
};

inline std::vector<Feature> features_of(const Case& which, const OpTable& ops) {
  FeatureFinder finder(which, ops);
  finder.add_special_values();
  return std::move(finder.features);
}

/// Every case has the data that it has, and ramps take that away.
inline Feature data_feature(const Case& which, const OpTable& ops) {
  return {{Condition::Kind::particular_values}, use_ramps(which, {ops, {}, {}})};
}

inline Conditions conditions_of(const std::vector<Feature>& features) {
  Conditions conditions;
  for (const Feature& feature : features) conditions.insert(feature.condition);
  return conditions;
}

}  // namespace ulphound::detail
