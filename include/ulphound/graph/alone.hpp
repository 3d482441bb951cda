// One node of a graph as a graph of its own.
#pragma once

#include <map>
#include <utility>

#include "ulphound/graph/graph.hpp"

namespace ulphound {

/// The node's results are the outputs. Each operand that was no leaf becomes an input that holds `tensor_of(id)`.
template <class TensorOf>
Graph node_alone(const Graph& graph, Node node, const TensorOf& tensor_of) {
  Graph alone;
  std::map<ValueId, ValueId> leaves{{omitted, omitted}};
  for (ValueId& id : node.operands) {
    if (!leaves.contains(id)) {
      const Node& maker = graph.nodes[graph.producer(id)];
      leaves[id] = maker.is_leaf() ? alone.add_leaf(graph.values[id], maker.data, maker.op)
                                   : alone.add_leaf(graph.values[id], tensor_of(id));
    }
    id = leaves[id];
  }
  for (ValueId& id : node.results) id = alone.add_value(graph.values[id]);
  alone.outputs = node.results;
  alone.nodes.push_back(std::move(node));
  return alone;
}

}  // namespace ulphound
