// Runs a case on a backend and judges it: on one kernel, or on each that the library has for it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/graph/infer.hpp"
#include "ulphound/oracle/judge.hpp"
#include "ulphound/run/executor.hpp"

namespace ulphound {

struct Result {
  Verdict verdict = Verdict::pass;
  std::string message;
  std::string buffer;  ///< For `memory`: the one that was overrun.
  Index wrong_elements = 0;
  Index elements = 0;  ///< Of the output that is wrong.
  Tally tally;
  std::vector<Step> steps;
  std::vector<Step> suspects;  ///< The steps that may be at fault, in the order in which they ran.
  Evidence evidence;
  std::string pinned_kernel;
  Placement placement = Placement::end;

  bool is_fault() const { return ulphound::is_fault(verdict); }

  /// The kernels that the library offered beside those that it ran.
  std::set<std::string> alternatives() const {
    std::set<std::string> names;
    for (const Step& step : steps) names.insert(step.alternatives.begin(), step.alternatives.end());
    return names;
  }
};

namespace detail {

/// The nodes that went into a value since the outputs before it, which were right.
inline std::vector<bool> unverified_nodes(const Graph& graph, ValueId wrong) {
  std::vector<bool> involved(graph.nodes.size());
  involved[graph.producer(wrong)] = true;
  for (Index index = std::ssize(graph.nodes); index-- > 0;) {
    if (!involved[index]) continue;
    for (const ValueId id : graph.nodes[index].operands) {
      if (id != omitted && !graph.is_output(id)) involved[graph.producer(id)] = true;
    }
  }
  return involved;
}

inline std::vector<Step> suspects_of(const Graph& graph, const Outcome& outcome, ValueId wrong) {
  const bool stopped = outcome.died || (wrong == omitted && outcome.reply.verdict != Verdict::memory);
  if (stopped && !outcome.steps.empty()) return {outcome.steps.back()};
  const std::vector<bool> involved =
      wrong == omitted ? std::vector<bool>(graph.nodes.size(), true) : unverified_nodes(graph, wrong);
  std::vector<Step> suspects;
  std::ranges::copy_if(outcome.steps, std::back_inserter(suspects), [&](const Step& step) {
    return !step.helper && std::ranges::any_of(step.nodes, [&](Index node) { return involved[node]; });
  });
  return suspects;
}

}  // namespace detail

class Checker {
 public:
  /// `time_limit` is for a small case. A costly one gets more.
  Checker(Executor& executor, const OpTable& ops, Seconds time_limit = Seconds(2))
      : executor_(executor), ops_(ops), time_limit_(time_limit) {}

  Executor& executor() const { return executor_; }
  const OpTable& ops() const { return ops_; }
  const Identity& identity() const { return executor_.identity({}); }

  /// The options of a case that this backend lacks, and ignores.
  std::vector<std::string> ignored_options(const Case& which) const {
    std::vector<std::string> names;
    for (const auto& [name, value] : which.options) {
      if (name != kernel_option && identity().option(name) == nullptr) names.push_back(name);
    }
    return names;
  }

  /// One run: on the kernel that the case pins, or else the library's first choice.
  /// A `hasty` run waits less, and may take a slow kernel for a hang.
  Result check_one(const Case& which, Placement placement, bool hasty = false) const {
    return run(job_for(which, placement), hasty);
  }

  /// A run on each kernel, up to the first fault. Short of one, the result is that of the first choice, unless
  /// another kernel's bounds were too wide.
  Result check(const Case& which, Placement placement) const { return check(job_for(which, placement), {}); }

  /// The same, but a large graph, which has many kernels and runs all its nodes for each, gets only a sample.
  Result check_sample(const Case& which, Placement placement, std::uint64_t seed) const {
    return check(job_for(which, placement), seed);
  }

  /// `check`, with the guard pages at each end in turn.
  Result replay(const Case& which, bool has_history = false) const {
    Job job = job_for(which, Placement::end);
    job.has_history = has_history;
    Result at_end = check(job, {});
    if (at_end.is_fault() || at_end.verdict == Verdict::unsupported) return at_end;
    job.placement = Placement::front;
    Result at_front = check(std::move(job), {});
    return at_front.is_fault() ? at_front : at_end;
  }

