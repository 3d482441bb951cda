// The reference interpreter: it carries bounds through a graph, one node at a time.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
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
/// which must lie inside the bound and outlive the call to `interpret`, or null for them to go on from the bound.
using Inspector = std::function<const Tensor*(ValueId, const Bound& stored)>;

namespace detail {

/// For a graph with no composite op.
inline void interpret_lowered(const Graph& graph, const OpTable& ops, const std::vector<Tensor>& leaves,
                              const ContractOf& contract_of, const Inspector& inspect) {
  const Uses uses(graph);
  std::vector<Bound> seen(graph.values.size());
  const auto release_operands = [&](Index index) {
    for (const ValueId id : graph.nodes[index].operands) {
      if (id != omitted && uses.last_reader(id) == index) seen[id] = {};
    }
  };
  auto leaf = leaves.begin();
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (node.is_leaf()) {
      seen[node.result()] = exact_bound(*leaf++);
      seen[node.result()].is_given = true;
      if (uses.is_output(node.result())) inspect(node.result(), seen[node.result()]);
      continue;
    }
    if (graph.makes_nothing(node)) {
      for (const ValueId id : node.results) inspect(id, seen[id] = exact_bound(Tensor(graph.type(id))));
      release_operands(index);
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
      if (uses.count(id) == 0) continue;
      if (op.traits.converts && !(in.contract().skips_casts && is_float(in.dtype(0)))) {
        seen[id] = actual == nullptr ? std::move(stored) : exact_bound(*actual);
      } else {
        seen[id] = actual == nullptr ? store.hidden(std::move(computed[i]), std::move(stored))
                                     : store.anchored(computed[i], *actual);
      }
    }
    release_operands(index);
  }
}

/// A composite op is bounded by way of its expansion, under the contract of its node.
inline void interpret_expanded(const Graph& graph, const OpTable& ops, const std::vector<Tensor>& leaves,
                               const ContractOf& contract_of, const Inspector& inspect) {
  if (!has_composites(graph, ops)) return interpret_lowered(graph, ops, leaves, contract_of, inspect);
  const Lowered plain = lowered(graph, ops);
  const Index known = std::ssize(graph.values);
  // An output that was assigned to is read back in its last state, which is another value of the expansion.
  std::multimap<ValueId, ValueId> read_back_as;
  std::set<ValueId> overwritten;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    if (graph.outputs[i] == plain.graph.outputs[i]) continue;
    read_back_as.emplace(plain.graph.outputs[i], graph.outputs[i]);
    overwritten.insert(graph.outputs[i]);
  }
  std::vector<Tensor> all_leaves;
  auto given = leaves.begin();
  for (const Node& node : plain.graph.nodes) {
    if (!node.is_leaf()) continue;
    all_leaves.push_back(node.result() < known ? *given++ : leaf_tensor(plain.graph.values[node.result()], node.data));
  }
  interpret_lowered(
      plain.graph, ops, all_leaves, [&](Index node) -> const Contract& { return contract_of(plain.origins[node]); },
      [&](ValueId id, const Bound& stored) -> const Tensor* {
        if (overwritten.contains(id)) return nullptr;
        for (auto [each, end] = read_back_as.equal_range(id); each != end; ++each) inspect(each->second, stored);
        return id < known ? inspect(id, stored) : nullptr;
      });
}

/// The contract without the clauses that only give up precision.
inline Contract at_full_precision(Contract contract) {
  contract.accumulator = promote(contract.accumulator, f32);
  contract.operand_precision = 0;
  return contract;
}

inline bool is_unbounded(Interval x) { return !x.is_finite() && !x.is_point(); }

}  // namespace detail

/// Shows `inspect` the bound on each value, in the order of the nodes.
///
/// A narrow accumulator can make a bound so wide that it holds infinity and NaN. But it excuses only lost digits: an
/// element of an output must be finite if its node, at full precision, could make nothing else of the same operands.
inline void interpret(const Graph& graph, const OpTable& ops, const std::vector<Tensor>& leaves,
                      const ContractOf& contract_of, const Inspector& inspect) {
  const Uses uses(graph);
  std::vector<const Tensor*> anchors(graph.values.size());
  const auto kept_finite = [&](ValueId id, Reals bounds) {
    const Index maker = uses.producer(id);
    const Contract precise = detail::at_full_precision(contract_of(maker));
    if (precise == contract_of(maker)) return bounds;
    const double max = format_of(graph.type(id).dtype).max;
    detail::interpret_expanded(
        graph, ops, leaves, [&](Index node) -> const Contract& { return node == maker ? precise : contract_of(node); },
        [&](ValueId each, const Bound& sharper) {
          for (std::size_t i = 0; each == id && i < bounds.size(); ++i) {
            if (detail::is_unbounded(bounds[i]) && sharper.reals()[i].is_finite())
              bounds[i] = {std::max(bounds[i].lo, -max), std::min(bounds[i].hi, max)};
          }
          return anchors[each];
        });
    return bounds;
  };
  detail::interpret_expanded(graph, ops, leaves, contract_of, [&](ValueId id, const Bound& stored) {
    const bool is_open = !stored.is_whole() && std::ranges::any_of(stored.reals(), detail::is_unbounded);
    return anchors[id] =
               is_open && uses.is_output(id) ? inspect(id, kept_finite(id, stored.reals())) : inspect(id, stored);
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
