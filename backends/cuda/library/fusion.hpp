// Decides which elementwise nodes share a kernel.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "ulphound/graph/graph.hpp"

namespace ulphound::cuda::library {

/// A value is *inlined* if it is hidden, has no layout, and only elementwise nodes read it. Each kernel that needs it
/// computes it again, in registers. Every other result is stored.
class Fusion {
 public:
  Fusion(const Graph& graph, const std::function<bool(const Node&)>& is_elementwise) : inlined_(graph.values.size()) {
    std::vector<bool> needed_in_memory(graph.values.size());
    for (const Node& node : graph.nodes) {
      for (const ValueId id : node.operands) {
        if (id != omitted && !is_elementwise(node)) needed_in_memory[id] = true;
      }
    }
    reads_.assign(graph.values.size(), 1);
    const Uses uses(graph);
    Ints depths(graph.values.size());
    for (const Node& node : graph.nodes) {
      if (node.is_leaf() || !is_elementwise(node)) continue;
      const ValueId id = node.result();
      const Index depth = 1 + std::ranges::max(take(depths, node.operands));
      inlined_[id] = !needed_in_memory[id] && !uses.is_output(id) && !graph.values[id].layout.is_explicit() &&
                     reads_of(node) <= most_reads && depth < most_depth;
      if (!inlined_[id]) continue;
      reads_[id] = reads_of(node);
      depths[id] = depth;
    }
  }

  /// Keeps a kernel's parameters, and the work that is done twice, within bounds.
  static constexpr Index most_reads = 16;
  /// Keeps a long chain of unary ops from becoming one expression that no compiler can take.
  static constexpr Index most_depth = 64;

  bool is_inlined(ValueId id) const { return inlined_[id]; }

  /// At most how many tensors a node reads, through the values that are inlined.
  Index reads_of(const Node& node) const {
    Index reads = 0;
    for (const ValueId id : node.operands) reads += reads_[id];
    return reads;
  }

 private:
  std::vector<bool> inlined_;
  std::vector<Index> reads_;
};

class Planner;

/// Launches one kernel that stores the results of these nodes, which all have one shape.
void plan_fused(const Planner& planner, const Fusion& fusion, const Ints& stored);

}  // namespace ulphound::cuda::library
