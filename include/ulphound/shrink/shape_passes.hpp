// Passes that lower extents, drop axes and simplify attributes.
#pragma once

#include <algorithm>
#include <string>
#include <variant>
#include <vector>

#include "ulphound/shrink/ties.hpp"

namespace ulphound::detail {

/// Smaller numbers to try, least first. A tail fault comes and goes with the extent, so this is no bisection: it
/// tries the small numbers, and each side of every block size.
inline Ints smaller_numbers(Index n, Index least) {
  Ints numbers{0, 1, 2, 3, 5, n / 4, n / 2, n - n / 8, n - 16, n - 2, n - 1};
  for (Index block = 4; block <= n && block <= max_elements; block *= 2)
    numbers.insert(numbers.end(), {block, block + 1});
  std::erase_if(numbers, [&](Index each) { return each < least || each >= n; });
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  return numbers;
}

inline Edit with_extent(const Knob& knob, Index extent, const OpTable& ops) {
  return [=, &ops](Case& c) { set_extent(c.graph, ops, knob, extent); };
}

inline Edits lower_extents(const Case& which, const ShrinkContext& context) {
  Edits edits;
  const std::vector<Knob> knobs = knobs_of(which.graph, context.ops);
  for (const Knob& knob : knobs) {
    const Index extent = knob.in(which.graph);
    for (const Index lower : extent == 0 ? Ints{1} : smaller_numbers(extent, 1)) {
      edits.push_back(with_extent(knob, lower, context.ops));
    }
  }
  return edits;
}

/// Lowers two extents of one axis together, as a kernel and its input may need.
inline Edits lower_extent_pairs(const Case& which, const ShrinkContext& context) {
  const Graph& graph = which.graph;
  const auto from_back = [&](const Knob& knob) {
    const Node& node = graph.nodes[knob.node];
    const Ints& list = node.is_leaf() ? graph.shape(node.result()) : std::get<Ints>(node.attributes.at(knob.attribute));
    return std::ssize(list) - knob.position;
  };
  Edits edits;
  const std::vector<Knob> knobs = knobs_of(graph, context.ops);
  for (auto a = knobs.begin(); a != knobs.end() && graph.op_count() <= 4; ++a) {
    for (auto b = a + 1; b != knobs.end(); ++b) {
      const Index most = std::min(a->in(graph), b->in(graph)) - 1;
      if (most < 1 || from_back(*a) != from_back(*b)) continue;
      for (const Index step : {most, Index{1}}) {
        edits.emplace_back([first = *a, second = *b, step, &context](Case& c) {
          TieMender mender(c.graph, context.ops, {});
          for (const Knob& knob : {first, second}) mender.pin(knob, knob.in(c.graph) - step);
          mender.mend(c.graph);
        });
      }
    }
  }
  return edits;
}

/// Takes one axis, counted from the back, out of an attribute. `rank` is that of the node's first operand.
inline void drop_axis_from(Attribute& attribute, Role role, Index from_back, Index rank) {
  const auto renumbered = [&](Index axis) {
    const Index at = axis < 0 ? axis + rank : axis;
    return at > rank - from_back ? at - 1 : at;
  };
  if (auto* axis = std::get_if<Index>(&attribute); axis != nullptr && role == Role::axes) *axis = renumbered(*axis);
  auto* list = std::get_if<Ints>(&attribute);
  if (list == nullptr || role == Role::plain) return;
  if (role == Role::axes) {
    std::erase_if(*list, [&](Index axis) { return axis == rank - from_back || axis == -from_back; });
    for (Index& axis : *list) axis = renumbered(axis);
    return;
  }
  const Index length = std::ssize(*list) / (role == Role::pads ? 2 : 1);
  if (from_back > length) return;
  list->erase(list->end() - from_back);
  if (role == Role::pads) list->erase(list->begin() + length - from_back);
}

inline void drop_leaf_axis(Graph& graph, Node& leaf, Index from_back) {
  Shape shape = graph.shape(leaf.result());
  shape.erase(shape.end() - from_back);
  reshape_leaf(graph, leaf, shape, from_back);
}

/// Drops an axis, counted from the back, from every leaf of at least `least_rank` and from every attribute.
inline Edit drop_axis(Index from_back, Index least_rank, const OpTable& ops) {
  return [=, &ops](Case& c) {
    for (Node& node : c.graph.nodes) {
      for (auto& [name, attribute] : node.attributes) {
        drop_axis_from(attribute, ops.at(node.op).attribute(name)->role, from_back,
                       c.graph.type(node.operands[0]).rank());
      }
    }
    for (Node& node : c.graph.nodes) {
      if (node.is_leaf() && c.graph.type(node.result()).rank() >= least_rank) drop_leaf_axis(c.graph, node, from_back);
    }
    mend_ties(c.graph, ops);
    infer_shapes(c.graph, ops, from_back);
  };
}

inline Edits drop_shared_axes(const Graph& graph, const OpTable& ops) {
  Index rank = 0;
  for (const Value& value : graph.values) rank = std::max(rank, value.type.rank());
  Edits edits;
  for (Index from_back = rank; from_back > 0; --from_back) {
    edits.push_back(drop_axis(from_back, from_back, ops));
    // A bias has a low rank, and its one axis is not the last axis of the image.
    if (from_back == 1) edits.push_back(drop_axis(from_back, 2, ops));
  }
  return edits;
}

inline Edits drop_axes(const Case& which, const ShrinkContext& context) {
  const Graph& graph = which.graph;
  Edits edits = drop_shared_axes(graph, context.ops);
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    for (Index from_back = node.is_leaf() ? graph.type(node.result()).rank() : 0; from_back > 0; --from_back) {
      edits.emplace_back([=](Case& c) { drop_leaf_axis(c.graph, c.graph.nodes[index], from_back); });
    }
  }
  return edits;
}

