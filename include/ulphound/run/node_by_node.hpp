// Checks a whole model one node at a time.
//
// Each node runs alone, on the reference's values for its operands. So bounds stay tight at any depth, a node that
// the backend lacks stops nothing, and the first wrong node is a case of its own, ready to shrink.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/graph/alone.hpp"
#include "ulphound/run/checker.hpp"

namespace ulphound {

struct ModelResult {
  /// Of the first wrong node or, failing that, the first whose bounds were too wide. The tally is that of all nodes.
  Result result;
  Case node;  ///< That node alone. It is empty if there is none.
  Index nodes_run = 0;
  std::map<std::string, Index> left_to_reference;  ///< How many nodes of each op the backend refused.
};

namespace detail {

/// A library's slowest kernels take minutes over a real model, so only its first choice runs.
inline Result check_both_ends(const Case& which, const Checker& checker) {
  Result at_end = checker.check_one(which, Placement::end);
  if (at_end.is_fault() || at_end.verdict == Verdict::unsupported) return at_end;
  Result at_front = checker.check_one(which, Placement::front);
  return at_front.is_fault() ? at_front : at_end;
}

inline void add_node_result(const Case& alone, Result result, ModelResult& into) {
  Result& whole = into.result;
  if (result.verdict == Verdict::unsupported) {
    ++into.left_to_reference[alone.graph.nodes.back().op];
    if (into.nodes_run == 0) whole = std::move(result);
    return;
  }
  if (into.nodes_run++ == 0) whole = {};
  whole.tally += result.tally;
  if (result.is_fault() || (whole.verdict == Verdict::pass && result.verdict != Verdict::pass)) {
    result.tally = whole.tally;
    whole = std::move(result);
    into.node = alone;
  } else {
    whole.steps.insert(whole.steps.end(), result.steps.begin(), result.steps.end());
  }
}

}  // namespace detail

/// The verdict is `unsupported` only if the backend ran no node at all.
inline ModelResult check_node_by_node(const Case& model, const Checker& checker) {
  const Graph& graph = model.graph;
  ModelResult found;
  found.result.verdict = Verdict::unsupported;
  found.result.message = "the model has no op to run";
  std::vector<Index> readers(graph.values.size());
  for (ValueId id = 0; id < std::ssize(readers); ++id) readers[id] = graph.use_count(id);
  std::vector<Tensor> tensors(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (node.is_leaf()) continue;
    const Case alone{node_alone(graph, node, [&](ValueId id) -> const Tensor& { return tensors[id]; }), model.options};
    detail::add_node_result(alone, detail::check_both_ends(alone, checker), found);
    if (found.result.is_fault()) break;
    std::vector<Tensor> values = reference_values(alone.graph, checker.ops());
    for (std::size_t i = 0; i < node.results.size(); ++i) {
      tensors[node.results[i]] = std::move(values[alone.graph.outputs[i]]);
    }
    for (const ValueId id : node.operands) {
      if (id != omitted && --readers[id] == 0) tensors[id] = {};
    }
  }
  return found;
}

}  // namespace ulphound
