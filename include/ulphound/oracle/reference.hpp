// The reference interpreter: it carries bounds through a graph, one node at a time.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "ulphound/graph/lower.hpp"
#include "ulphound/numeric/evaluation.hpp"
#include "ulphound/numeric/store.hpp"
#include "ulphound/oracle/passage.hpp"

namespace ulphound {

/// The contract under which a node ran, by the node's index.
using ContractOf = std::function<const Contract&(Index node)>;

/// Shown what each value that is no leaf may hold. It returns the backend's own tensor for later nodes to go on from,
/// which must lie inside the bound, or null for them to go on from the bound.
using Inspector = std::function<const Tensor*(ValueId, const Bound& stored)>;

namespace detail {

/// For a graph with no composite op.
inline void interpret_lowered(const Graph& graph, const OpTable& ops, const std::vector<Tensor>& leaves,
                              const ContractOf& contract_of, const Inspector& inspect) {
  Ints readers = graph.reader_counts();
  std::vector<Bound> seen(graph.values.size());
  const auto release_operands = [&](const Node& node) {
    for (const ValueId id : node.operands) {
      if (id != omitted && --readers[id] == 0) seen[id] = {};
    }
  };
  auto leaf = leaves.begin();
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (node.is_leaf()) {
      seen[node.result()] = exact_bound(*leaf++);
      if (graph.is_output(node.result())) inspect(node.result(), seen[node.result()]);
      continue;
    }
    if (graph.makes_nothing(node)) {
      for (const ValueId id : node.results) inspect(id, seen[id] = exact_bound(Tensor(graph.type(id))));
      release_operands(node);
      continue;
    }
    const Op& op = ops.at(node.op);
    const auto operand = [&](ValueId id) {
      return id == omitted ? Evaluation::Operand{} : Evaluation::Operand{&graph.type(id), &seen[id]};
    };
    Passage passage(contract_of(index), op);
    const Evaluation in(passage.operands(map_each(node.operands, operand)), graph.type(node.result()),
                        contract_of(index), node.results.size());
    std::vector<Bound> computed = op.reference(node.attributes, in);
    for (std::size_t i = 0; i < node.results.size(); ++i) {
      const ValueId id = node.results[i];
      computed[i] = passage.result(passage.regrouped(std::move(computed[i]), in), graph.type(id).dtype);
      const Store store(in.arithmetic(), graph.type(id).dtype, op.traits.converts);
      Bound stored = store.stored(computed[i]);
      const Tensor* actual = inspect(id, stored);
      if (readers[id] == 0) continue;
      if (op.traits.converts && !(in.contract().skips_casts && is_float(in.dtype(0)))) {
        seen[id] = actual == nullptr ? std::move(stored) : exact_bound(*actual);
      } else {
        seen[id] = actual == nullptr ? store.hidden(std::move(computed[i]), std::move(stored))
                                     : store.anchored(computed[i], *actual);
      }
    }
    release_operands(node);
  }
}

}  // namespace detail

/// A composite op is bounded by way of its expansion, under the contract of its node.
inline void interpret(const Graph& graph, const OpTable& ops, const std::vector<Tensor>& leaves,
                      const ContractOf& contract_of, const Inspector& inspect) {
  if (!has_composites(graph, ops)) return detail::interpret_lowered(graph, ops, leaves, contract_of, inspect);
  const Lowered plain = lowered(graph, ops);
  const Index known = std::ssize(graph.values);
  std::vector<Tensor> all_leaves;
  auto given = leaves.begin();
  for (const Node& node : plain.graph.nodes) {
    if (!node.is_leaf()) continue;
    all_leaves.push_back(node.result() < known ? *given++ : leaf_tensor(plain.graph.values[node.result()], node.data));
  }
  detail::interpret_lowered(
      plain.graph, ops, all_leaves, [&](Index node) -> const Contract& { return contract_of(plain.origins[node]); },
      [&](ValueId id, const Bound& stored) -> const Tensor* {
        // An output that was assigned to is read back in its last state.
        for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
          if (graph.outputs[i] == plain.graph.outputs[i]) continue;
          if (id == graph.outputs[i]) return nullptr;
          if (id == plain.graph.outputs[i]) inspect(graph.outputs[i], stored);
        }
        return id < known ? inspect(id, stored) : nullptr;
      });
}

/// For each value, a tensor that a backend keeping the contract may give.
inline std::vector<Tensor> reference_values(const Graph& graph, const OpTable& ops, const Contract& contract = {}) {
  const std::vector<Tensor> leaves = leaf_tensors(graph);
  std::vector<Tensor> values = map_each(detail::leaves_by_value(graph, leaves),
                                        [](const Tensor* leaf) { return leaf == nullptr ? Tensor() : *leaf; });
  interpret(
      graph, ops, leaves, [&](Index) -> const Contract& { return contract; },
      [&](ValueId id, const Bound& stored) { return &(values[id] = representative(stored, graph.type(id))); });
  return values;
}

}  // namespace ulphound
