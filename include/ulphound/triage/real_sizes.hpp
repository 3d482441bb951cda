// Edits that give a tiny case the shape of a real layer: a batch, tens of channels, and images of some size.
#pragma once

#include <algorithm>
#include <variant>
#include <vector>

#include "ulphound/shrink/axis_passes.hpp"

namespace ulphound::detail {

/// A tensor with fewer elements is no real layer's.
inline constexpr Index least_real_elements = 256;

/// Whether the op slides over the axes after the first two, as a convolution or a resize does.
inline bool is_spatial(const Op& op) {
  const auto has = [&](Role role) { return std::ranges::count(op.attributes, role, &AttributeSpec::role) > 0; };
  return !op.traits.moves && (has(Role::per_axis) || has(Role::pads));
}

/// Whether some node that passes the test reads the value.
template <class Test>
bool is_read_by(const Graph& graph, ValueId id, const Test& test) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) { return contains(node.operands, id) && test(node); });
}

inline void with_batch_axis(Case& which) {
  const Index rank = highest_rank(which.graph);
  for (Node& node : which.graph.nodes) {
    Shape shape = which.graph.shape(node.result());
    shape.insert(shape.begin(), 1);
    if (node.is_leaf() && std::ssize(shape) > rank) reshape_leaf(which.graph, node, shape);
  }
}

/// Repeats an attribute's number for the last axis.
inline void repeat_last_entry(Attribute& attribute, Role role) {
  const auto repeat = [&](auto* list) {
    if (list == nullptr || list->empty() || role == Role::plain || role == Role::axes) return;
    const auto half = list->begin() + std::ssize(*list) / 2;
    if (role == Role::pads) list->insert(half, half[-1]);
    list->push_back(list->back());
  };
  repeat(std::get_if<Ints>(&attribute));
  repeat(std::get_if<std::vector<double>>(&attribute));
}

/// Makes the line that a spatial op slides over into a square.
inline Edit with_second_spatial_axis(const OpTable& ops) {
  return [&ops](Case& c) {
    Graph& graph = c.graph;
    const auto slides = [&](const Node& node) { return !node.is_leaf() && is_spatial(ops.at(node.op)); };
    const auto is_elementwise = [&](const Node& reader) { return ops.at(reader.op).traits.elementwise; };
    require(std::ranges::any_of(graph.nodes, slides), "it has no image");
    for (Node& node : graph.nodes) {
      for (auto& [name, attribute] : node.attributes)
        repeat_last_entry(attribute, ops.at(node.op).attribute(name)->role);
      for (const ValueId id : node.results) {
        Value& value = graph.values[id];
        Shape shape = value.type.shape;
        // A bias's one axis is the channels, and not the image's last axis.
        if (shape.empty() || (shape.size() < 3 && !is_read_by(graph, id, is_elementwise))) continue;
        const bool is_channels_last = value.layout == channels_last(shape);
        shape.push_back(shape.back());
        if (node.is_leaf()) reshape_leaf(graph, node, shape);
        reshape_value(value, shape);
        if (is_channels_last) value.layout = channels_last(shape);
      }
    }
  };
}

/// The extents that real layers have at a knob, the most usual first.
inline Ints usual_extents(const Graph& graph, const Knob& knob, const OpTable& ops) {
  const ValueId id = graph.nodes[knob.node].result();
  const Index rank = graph.type(id).rank();
  const auto has_as_weights = [&](const Node& node) {
    return node.has_operand(1) && node.operands[1] == id && ops.at(node.op).traits.is_product();
  };
  const auto has_as_filters = [&](const Node& node) { return has_as_weights(node) && is_spatial(ops.at(node.op)); };
  const bool are_filters = is_read_by(graph, id, has_as_filters);
  const bool has_batch = rank > 1 && !are_filters && !(rank == 2 && is_read_by(graph, id, has_as_weights));
  if (highest_rank(graph) == 1) return {1024, 1000};
  // The axes of a broadcast operand count from the back.
  const auto is_elementwise = [&](const Node& node) { return ops.at(node.op).traits.elementwise; };
  const Index axis = knob.position + (is_read_by(graph, id, is_elementwise) ? highest_rank(graph) - rank : 0);
  if (axis == 0 && has_batch) return {8, 3, 2};
  if (axis < 2) return {64, 100, 197, 32, 3};
  if (are_filters) return {3};
  return highest_rank(graph) > 3 ? Ints{28, 14, 8} : Ints{56, 14, 8};
}

