// Lets a backend with no library behind it refuse invalid arguments, as a library would.
#pragma once

#include <vector>

#include "ulphound/backend/backend.hpp"
#include "ulphound/graph/operands.hpp"

namespace ulphound {

/// Throws InputError unless the op takes the node's operands and attributes, and gives the shapes of its results.
template <class OpType>
void check_node(const Graph& graph, const Node& node) {
  require(node.operands.size() >= OpType::arity.min && node.operands.size() <= OpType::arity.max,
          "{} cannot take {} operands", node.op, node.operands.size());
  Operands in(graph, node);
  const auto op = attributes_as<OpType>(node.attributes);
  const std::vector<Type> types{op.infer(in)};  // NOLINT(readability-static-accessed-through-instance)
  for (std::size_t i = 0; i < node.results.size(); ++i) {
    require(i < types.size() && types[i].shape == graph.shape(node.results[i]), "{} gives another shape", node.op);
  }
}

/// Ends the run as `unsupported`, with the cause, if a check such as `check_node<Conv>` finds the node invalid.
inline void refuse_if_invalid(void (*check)(const Graph&, const Node&), const Graph& graph, const Node& node) {
  try {
    check(graph, node);
  } catch (const InputError& error) {
    unsupported("{}: {}", node.op, error.what());
  }
}

}  // namespace ulphound
