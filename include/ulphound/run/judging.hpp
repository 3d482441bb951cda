// From a backend's reply to a result: judges the outputs, and works out which kernels may be to blame.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "ulphound/graph/infer.hpp"
#include "ulphound/run/result.hpp"

namespace ulphound::detail {

/// Marks the nodes that may have caused a wrong value: its producer and that node's ancestors, back to any earlier
/// outputs, which were judged right.
inline std::vector<bool> unverified_nodes(const Graph& graph, ValueId wrong) {
  std::vector<bool> involved(graph.nodes.size());
  const Uses uses(graph);
  involved[uses.producer(wrong)] = true;
  for (Index index = std::ssize(graph.nodes); index-- > 0;) {
    if (!involved[index]) continue;
    for (const ValueId id : graph.nodes[index].operands) {
      if (id != omitted && !uses.is_output(id)) involved[uses.producer(id)] = true;
    }
  }
  return involved;
}

/// The steps that may be at fault: the last one if the run stopped there, or else those that computed an unverified
/// node.
inline std::vector<Step> suspects_of(const Graph& graph, const Reply& reply, ValueId wrong) {
  const bool stopped = reply.died || (wrong == omitted && reply.verdict != Verdict::memory);
  if (stopped && !reply.steps.empty()) return {reply.steps.back()};
  const std::vector<bool> involved =
      wrong == omitted ? std::vector<bool>(graph.nodes.size(), true) : unverified_nodes(graph, wrong);
  std::vector<Step> suspects;
  std::ranges::copy_if(reply.steps, std::back_inserter(suspects), [&](const Step& step) {
    return !step.helper && std::ranges::any_of(step.nodes, [&](Index node) { return involved[node]; });
  });
  return suspects;
}

/// Each node's contract: that of the kernel which computed it, if the kernel has its own, or else the backend's.
inline ContractOf contracts_of(const Identity& identity, const std::vector<Step>& steps) {
  std::map<Index, const Contract*> special;
  for (const Step& step : steps) {
    if (step.contract.empty() || step.nodes.empty()) continue;
    const auto found = identity.kernel_contracts.find(step.contract);
    require(found != identity.kernel_contracts.end(), "{} names a contract, '{}', that it never declared",
            identity.name, step.contract);
    for (const Index node : step.nodes) special.try_emplace(node, &found->second);
  }
  return [&identity, special = std::move(special)](Index node) -> const Contract& {
    const auto found = special.find(node);
    return found == special.end() ? identity.contract : *found->second;
  };
}

inline Result result_of(const Job& job, const Reply& reply, const Judgement& judgement) {
  Result result{judgement};
  result.placement = job.placement;
  if (const auto pin = job.options.find(kernel_option); pin != job.options.end()) result.pinned_kernel = pin->second;
  result.buffer = reply.buffer;
  if (reply.verdict == Verdict::memory) result.harm = reply.harm;
  result.elements = judgement.output == omitted ? 0 : job.graph.type(judgement.output).count();
  result.steps = reply.steps;
  result.evidence = reply.evidence;
  result.evidence.attachments = reply.attachments;
  if (result.is_fault()) result.suspects = suspects_of(job.graph, reply, judgement.output);
  return result;
}

/// Whether the run trapped or threw in a step that divides an integer by zero, for which no result is defined.
inline bool stopped_at_zero_divisor(const Graph& graph, const Reply& reply, const OpTable& ops) {
  if (reply.verdict != Verdict::error && reply.evidence.signal != "SIGFPE") return false;
  const bool names_nodes = !reply.steps.empty() && !reply.steps.back().nodes.empty();
  Ints divisors;
  for (const Index index : names_nodes ? reply.steps.back().nodes : first_integers(std::ssize(graph.nodes))) {
    const Node& node = graph.nodes[index];
    if (node.operands.size() != 2 || ops.at(node.op).traits.growth != Growth::divides) continue;
    const auto is_real = [&](ValueId id) { return id == omitted || is_float(graph.type(id).dtype); };
    if (std::ranges::none_of(node.operands, is_real) && !graph.makes_nothing(node))
      divisors.push_back(node.operands[1]);
  }
  if (divisors.empty()) return false;
  bool has_zero = false;
  for (const Tensor& divisor : take(reference_values(graph, ops), divisors))
    divisor.for_each_real([&](Index /*i*/, double x) { has_zero |= x == 0; });
  return has_zero;
}

/// Turns a mismatch into `missing_gradient` if the wrong value depends on a gradient that the framework never gave.
inline void blame_missing_gradient(const Graph& graph, const Reply& reply, Result& result) {
  if (result.verdict != Verdict::mismatch || result.output == omitted) return;
  const std::vector<bool> involved = unverified_nodes(graph, result.output);
  const auto lost = std::ranges::find_if(reply.no_gradient, [&](ValueId id) {
    return id >= 0 && id < std::ssize(graph.values) && involved[graph.producer(id)];
  });
  if (lost == reply.no_gradient.end()) return;
  result.verdict = Verdict::missing_gradient;
  result.message = fmt::format("no gradient came for {}, so {}", graph.values[*lost].name, result.message);
}

/// Judges the outputs, if any came back, against the reference. `last` caches the caller's latest judged run: a
/// library's kernels often agree to the bit, and comparing two runs costs far less than judging the second.
inline Result judged(const Job& job, const Reply& reply, const Identity& identity, const OpTable& ops,
                     std::shared_ptr<const JudgedRun>& last) {
  if (stopped_at_zero_divisor(job.graph, reply, ops))
    return result_of(job, reply, {Verdict::unsupported, "an integer is divided by zero, and " + reply.message});
  if (reply.verdict != Verdict::pass) return result_of(job, reply, {reply.verdict, reply.message});
  const ContractOf contract_of = contracts_of(identity, reply.steps);
  std::vector<Contract> contracts = map_each(first_integers(std::ssize(job.graph.nodes)), contract_of);
  // The graph says how its data are made, so the leaves need no comparing.
  if (!last || last->outputs != reply.outputs || last->graph != job.graph || last->contracts != contracts) {
    const Judgement judgement = judge(job.graph, ops, job.leaves, reply.outputs, contract_of);
    const std::vector<Tensor> none;
    last = std::make_shared<const JudgedRun>(JudgedRun{job.graph, judgement.wrong_elements > 0 ? job.leaves : none,
                                                       reply.outputs, std::move(contracts), judgement});
  }
  Result result = result_of(job, reply, last->judgement);
  for (const Tensor& leaf : job.leaves) result.values.add(leaf);
  if (result.wrong_elements > 0) result.judged_run = last;
  blame_missing_gradient(job.graph, reply, result);
  return result;
}

}  // namespace ulphound::detail