/// Sets an attribute, or removes it, and lets the extents follow.
inline Edit with_attribute(Index node, const std::string& name, const std::optional<Attribute>& value, Tie change,
                           const OpTable& ops) {
  return [=, &ops](Case& c) {
    Attributes& attributes = c.graph.nodes[node].attributes;
    if (value) attributes[name] = *value;
    if (!value) attributes.erase(name);
    mend_ties(c.graph, ops, change);
  };
}

inline Edit without_attribute(const Graph& graph, Index node, const std::string& name, const OpTable& ops) {
  const auto* number = std::get_if<Index>(&graph.nodes[node].attributes.at(name));
  return with_attribute(node, name, std::nullopt, {number == nullptr ? 0 : *number, 1}, ops);
}

inline void add_simpler_lists(const Ints& list, Role role, Index rank, std::vector<Attribute>& simpler) {
  for (Index i = 0; i < std::ssize(list); ++i) {
    const auto with = [&](Index n) {
      Ints changed = list;
      changed[i] = n;
      simpler.emplace_back(std::move(changed));
    };
    if (role == Role::axes && list[i] < 0) with(list[i] + rank);
    for (const Index n : role == Role::extents ? Ints{} : smaller_numbers(list[i], 0)) with(n);
    if (role != Role::axes && role != Role::extents) continue;
    Ints changed = list;
    changed.erase(changed.begin() + i);
    simpler.emplace_back(changed);
    if (i == 0 || list[i - 1] <= list[i]) continue;
    changed.insert(changed.begin() + i - 1, list[i]);
    simpler.emplace_back(changed);
  }
}

inline Edits simplify_attributes(const Case& which, const ShrinkContext& context) {
  const Graph& graph = which.graph;
  Edits edits;
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (node.attributes.empty()) continue;
    const Op& op = context.ops.at(node.op);
    const Index rank = graph.type(node.operands[0]).rank();
    if (op.respell != nullptr) {
      edits.emplace_back([index, &op](Case& c) {
        Node& target = c.graph.nodes[index];
        target.attributes = op.respell(target.attributes, Operands(c.graph, target));
      });
    }
    for (const auto& [name, attribute] : node.attributes) {
      edits.push_back(without_attribute(graph, index, name, context.ops));
      std::vector<Attribute> simpler;
      if (const auto* list = std::get_if<Ints>(&attribute))
        add_simpler_lists(*list, op.attribute(name)->role, rank, simpler);
      if (const auto* real = std::get_if<double>(&attribute)) simpler = {0.0, 1.0, 2.0, 0.5, std::round(*real)};
      for (const Attribute& each : simpler) edits.push_back(with_attribute(index, name, each, {}, context.ops));
      if (const auto* number = std::get_if<Index>(&attribute)) {
        for (const Index n : *number < 0 ? Ints{*number + rank} : smaller_numbers(*number, 0)) {
          edits.push_back(with_attribute(index, name, n, {*number, n}, context.ops));
        }
      }
    }
  }
  return edits;
}

}  // namespace ulphound::detail