/// The longer extents to try at a knob.
inline Ints real_extents(const Graph& graph, const Knob& knob, const OpTable& ops) {
  const ValueId id = graph.nodes[knob.node].result();
  const Index extent = knob.in(graph);
  const auto broadcasts_it = [&](const Node& node) {
    return ops.at(node.op).traits.elementwise && graph.type(node.result()).count() > graph.type(id).count();
  };
  // A broadcast stays as it is, and so does a window once its result is large enough.
  if (knob.attribute.empty() && extent == 1 && is_read_by(graph, id, broadcasts_it)) return {};
  if (!knob.attribute.empty() && graph.type(id).count() >= least_real_elements) return {};
  Ints extents = usual_extents(graph, knob, ops);
  // A fault of a vector's tail needs the same remainder, and one of a long axis needs no less.
  if (extent > 1 && extent < extents.front()) extents.push_back(extent + extents.front() / 16 * 16);
  if (extent > 100) extents = {(extent + 255) / 256 * 256, (extent + 63) / 64 * 64, (extent + 7) / 8 * 8};
  if (extent == extents.front()) return {};
  std::erase_if(extents, [&](Index each) { return each <= extent; });
  return extents;
}

/// Channels come first and the batch last, as the cost may not allow for all.
inline std::vector<Knob> knobs_to_raise(const Graph& graph, const OpTable& ops) {
  std::vector<Knob> knobs = knobs_of(graph, ops);
  std::ranges::stable_sort(knobs, {}, [&](const Knob& knob) {
    const Index usual = usual_extents(graph, knob, ops).front();
    return !knob.attribute.empty() ? 3 : usual >= 64 ? 0 : knob.position > 0 ? 1 : 2;
  });
  return knobs;
}

/// Sets an extent, and with it those that no op ties to it but that a real layer has alike: the same axis of tensors
/// of the same shape, and the other side of a square image.
inline void stretch(Graph& graph, const Knob& knob, Index extent, const OpTable& ops) {
  const auto list_of = [&](const Knob& each) -> const Ints& {
    const Node& node = graph.nodes[each.node];
    return each.attribute.empty() ? graph.shape(node.result()) : std::get<Ints>(node.attributes.at(each.attribute));
  };
  const auto is_weights = [&](const Knob& each) {
    return is_read_by(graph, graph.nodes[each.node].result(), [&](const Node& node) {
      return ops.at(node.op).traits.is_product() && node.operands[0] != graph.nodes[each.node].result();
    });
  };
  const Ints& shape = list_of(knob);
  const bool has_images = shape.size() > 3 && knob.position > 1;
  std::vector<Knob> twins{knob};
  for (const Knob& other : knobs_of(graph, ops)) {
    const bool is_same_axis = other.position == knob.position || (has_images && other.position > 1);
    const bool is_result_shape = !other.attribute.empty() && list_of(other).size() == shape.size() && knob.position < 2;
    const bool is_alike = (list_of(other) == shape || is_result_shape) && is_weights(other) == is_weights(knob);
    if (other != knob && is_same_axis && is_alike && other.in(graph) == knob.in(graph)) twins.push_back(other);
  }
  set_extents(graph, ops, twins, extent);
}

/// Raises every extent at once, as far as the cost allows.
inline Edit at_real_size(double most_cost, const OpTable& ops) {
  return [most_cost, &ops](Case& which) {
    for (const Knob& knob : knobs_to_raise(which.graph, ops)) {
      for (const Index extent : real_extents(which.graph, knob, ops)) {
        const auto raised = edited(which, [&](Case& c) { stretch(c.graph, knob, extent, ops); }, ops);
        if (!raised || elements_or_steps(raised->graph, ops) > most_cost) continue;
        which = *raised;
        break;
      }
    }
  };
}

}  // namespace ulphound::detail
