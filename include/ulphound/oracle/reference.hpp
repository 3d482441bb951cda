// The reference interpreter: it carries bounds through a graph, one node at a time.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "ulphound/graph/lower.hpp"
#include "ulphound/numeric/evaluation.hpp"
#include "ulphound/numeric/store.hpp"
#include "ulphound/oracle/leaf_view.hpp"
#include "ulphound/oracle/promotion.hpp"

namespace ulphound {

/// The contract under which a node ran, by the node's index.
using ContractOf = std::function<const Contract&(Index node)>;

/// A callback that gets the bound on a stored value. It may return the backend's own tensor, from which later nodes
/// then continue; that tensor must lie inside the bound and outlive the call to `interpret`. If it returns null, later
/// nodes continue from the bound.
using Inspector = std::function<const Tensor*(ValueId, const Bound& stored)>;

/// Which values an inspector is shown. Showing hidden values costs more.
enum class Showing : std::uint8_t { outputs, every_value };

namespace detail {

/// Carries bounds through a graph that has no composite op.
class Interpreter {
 public:
  Interpreter(const Graph& graph, const OpTable& ops, const ContractOf& contract_of, const Inspector& inspect,
              Showing showing)
      : graph_(graph),
        ops_(ops),
        contract_of_(contract_of),
        inspect_(inspect),
        showing_(showing),
        uses_(graph),
        seen_(graph.values.size()) {}

  void run(const std::vector<const Tensor*>& leaves) {
    auto leaf = leaves.begin();
    for (Index index = 0; index < std::ssize(graph_.nodes); ++index) {
      const Node& node = graph_.nodes[index];
      if (node.is_leaf()) {
        take_leaf(node, **leaf++);
      } else if (graph_.makes_nothing(node)) {
        for (const ValueId id : node.results) inspect_(id, seen_[id] = exact_bound(Tensor(graph_.type(id))));
      } else if (!take_view(node, contract_of_(index)) && !hand_on(node, contract_of_(index))) {
        evaluate(node, contract_of_(index));
      }
      for (const ValueId id : node.operands) {
        if (id != omitted && uses_.last_reader(id) == index) seen_[id] = {};
      }
    }
  }

 private:
  static constexpr Index least_viewed_elements = 512;

  bool is_shown(ValueId id) const { return showing_ == Showing::every_value || uses_.is_output(id); }

  void take_leaf(const Node& node, const Tensor& stored) {
    const ValueId id = node.result();
    const Tensor& tensor = is_block(stored.type.dtype) ? decoded_.emplace_back(decoded(stored)) : stored;
    if (tensor.count() >= least_viewed_elements) {
      views_[id] = {&tensor, graph_.shape(id), row_major_strides(graph_.shape(id)),
                    has_random_signs(graph_, node, uses_)};
    } else {
      seen_[id] = exact_bound(tensor);
      seen_[id].is_given = true;
    }
    if (uses_.is_output(id)) inspect_(id, bound_of(id));
  }

  bool take_view(const Node& node, const Contract& contract) {
    const ValueId id = node.result();
    const auto source = views_.find(node.operands[0]);
    if (source == views_.end() || is_shown(id) || !contract.passes_through.empty()) return false;
    std::optional<LeafView> view = source->second.through(node, ops_.at(node.op), graph_.type(id));
    if (!view) return false;
    view->has_random_signs = view->has_random_signs && uses_.count(id) == 1;
    views_[id] = *std::move(view);
    return true;
  }

  /// If a node only reshapes a hidden float, moves the operand's bound to the result, and returns true. That bound
  /// already allows for the rounding.
  bool hand_on(const Node& node, const Contract& contract) {
    const ValueId from = node.operands[0];
    const auto restride = ops_.at(node.op).restride;
    const Type& type = graph_.type(node.result());
    if (restride == nullptr || is_shown(node.result()) || !uses_.is_hidden(from) || uses_.count(from) > 1 ||
        views_.contains(from) || !is_float(type.dtype) || type.dtype != graph_.type(from).dtype ||
        !contract.passes_through.empty() || &contract != &contract_of_(uses_.producer(from)) ||
        ops_.at(graph_.nodes[uses_.producer(from)].op).traits.converts)
      return false;
    const Shape& shape = graph_.shape(from);
    if (restride(node.attributes, shape, row_major_strides(shape), type.shape) != row_major_strides(type.shape))
      return false;
    seen_[node.result()] = std::move(seen_[from]);
    return true;
  }

