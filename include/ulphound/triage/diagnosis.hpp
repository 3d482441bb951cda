// Diagnoses a wrong value: it names the clause of a contract that would admit it, if the evidence points to one alone.
//
// That a looser contract admits a value is weak evidence, since a narrow accumulator admits nearly any small error. So
// each hypothesis also tests for a pattern that its cause leaves in the values, and must hold on fresh data as well.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/oracle/judge.hpp"
#include "ulphound/run/checker.hpp"
#include "ulphound/run/result.hpp"
#include "ulphound/triage/tracker.hpp"

namespace ulphound {
namespace detail {

inline bool admits_all(const Bound& bound, const Tensor& actual) {
  if (bound.size() != actual.count()) return false;
  for (Index i = 0; i < bound.size(); ++i) {
    if (!bound.admits(actual, i)) return false;
  }
  return true;
}

/// The bound on the wrong output. Each earlier output that is inside its own bound is taken at the backend's values.
inline Bound bound_on_wrong_output(const JudgedRun& judged_run, const std::vector<Contract>& contracts,
                                   const OpTable& ops) {
  const Graph& graph = judged_run.graph;
  const auto contract_of = [&](Index node) -> const Contract& { return contracts[node]; };
  std::optional<Bound> bound;
  interpret(graph, ops, judged_run.leaves, contract_of, [&](ValueId id, const Bound& stored) -> const Tensor* {
    if (id == judged_run.judgement.output) bound = stored;
    if (bound || !graph.is_output(id)) return nullptr;
    const Tensor& actual = judged_run.output(id);
    return admits_all(stored, actual) ? &actual : nullptr;
  });
  return bound.value();
}

/// A wrong output, with its bounds under the backend's own contract and under a hypothesis.
struct WrongOutput {
  const JudgedRun& judged_run;
  const OpTable& ops;
  const Tensor& actual;
  const Bound& declared;
  const Bound& assumed;
  std::optional<DType> seen_accumulator;  ///< From `accumulator_of_attention`.

  /// Whether `test` holds for the place of each wrong element.
  template <class Test>
  bool each_wrong(const Test& test) const {
    return std::ranges::all_of(first_integers(actual.count()),
                               [&](Index i) { return declared.admits(actual, i) || test(i); });
  }