  /// Replaces each worker that has given a wrong result, and so may have damaged itself.
  void start_afresh() const {
    for (const Options& options : std::exchange(tainted_, {})) executor_.forget(options);
  }

 private:
  Result check(Job job, std::optional<std::uint64_t> sample_seed) const {
    Result first = run(job, false);
    if (first.is_fault() || job.options.contains(kernel_option)) return first;
    const std::set<std::string> offered = first.alternatives();
    std::vector<std::string> kernels(offered.begin(), offered.end());
    if (sample_seed) {
      Random(*sample_seed).shuffle(kernels);
      kernels.resize(std::min<std::size_t>(kernels.size(), 1 + 16 / std::max<Index>(job.graph.op_count(), 1)));
    }
    for (const std::string& kernel : kernels) {
      job.options[kernel_option] = kernel;
      Result other = run(job, false);
      if (other.is_fault()) return other;
      if (first.verdict == Verdict::pass && other.verdict == Verdict::inconclusive) {
        first.verdict = other.verdict;
        first.message = fmt::format("on kernel {}, {}", kernel, other.message);
      }
    }
    return first;
  }

  Job job_for(const Case& which, Placement placement) const {
    Job job{which.graph, which.options, leaf_tensors(which.graph), placement};
    for (const std::string& name : ignored_options(which)) job.options.erase(name);
    return job;
  }

  Result run(const Job& job, bool hasty) const {
    Result result;
    result.placement = job.placement;
    if (const auto pin = job.options.find(kernel_option); pin != job.options.end()) result.pinned_kernel = pin->second;
    const Identity& identity = executor_.identity(job.options);
    if (!identity.unavailable.empty()) {
      result.verdict = Verdict::unsupported;
      result.message = identity.unavailable;
      return result;
    }
    // Even a library's reference kernels manage this many steps a second.
    constexpr double slowest_rate = 2e6;
    const Seconds limit = time_limit_ / (hasty ? 16 : 1) + Seconds(work_of(job.graph, ops_) / slowest_rate);
    Outcome outcome = executor_.execute(job, {limit, !hasty});

    require(!outcome.reply.bad_option, "{}: {}", identity.name, detail::printable(outcome.reply.message));

    Judgement judgement{outcome.reply.verdict, outcome.reply.message, omitted, 0, {}};
    if (judgement.verdict == Verdict::pass) {
      judgement = judge(job.graph, ops_, job.leaves, outcome.reply.outputs, contracts_of(identity, outcome.steps));
    }
    result.verdict = judgement.verdict;
    result.message = std::move(judgement.message);
    result.buffer = outcome.reply.buffer;
    result.wrong_elements = judgement.wrong_elements;
    result.elements = judgement.output == omitted ? 0 : job.graph.type(judgement.output).count();
    result.tally = judgement.tally;
    if (result.is_fault()) result.suspects = detail::suspects_of(job.graph, outcome, judgement.output);
    // A failed call can leave an error flag set, and a stray write can land anywhere.
    if (result.verdict == Verdict::mismatch) {
      tainted_.insert(job.options);
    } else if (result.is_fault()) {
      executor_.forget(job.options);
    }
    result.steps = std::move(outcome.steps);
    result.evidence = std::move(outcome.evidence);
    return result;
  }

  static ContractOf contracts_of(const Identity& identity, const std::vector<Step>& steps) {
    return [&](Index node) -> const Contract& {
      for (const Step& step : steps) {
        if (step.contract.empty() || !detail::contains(step.nodes, node)) continue;
        const auto found = identity.kernel_contracts.find(step.contract);
        require(found != identity.kernel_contracts.end(), "{} names a contract, '{}', that it never declared",
                identity.name, step.contract);
        return found->second;
      }
      return identity.contract;
    };
  }

  Executor& executor_;
  const OpTable& ops_;
  Seconds time_limit_;
  mutable std::set<Options> tainted_;
};

}  // namespace ulphound
