// The features of a case: each thing about it that a fault might need, and the edits that take that thing away.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/shrink/axis_passes.hpp"
#include "ulphound/shrink/graph_passes.hpp"
#include "ulphound/shrink/shape_passes.hpp"
#include "ulphound/shrink/storage_passes.hpp"

namespace ulphound::detail {

struct Feature {
  /// Says the same in any case that has the feature: it speaks of kinds of ops and of operands, never of names.
  std::string key;
  std::string text;  ///< For a reader of this case. It follows the name of the value, if it is about one.
  std::string value;
  Edits removals;
  /// An extent or a rank. One fault shrinks to many shapes, so these say little of which fault it is.
  bool is_size = false;
  bool is_op = false;  ///< That a node is the op that it is.
};

inline std::string_view family_of(DType dtype) {
  if (dtype == f32 || dtype == f64 || dtype == boolean) return name_of(dtype);
  if (is_float(dtype)) return size_of(dtype) == 2 ? "a 16-bit float" : "an 8-bit float";
  return size_of(dtype) == 1 ? "an 8-bit integer" : "a wide integer";
}

class FeatureFinder {
 public:
  FeatureFinder(const Case& which, const OpTable& ops) : graph_(which.graph), ops_(ops) {
    for (Index index = 0; index < std::ssize(graph_.nodes); ++index) {
      if (!graph_.nodes[index].is_leaf()) of_node(index);
    }
    for (const auto& [name, value] : which.options) {
      if (name != kernel_option) add("option " + name, name + "=" + value, {without_option(name)});
    }
  }

  std::vector<Feature> features;

 private:
  void add(std::string key, std::string text, Edits removals, bool is_size = false) {
    features.push_back({std::move(key), std::move(text), {}, std::move(removals), is_size});
  }

  void add(ValueId id, std::string key, std::string text, Edits removals, bool is_size = false) {
    add(std::move(key), std::move(text), std::move(removals), is_size);
    features.back().value = graph_.values[id].name;
  }

  void of_node(Index index) {
    const Node& node = graph_.nodes[index];
    const Op& op = ops_.at(node.op);
    const bool follows =
        std::ranges::any_of(node.operands, [&](ValueId id) { return id != omitted && graph_.is_hidden(id); });
    const std::string kind(op.traits.kind);
    // In a chain, the first op and a fused one of the same kind play different parts.
    const std::string part = follows && op.traits.elementwise ? "fused " + kind : kind;

    Edits plainer;
    for (const Op* other : ops_.plainer_than(op)) plainer.push_back(replace_op(index, *other));
    add(part + " is " + op.name, op.name, plainer);
    features.back().is_op = true;
    if (node.operands.size() > op.arity.min && node.operands.back() != omitted) {
      add(part + " has an optional operand", "operand " + graph_.values[node.operands.back()].name,
          {drop_last_operand(index)});
    }
    for (const auto& [name, attribute] : node.attributes) of_attribute(index, part, name);
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
      if (!node.has_operand(slot)) continue;
      const ValueId id = node.operands[slot];
      // Which side of a fused op the other operand stands on makes no odds.
      const std::string subject = part == kind ? fmt::format("{} operand {}", part, slot + 1) : part + " operand";
      if (graph_.is_hidden(id)) {
        add(id, part + " reads a hidden value", "hidden", {[id](Case& c) { c.graph.outputs.push_back(id); }});
        continue;
      }
      of_storage(subject, id);
      if (graph_.is_leaf(id)) of_extents(subject, id, op.traits.elementwise ? node.result() : omitted);
    }
    for (const ValueId id : node.results) of_storage(graph_.is_hidden(id) ? "hidden result" : "result", id);
    const Shape& shape = graph_.shape(node.result());
    const Index rank = std::ssize(shape);
    // Where no axis is 1, the extents already say all that the rank would.
    const Edits lower = contains(shape, 1) ? drop_shared_axes(graph_, ops_) : Edits{};
    // No image has a rank over 5, and libraries treat such tensors apart.
    for (Index r = 2; r <= rank; ++r) {
      add(fmt::format("rank {} or more", r), fmt::format("rank {}", r), r == rank ? lower : Edits{}, r <= 5);
    }
  }

