// Which operands the backend fused into a kernel: by their pattern of broadcast, and the layout of the kernel's
// tensors.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ulphound/backend/job.hpp"
#include "ulphound/graph/op.hpp"

namespace ulphound {

/// A pattern has a bit for each of these that the operand varies along: the batch (axis 0), the channels (axis 1), the
/// axes in between, and the last axis. Libraries have a path for each of the usual ones.
inline constexpr std::size_t broadcast_patterns = 16;

inline std::size_t broadcast_pattern(const Shape& operand, const Shape& full) {
  std::size_t pattern = 0;
  for (std::size_t i = 0; i < operand.size(); ++i) {
    const std::size_t axis = i + full.size() - operand.size();
    if (operand[i] != 1) pattern |= axis == 0 ? 1 : axis == 1 ? 2 : axis + 1 < full.size() ? 4 : 8;
  }
  return pattern;
}

/// "1C11" for an operand that has one number for each channel.
inline std::string pattern_name(std::size_t pattern) {
  std::string name = "NCHW";
  for (std::size_t bit = 0; bit < name.size(); ++bit) name[bit] = (pattern >> bit & 1) != 0 ? name[bit] : '1';
  return name;
}

/// The layout that these values all have.
inline const char* shared_layout_name(const Ints& ids, const Graph& graph) {
  const auto all_are = [&](Layout (*layout_for)(const Shape&)) {
    return std::ranges::all_of(ids, [&](ValueId id) {
      const auto& [name, type, layout] = graph.values[id];
      const bool is_chosen = layout.kind == Layout::Kind::any || (graph.is_hidden(id) && !layout.is_explicit());
      return !is_chosen && made_explicit(layout, type.shape) == layout_for(type.shape);
    });
  };
  if (all_are([](const Shape& shape) { return made_explicit({}, shape); })) return "row-major";
  if (all_are(channels_last)) return "channels-last";
  // A matrix product's other plain layout.
  const Value& input = graph.values[ids.front()];
  return input.type.rank() > 1 && input.layout == last_axes_swapped(input.type.shape) ? "transposed" : "other";
}

/// How often an operand of each pattern was fused, by primitive and then by layout.
struct Fusions {
  using Counts = std::array<Index, broadcast_patterns>;
  std::map<std::string, std::map<std::string, Counts>> counts;

  /// `graph` is the one that the steps ran.
  void add(const Graph& graph, const Step& step, const OpTable& ops) {
    if (step.helper || step.nodes.size() < 2) return;
    const Node& head = graph.nodes[step.nodes.front()];
    for (const Index index : std::span(step.nodes).subspan(1)) {
      const Node& node = graph.nodes[index];
      if (!head.has_operand(0) || node.is_leaf() || !ops.at(node.op).traits.elementwise) continue;
      for (const ValueId id : node.operands) {
        if (id == omitted || contains(step.nodes, graph.producer(id))) continue;
        const char* layout = shared_layout_name({head.operands[0], graph.nodes[step.nodes.back()].result()}, graph);
        Counts& row = counts[step.primitive.empty() ? head.op : step.primitive][layout];
        const std::size_t pattern = broadcast_pattern(graph.shape(id), graph.shape(node.result()));
        ++row[pattern];
        // An operand that is not broadcast at all counts as that too, whatever axes of size 1 the result has.
        if (pattern + 1 < row.size() && graph.shape(id) == graph.shape(node.result())) ++row.back();
      }
    }
  }

  Fusions& operator+=(const Fusions& other) {
    for (const auto& [primitive, layouts] : other.counts) {
      for (const auto& [layout, theirs] : layouts) {
        Counts& ours = counts[primitive][layout];
        std::ranges::transform(ours, theirs, ours.begin(), std::plus());
      }
    }
    return *this;
  }
  bool operator==(const Fusions&) const = default;
};

}  // namespace ulphound