  const Bound& bound_of(ValueId id) {
    if (const auto view = views_.extract(id)) seen_[id] = view.mapped().whole();
    return seen_[id];
  }

  void evaluate(const Node& node, const Contract& contract) {
    const Op& op = ops_.at(node.op);
    const auto operand = [&](ValueId id) {
      return id == omitted ? Evaluation::Operand{} : Evaluation::Operand{&graph_.type(id), &bound_of(id)};
    };
    Promotion promotion(contract, op);
    if (op.traits.by_columns && contract.passes_through.empty()) {
      const Evaluation::Operand first = operand(node.operands[0]);
      if (const auto view = views_.find(node.operands[1]); view != views_.end() && view->second.shape.size() > 1) {
        const Type& second = graph_.type(node.operands[1]);
        const Type& result = graph_.type(node.result());
        return settle(node.result(), bound_by_columns(node, op, view->second, first, second.dtype, result, contract),
                      op, Evaluation({first, {&second, nullptr}}, result, contract));
      }
    }
    const Evaluation in(promotion.operands(map_each(node.operands, operand)), graph_.type(node.result()), contract,
                        node.results.size());
    std::vector<Bound> computed = op.reference(node.attributes, in);
    // A rounded number is still one after a zero point has been added to it, or after it has been clipped.
    const auto is_rounded = [&](ValueId id) { return id != omitted && seen_[id].is_rounded; };
    const bool keeps_rounding = op.traits.elementwise && std::ranges::any_of(node.operands, is_rounded);
    for (std::size_t i = 0; i < node.results.size(); ++i) {
      const ValueId id = node.results[i];
      computed[i] = promotion.unless_masked(std::move(computed[i]), in);
      computed[i].is_rounded = keeps_rounding;
      settle(id,
             promotion.result(promotion.regrouped(promotion.as_unsigned_codes(std::move(computed[i]), in), in),
                              graph_.type(id).dtype, in),
             op, in);
    }
  }

  /// Rounds a result to its dtype, shows it to the inspector, and keeps the bound that later nodes read.
  void settle(ValueId id, Bound computed, const Op& op, const Evaluation& in) {
    const Store store(in.arithmetic(), graph_.type(id).dtype, op.traits.converts);
    const bool rounds = op.traits.converts && !in.contract().skips_casts;
    Bound stored = is_shown(id) || rounds ? store.stored(computed) : Bound();
    const Tensor* actual = is_shown(id) ? inspect_(id, stored) : nullptr;
    if (uses_.count(id) == 0) return;
    if (rounds) {
      seen_[id] = actual == nullptr ? std::move(stored) : exact_bound(*actual);
    } else {
      seen_[id] = actual == nullptr ? store.hidden(std::move(computed)) : store.anchored(computed, *actual);
    }
    // An op such as reshape copies its operand's bound, but these flags hold only for the leaf itself.
    seen_[id].has_random_signs = seen_[id].is_given = false;
  }