  void of_attribute(Index index, const std::string& part, const std::string& name) {
    const Node& node = graph_.nodes[index];
    if (ops_.at(node.op).attribute(name)->role != Role::extents) {
      add(part + " has " + name, name, {without_attribute(graph_, index, name, ops_)});
      return;
    }
    const Ints& extents = std::get<Ints>(node.attributes.at(name));
    if (element_count(extents) <= 1) return;
    add(part + " " + name + " > 1", name + " > 1", {with_attribute(index, name, Ints(extents.size(), 1), {}, ops_)},
        true);
  }

  /// `full` is the value that this leaf is broadcast to, if any.
  void of_extents(const std::string& subject, ValueId id, ValueId full) {
    const Value& leaf = graph_.values[id];
    const Index node = graph_.producer(id);
    // Along which axes an operand is broadcast is a matter of its own: kernels have a path for each pattern.
    const bool broadcast = full != omitted && leaf.type.count() < graph_.type(full).count();
    for (Index axis = 0; axis < leaf.type.rank(); ++axis) {
      const Index extent = leaf.type.shape[axis];
      if (extent == 1) continue;
      const Edits to_one{with_extent({node, {}, axis}, 1, ops_)};
      const Index aligned = axis + (full == omitted ? 0 : graph_.type(full).rank() - leaf.type.rank());
      const std::string where = aligned < 2 ? fmt::format("axis {}", aligned) : "an inner axis";
      const std::string text = fmt::format("with axis {} {}", axis, extent == 0 ? "empty" : "> 1");
      add(id, extent == 0 ? "an empty axis" : fmt::format("{} {} > 1", subject, where), text, to_one,
          extent != 0 && !broadcast);
    }
    if (broadcast) {
      add(id, subject + " is broadcast", "broadcast",
          {[node, shape = graph_.shape(full)](Case& c) { reshape_leaf(c.graph, c.graph.nodes[node], shape); }});
    }
  }

  void of_storage(const std::string& subject, ValueId id) {
    const Value& value = graph_.values[id];
    const DType dtype = value.type.dtype;
    if (dtype != f32) {
      add(id, fmt::format("{} is {}", subject, family_of(dtype)), fmt::format("in {}", name_of(dtype)),
          {with_dtype(id, f32), with_dtypes({dtype}, f32), with_dtypes(DTypeSet::all(), f32)});
    }
    const auto aspect = [&](const char* text, const Layout& without) {
      add(id, fmt::format("{} {}", subject, text), text, {with_layout(id, without)});
    };
    if (value.layout.kind == Layout::Kind::any) aspect("in the library's layout", {});
    if (value.layout.is_blocked()) aspect("blocked", {});
    if (value.layout.is_strided()) of_strides(value, aspect);
  }

  template <class Aspect>
  static void of_strides(const Value& value, const Aspect& aspect) {
    using Axis = LayoutRecipe::Axis;
    const Shape& shape = value.type.shape;
    const LayoutRecipe recipe = LayoutRecipe::of(shape, value.layout);
    const auto where_any = [&](const char* text, const auto& has, const auto& remove) {
      if (std::ranges::none_of(recipe.axes, has)) return;
      aspect(text, varied(value, [&](LayoutRecipe& changed) {
               for (Axis& level : changed.axes) {
                 if (has(level)) remove(level);
               }
             }));
    };
    const auto gapped = [&](const Axis& level) { return level.gap != 0 && shape[level.axis] != 1; };
    where_any("with gaps", gapped, [](Axis& level) { level.gap = 0; });
    where_any("with a negative stride", std::mem_fn(&Axis::reversed), [](Axis& level) { level.reversed = false; });
    if (recipe.offset != 0) aspect("with an offset", varied(value, [](LayoutRecipe& changed) { changed.offset = 0; }));
    if (overlaps_itself(shape, value.layout)) return aspect("with a zero stride", {});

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
      aspect("channels-last", in_order);
    } else if (!std::ranges::is_sorted(order)) {
      aspect("permuted", in_order);
    } else if (odd_unit_axis) {
      aspect("with an odd stride on an axis of size 1", in_order);
    }
  }

  const Graph& graph_;
  const OpTable& ops_;
};

inline std::vector<Feature> features_of(const Case& which, const OpTable& ops) {
  return FeatureFinder(which, ops).features;
}

inline std::set<std::string> feature_keys(const std::vector<Feature>& features) {
  std::set<std::string> keys;
  for (const Feature& feature : features) keys.insert(feature.key);
  return keys;
}

}  // namespace ulphound::detail