  /// Whether a node that went into the output, or a part of such a node, adds up several terms.
  bool has_a_sum() const {
    const Graph graph = lowered(judged_run.graph, ops).graph;
    const std::vector<bool> involved = unverified_nodes(graph, judged_run.judgement.output);
    return std::ranges::any_of(first_integers(std::ssize(graph.nodes)), [&](Index i) {
      return involved[i] && !graph.nodes[i].is_leaf() && infer_node(graph, graph.nodes[i], ops).terms > 1;
    });
  }
};

/// Whether the bound under the hypothesis is exact or tight at each wrong element.
inline bool is_pinned_down(const WrongOutput& symptom) {
  const Accuracy accuracy(symptom.assumed, symptom.actual.type.dtype);
  return symptom.each_wrong([&](Index i) { return accuracy.is_exact(i) || accuracy.is_tight(i); });
}

inline bool is_flushed(const WrongOutput& symptom) {
  return symptom.each_wrong([&](Index i) { return symptom.actual.real(i) == 0; }) || is_pinned_down(symptom);
}

inline bool is_saturated_pair(const WrongOutput& symptom) {
  return symptom.each_wrong(
      [&](Index i) { return symptom.actual.real(i) == 32767 || symptom.actual.real(i) == -32768; });
}

inline bool is_truncated(const WrongOutput& symptom) {
  return is_pinned_down(symptom) && symptom.each_wrong([&](Index i) {
    return std::fabs(symptom.actual.real(i)) < std::fabs(symptom.declared.interval(i).middle());
  });
}

inline bool is_truncated_sum(const WrongOutput& symptom) { return symptom.has_a_sum() && is_truncated(symptom); }

/// The node of the wrong output, if that is an attention. Its second and third operands are the keys and the values.
inline const Node* wrong_attention(const JudgedRun& judged_run, const OpTable& ops) {
  const Node& node = judged_run.graph.nodes[judged_run.graph.producer(judged_run.judgement.output)];
  return node.has_operand(2) && ops.at(node.op).traits.growth == Growth::normalises ? &node : nullptr;
}

/// With keys of 0, an attention gives the sum of its values over their count. If that sum is a number of the values'
/// own dtype on data after data, the kernel sums in that dtype.
inline std::optional<DType> accumulator_of_attention(const Result& fault, const Checker& checker, Case which) {
  const Node* wrong = wrong_attention(*fault.judged_run, checker.ops());
  Graph& graph = which.graph = fault.judged_run->graph;
  if (wrong == nullptr || !graph.is_leaf(wrong->operands[1]) || !graph.is_leaf(wrong->operands[2])) return std::nullopt;
  const Type& values = graph.type(wrong->operands[2]);
  Ints counts = values.shape;
  for (const auto& [name, attribute] : wrong->attributes) {
    if (const auto* lengths = std::get_if<Ints>(&attribute))
      counts.insert(counts.end(), lengths->begin(), lengths->end());
  }
  std::erase_if(counts, [&](Index count) { return count < 8 || !is_half(values.dtype); });
  for (std::uint64_t seed = 0; seed < 8 && !counts.empty(); ++seed) {
    graph.nodes[graph.producer(wrong->operands[1])].data = one_number(graph.type(wrong->operands[1]).dtype, 0);
    graph.nodes[graph.producer(wrong->operands[2])].data = Fill{Fill::Kind::positive, seed};
    const Job job = checker.plain_job(on_kernel(which, fault.pinned_kernel), fault.placement);
    const Reply reply = checker.executor().run(job, work_of(graph, checker.ops()), checker.time_limit());
    const std::size_t slot = graph.output_slot(wrong->result());
    if (slot >= reply.outputs.size() || reply.outputs[slot].count() == 0 || is_half(reply.outputs[slot].type.dtype))
      return std::nullopt;
    std::erase_if(counts, [&](Index count) {
      const double sum = reply.outputs[slot].real(reply.outputs[slot].count() - 1) * static_cast<double>(count);
      return !(std::fabs(format_of(values.dtype).round(sum) - sum) < 0x1p-21 * sum);
    });
  }
  return counts.empty() ? std::nullopt : std::optional(values.dtype);
}

/// Every result is a number of the accumulator's format. An attention divides its sum afterwards. So there the format
/// must have been seen, or be that of the values while the sum is too short for it to excuse a lost term.
template <DType accumulator>
bool is_summed_in(const WrongOutput& symptom) {
  const Graph& graph = symptom.judged_run.graph;
  if (const Node* node = wrong_attention(symptom.judged_run, symptom.ops)) {
    const auto terms = static_cast<double>(infer_node(graph, *node, symptom.ops).terms);
    return symptom.seen_accumulator == accumulator ||
           (graph.type(node->operands[2]).dtype == accumulator && terms * format_of(accumulator).epsilon() < 0.25);
  }
  const Tensor& actual = symptom.actual;
  const auto fits = [&](Index i) { return format_of(accumulator).round(actual.real(i)) == actual.real(i); };
  return symptom.has_a_sum() && is_pinned_down(symptom) && std::ranges::all_of(first_integers(actual.count()), fits);
}

/// With the factors of each product changed by `narrow`, the output is right under the backend's own contract.
template <class Narrow>
bool is_right_with_factors(const WrongOutput& symptom, const Narrow& narrow) {
  JudgedRun changed = symptom.judged_run;
  const Graph& graph = changed.graph;
  const std::vector<const Tensor*> leaves = leaves_by_value(graph, changed.leaves);
  for (const Node& node : graph.nodes) {
    if (node.is_leaf() || !symptom.ops.at(node.op).traits.is_product()) continue;
    for (std::size_t slot = 0; slot < 2; ++slot) {
      const Tensor* leaf = node.has_operand(slot) ? leaves[node.operands[slot]] : nullptr;
      if (leaf != nullptr) narrow(changed.leaves[leaf - changed.leaves.data()] = decoded(*leaf), slot);
    }
  }
  return admits_all(bound_on_wrong_output(changed, changed.contracts, symptom.ops), symptom.actual);
}

template <int precision>
bool has_factors_of(const WrongOutput& symptom) {
  FloatFormat format = format_of(f32);
  format.precision = precision;
  return std::ranges::any_of(std::array{Rounding::nearest_even, Rounding::toward_zero}, [&](Rounding rounding) {
    return is_right_with_factors(symptom, [&](Tensor& factor, std::size_t /*slot*/) {
      for (Index i = 0; is_float(factor.type.dtype) && i < factor.count(); ++i)
        factor.set_real(i, format.round(factor.real(i), rounding));
    });
  });
}

inline bool has_halved_weights(const WrongOutput& symptom) {
  return is_right_with_factors(symptom, [](Tensor& factor, std::size_t slot) {
    for (Index i = 0; slot == 1 && i < factor.count(); ++i) factor.set_real(i, 2 * std::rint(factor.real(i) / 2));
  });
}

template <Index block, DType scale>
void quantise_activations(Contract& contract) {
  contract.activation_block = block;
  contract.activation_scale = scale;
}

/// Some leaf's rows are whole blocks, without which one size of block cannot be told from another.
template <Index block>
bool has_rows_of(const WrongOutput& symptom) {
  return std::ranges::any_of(symptom.judged_run.leaves, [](const Tensor& leaf) {
    return is_packed(leaf.type.dtype) && leaf.type.rank() > 0 && leaf.type.shape.back() % block == 0;
  });
}

struct Hypothesis {
  std::string_view cause;
  std::string_view clause;
  void (*assume)(Contract&);
  bool (*matches_pattern)(const WrongOutput&) = is_pinned_down;
  /// The hypothesis predicts the wrong values themselves, so it wins over one whose bounds only admit them.
  bool predicts_values = false;

