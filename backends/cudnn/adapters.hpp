// The table of ops, and how each becomes launches.
#pragma once

#include <map>
#include <string>

#include "pointwise.hpp"
#include "ulphound/backend/check.hpp"

namespace ulphound::cudnn {

enum class Fusing : std::uint8_t {
  never,
  as_head,   ///< It takes an epilogue.
  anywhere,  ///< It is pointwise, so it can be part of one too.
};

struct Adapter {
  /// The epilogue has the place of the node's first result, or of the last value that is fused with it.
  void (*plan)(Plan&, const Node&, const Epilogue&) = nullptr;
  Fusing role = Fusing::never;
  /// A hidden result takes the order of axes of an operand, unless it is a matrix.
  bool follows_operand = true;
  /// Whether the shape of the result is left to cuDNN to confirm.
  bool asks_for_shape = false;
  /// For an op of which most drawn cases would be refused: refuses what the types and attributes alone rule out.
  void (*screen)(const Graph&, const Node&) = nullptr;
  /// Throws InputError for an invalid node.
  void (*check)(const Graph&, const Node&) = nullptr;
};

using Adapters = std::map<std::string, Adapter, std::less<>>;

/// `check_node`, but for the extents of the result.
template <class OpType>
void check_operands(const Graph& graph, const Node& node) {
  Node without_results = node;
  without_results.results.clear();
  check_node<OpType>(graph, without_results);
  require(graph.type(node.result()).rank() == graph.type(node.operands[0]).rank(), "{} gives another rank", node.op);
}

template <class... OpTypes>
void adapt(Adapters& all, const Adapter& adapter) {
  (((all[std::string(OpTypes::name)] = adapter).check =
        adapter.asks_for_shape ? check_operands<OpTypes> : check_node<OpTypes>),
   ...);
}

void adapt_attention(Adapters& all);
void adapt_convolutions(Adapters& all);
void adapt_matmul(Adapters& all);
void adapt_norms(Adapters& all);
void adapt_pointwise(Adapters& all);
void adapt_pooling(Adapters& all);
void adapt_reductions(Adapters& all);

const Adapters& adapters();

/// Refuses a graph that some adapter's `screen` does. It asks the library nothing.
void screen_graph(const Graph& graph);

/// Plans every node. `before` is told of the nodes that are next, since the library can crash or compile on the way.
void plan_graph(Plan& plan, const std::function<void(const Ints& nodes)>& before);

/// What the library takes, as far as small problems show.
Support probe_support(Library& library, Products products);

/// Why a plain f32 convolution has no plan. Empty if it has one.
std::string failed_control(Library& library);

}  // namespace ulphound::cudnn