  const Graph& graph_;
  const OpTable& ops_;
  const ContractOf& contract_of_;
  const Inspector& inspect_;
  Showing showing_;
  Uses uses_;
  std::vector<Bound> seen_;
  std::deque<Tensor> decoded_;
  std::map<ValueId, LeafView> views_;  ///< Large leaves and views of them, until their bounds are needed in `seen_`.
};

/// A composite op is bounded by way of its expansion, under the contract of its node.
inline void interpret_expanded(const Graph& graph, const OpTable& ops, const std::vector<const Tensor*>& leaves,
                               const ContractOf& contract_of, const Inspector& inspect, Showing showing) {
  if (!has_composites(graph, ops)) return Interpreter(graph, ops, contract_of, inspect, showing).run(leaves);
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
  std::deque<Tensor> constants;
  std::vector<const Tensor*> all_leaves;
  auto given = leaves.begin();
  for (const Node& node : plain.graph.nodes) {
    if (!node.is_leaf()) continue;
    all_leaves.push_back(node.result() < known
                             ? *given++
                             : &constants.emplace_back(leaf_tensor(plain.graph.values[node.result()], node.data)));
  }
  std::map<Index, Contract> loosened;
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (!node.is_leaf() && ops.at(node.op).loosen)
      loosened[index] = ops.at(node.op).loosen(node.attributes, contract_of(index), Operands(graph, node));
  }
  const ContractOf contract_of_part = [&](Index part) -> const Contract& {
    const auto found = loosened.find(plain.origins[part]);
    return found == loosened.end() ? contract_of(plain.origins[part]) : found->second;
  };
  const Inspector inspect_part = [&](ValueId id, const Bound& stored) -> const Tensor* {
    if (overwritten.contains(id)) return nullptr;
    for (auto [each, end] = read_back_as.equal_range(id); each != end; ++each) inspect(each->second, stored);
    return id < known ? inspect(id, stored) : nullptr;
  };
  Interpreter(plain.graph, ops, contract_of_part, inspect_part, showing).run(all_leaves);
}

/// The contract without the clauses that only give up precision.
inline Contract at_full_precision(Contract contract) {
  contract.accumulator = promote(contract.accumulator, f32);
  contract.operand_precision = 0;
  return contract;
}

inline std::vector<const Tensor*> addresses_of(const std::vector<Tensor>& tensors) {
  return map_each(tensors, [](const Tensor& tensor) { return &tensor; });
}

inline bool is_unbounded(Interval x) { return !x.is_finite() && !x.is_point(); }

}  // namespace detail

/// Shows `inspect` the bound on each value, in the order of the nodes.
///
/// A narrow accumulator can make a bound so wide that it holds infinity and NaN. But it excuses only lost digits: an
/// element of an output must be finite if its node, at full precision, could make nothing else of the same operands.
inline void interpret(const Graph& graph, const OpTable& ops, const std::vector<const Tensor*>& leaves,
                      const ContractOf& contract_of, const Inspector& inspect, Showing showing = Showing::outputs) {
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
        },
        showing);
    return bounds;
  };
  detail::interpret_expanded(
      graph, ops, leaves, contract_of,
      [&](ValueId id, const Bound& stored) {
        const bool is_open = !stored.is_integer() && std::ranges::any_of(stored.reals(), detail::is_unbounded);
        return anchors[id] =
                   is_open && uses.is_output(id) ? inspect(id, kept_finite(id, stored.reals())) : inspect(id, stored);
      },
      showing);
}

inline void interpret(const Graph& graph, const OpTable& ops, const std::vector<Tensor>& leaves,
                      const ContractOf& contract_of, const Inspector& inspect, Showing showing = Showing::outputs) {
  interpret(graph, ops, detail::addresses_of(leaves), contract_of, inspect, showing);
}

/// For each value, a tensor that a backend keeping the contract may give.
inline std::vector<Tensor> reference_values(const Graph& graph, const OpTable& ops, const Contract& contract = {}) {
  const std::vector<Tensor> leaves = leaf_tensors(graph);
  std::vector<Tensor> values = map_each(detail::leaves_by_value(graph, leaves),
                                        [](const Tensor* leaf) { return leaf == nullptr ? Tensor() : *leaf; });
  interpret(
      graph, ops, leaves, [&](Index) -> const Contract& { return contract; },
      [&](ValueId id, const Bound& stored) { return &(values[id] = representative(stored, graph.type(id))); },
      Showing::every_value);
  return values;
}

}  // namespace ulphound