  std::string text() const {
    return fmt::format("consistent with {}, which the contract admits with {}", cause, clause);
  }
};

inline constexpr auto hypotheses = std::to_array<Hypothesis>({
    {"flushed subnormals", "flushes_subnormals = true", [](Contract& c) { c.flushes_subnormals = true; }, is_flushed,
     true},
    {"floats that saturate on overflow", "float_overflow = saturate",
     [](Contract& c) { c.float_overflow = Overflow::saturate; }},
    {"floats that overflow to infinity", "float_overflow = natural",
     [](Contract& c) { c.float_overflow = Overflow::natural; }},
    {"integers that saturate", "integer_overflow = saturate",
     [](Contract& c) { c.integer_overflow = Overflow::saturate; }},
    {"integers that wrap", "integer_overflow = natural", [](Contract& c) { c.integer_overflow = Overflow::natural; }},
    {"truncation on store", "faithful_stores = true", [](Contract& c) { c.faithful_stores = true; }, is_truncated,
     true},
    {"an accumulator that truncates", "accumulator_truncates = true",
     [](Contract& c) { c.accumulator_truncates = true; }, is_truncated_sum},
    {"integers that pass through a float", "integers_through_float = true",
     [](Contract& c) { c.integers_through_float = true; }},
    {"pairs of 8-bit products that saturate to 16 bits", "int8_pairs_saturate = true",
     [](Contract& c) { c.int8_pairs_saturate = true; }, is_saturated_pair, true},
    {"8-bit weights rounded to even numbers", "int8_weights_halved = true",
     [](Contract& c) { c.int8_weights_halved = true; }, has_halved_weights, true},
    {"a one-pass variance", "one_pass_variance = true", [](Contract& c) { c.one_pass_variance = true; },
     [](const WrongOutput&) { return true; }},
    {"TF32 operands", "operand_precision = 11", [](Contract& c) { c.operand_precision = 11; }, has_factors_of<11>,
     true},
    {"bf16 operands", "operand_precision = 8", [](Contract& c) { c.operand_precision = 8; }, has_factors_of<8>, true},
    {"activations quantised as Q8_0", "activation_block = 32, activation_scale = f16", quantise_activations<32, f16>,
     has_rows_of<32>},
    {"activations quantised in blocks of 32", "activation_block = 32", quantise_activations<32, f32>, has_rows_of<32>},
    {"activations quantised as Q8_K", "activation_block = 256", quantise_activations<256, f32>, has_rows_of<256>},
    {"an f16 accumulator", "accumulator = f16", [](Contract& c) { c.accumulator = f16; }, is_summed_in<f16>},
    {"a bf16 accumulator", "accumulator = bf16", [](Contract& c) { c.accumulator = bf16; }, is_summed_in<bf16>},
});

inline bool explains(const Hypothesis& hypothesis, const JudgedRun& judged_run, const Bound& declared,
                     const OpTable& ops, std::optional<DType> seen_accumulator) {
  std::vector<Contract> contracts = judged_run.contracts;
  std::ranges::for_each(contracts, hypothesis.assume);
  if (contracts == judged_run.contracts) return false;
  const Tensor& actual = judged_run.output(judged_run.judgement.output);
  const Bound assumed = bound_on_wrong_output(judged_run, contracts, ops);
  return admits_all(assumed, actual) &&
         hypothesis.matches_pattern({judged_run, ops, actual, declared, assumed, seen_accumulator});
}

/// Whether the clause of a hypothesis would admit this wrong result.
inline bool is_covered_by(const std::string& clause, const Result& fault, const OpTable& ops) {
  const auto* hypothesis = std::ranges::find(hypotheses, clause, &Hypothesis::clause);
  if (hypothesis == hypotheses.end() || !fault.judged_run) return false;
  const JudgedRun& run = *fault.judged_run;
  std::vector<Contract> contracts = run.contracts;
  std::ranges::for_each(contracts, hypothesis->assume);
  return admits_all(bound_on_wrong_output(run, contracts, ops), run.output(run.judgement.output));
}

/// The case with other data in its floats. A leaf that is all positive, as a variance is, stays so.
inline Case with_fresh_floats(Case which, std::uint64_t seed) {
  for (Node& node : which.graph.nodes) {
    const Value& value = which.graph.values[node.result()];
    if (!node.is_leaf() || !is_float(value.type.dtype)) continue;
    bool is_positive = true;
    leaf_tensor(value, node.data).for_each_real([&](Index /*i*/, double x) { is_positive = is_positive && x > 0; });
    node.data = Fill{is_positive ? Fill::Kind::positive : Fill::Kind::normal,
                     mix(seed, static_cast<std::uint64_t>(node.result()))};
  }
  return which;
}

/// A shrunk case has too few values to tell causes apart, so it runs again on other data.
inline std::optional<Hypothesis> hypothesis_for(const Case& which, const Result& fault, const Checker& checker) {
  constexpr Index enough_wrong_elements = 32;
  constexpr std::uint64_t most_runs = 12;
  if (!fault.judged_run) return std::nullopt;
  std::vector<Hypothesis> left(hypotheses.begin(), hypotheses.end());
  const std::optional<DType> accumulator = accumulator_of_attention(fault, checker, which);
  Index wrong_elements = 0;
  const auto weigh = [&](const Result& result) {
    if (!result.judged_run) return;
    const JudgedRun& judged_run = *result.judged_run;
    const Bound declared = bound_on_wrong_output(judged_run, judged_run.contracts, checker.ops());
    std::erase_if(left,
                  [&](const auto& each) { return !explains(each, judged_run, declared, checker.ops(), accumulator); });
    wrong_elements += result.wrong_elements;
  };
  weigh(fault);
  for (std::uint64_t seed = 0; seed < most_runs && !left.empty() && wrong_elements < enough_wrong_elements; ++seed)
    weigh(checker.check_one(on_kernel(with_fresh_floats(which, seed), fault.pinned_kernel), fault.placement));

  // One or two values may match a prediction by chance.
  if (wrong_elements >= 4 && std::ranges::any_of(left, &Hypothesis::predicts_values))
    std::erase_if(left, [](const Hypothesis& each) { return !each.predicts_values; });
  if (left.size() != 1) return std::nullopt;
  return left[0];
}

}  // namespace detail

/// "consistent with TF32 operands, which the contract admits with operand_precision = 11", or nothing. `fault` is the
/// result of `which`.
inline std::string diagnose(const Case& which, const Result& fault, const Checker& checker) {
  const std::optional<detail::Hypothesis> found = detail::hypothesis_for(which, fault, checker);
  return found ? found->text() : "";
}

}  // namespace ulphound
