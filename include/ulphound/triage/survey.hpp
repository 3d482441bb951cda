// Finds which of a library's kernels share a fault, and from that, which code is to blame.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ulphound/triage/ablation.hpp"

namespace ulphound::detail {

/// A step with no name, if the worker died before it announced any.
inline Step culprit_step(const Result& fault) { return fault.suspects.empty() ? Step{} : fault.suspects.back(); }
inline std::string culprit_of(const Result& fault) { return culprit_step(fault).label(); }

class Survey {
 public:
  /// `fault` is the result of `shrunk`.
  Survey(const Case& shrunk, const Result& fault, const Checker& checker)
      : shrunk_(shrunk), fault_(fault), checker_(checker), wrong_{culprit_step(fault)} {}

  const std::vector<Step>& wrong() const { return wrong_; }
  const std::set<std::string>& right() const { return right_; }

  /// Runs each kernel that the library has for the case. Kernels that are wrong on one case are taken to share code.
  /// The one that the library likes least takes the most cases, and so is the likeliest to be met from every form of
  /// the fault. It becomes the chief suspect.
  void try_rivals() {
    const std::size_t before = wrong_.size();
    try_kernels(shrunk_, true);
    if (wrong_.size() > before) chief_ = wrong_.size() - 1;
  }

  /// Runs the kernels under each value of the per-process options, and returns the options under whose every value
  /// some kernel is wrong.
  const std::set<std::string>& try_processes() {
    if (indifferent_) return *indifferent_;
    indifferent_.emplace();
    for (const OptionSpec& option : checker_.identity().options) {
      if (!option.per_process) continue;
      const auto fails_under = [&](const std::string& value) {
        Case varied = shrunk_;
        varied.options[option.name] = value;
        return try_kernels(varied, false);
      };
      if (std::ranges::count_if(option.values, fails_under) == std::ssize(option.values))
        indifferent_->insert(option.name);
    }
    return *indifferent_;
  }

  /// Tries the other ops of the same kind. Where each op is a kernel of its own, such ops often share one loop. An op
  /// counts if it fails in the same way, and stops failing when the same features are removed. The plainest of them
  /// becomes the chief suspect.
  void try_siblings(const Ablation& ablation) {
    const OpTable& ops = checker_.ops();
    const std::vector<Node>& nodes = ablation.base.graph.nodes;
    const auto node = std::ranges::find(nodes.rbegin(), nodes.rend(), culprit_of(fault_), &Node::op);
    std::vector<Feature> cures = ablation.needed;
    std::erase_if(cures, [](const Feature& feature) { return feature.condition.kind == Condition::Kind::op; });
    if (node == nodes.rend() || node->is_leaf() || (cures.empty() && fault_.verdict == Verdict::mismatch)) return;
    for (const Op& op : ops) {
      if (op.traits.kind != ops.at(node->op).traits.kind || op.name == node->op) continue;
      const std::optional<Case> sibling = edited(ablation.base, replace_op(nodes.rend() - node - 1, op), ops);
      if (!sibling) continue;
      const Result result = checker_.check_one(*sibling, fault_.placement, true);
      const bool is_alike = severity_of(result).kind == Severity::Kind::stop
                                ? result.verdict == fault_.verdict
                                : severity_of(fault_).kind != Severity::Kind::stop;
      if (!result.is_fault() || !is_alike || culprit_of(result) != op.name) continue;
      const FaultTracker tracker(checker_, result);
      const auto cured_by = [&](const Feature& cure) {
        return reproduction_without(cure, *sibling, tracker) != Reproduction::seen;
      };
      if (!std::ranges::all_of(cures, cured_by)) continue;
      if (wrong_[chief_].label() == node->op && &op < &ops.at(node->op)) chief_ = wrong_.size();
      wrong_.push_back(culprit_step(result));
    }
  }

  /// For an output that is wrong only when a later node reads it: blames the kernels that read it, and so spoilt it.
  /// Returns whether those are others than made it.
  bool blame_readers(const Ablation& ablation) {
    const Graph& graph = ablation.base.graph;
    std::vector<Step> readers;
    for (const Feature& trigger : ablation.triggers) {
      const auto reads_it = [&](Index node) {
        return node < std::ssize(graph.nodes) && contains(graph.nodes[node].operands, trigger.value);
      };
      std::ranges::copy_if(fault_.steps, std::back_inserter(readers), [&](const Step& step) {
        return trigger.condition.kind == Condition::Kind::read_again && !step.helper &&
               std::ranges::any_of(step.nodes, reads_it);
      });
    }
    if (readers.empty() || std::ranges::count(readers, culprit_of(fault_), &Step::label) > 0) return false;
    wrong_ = std::move(readers);
    return true;
  }

  /// The code to blame. A kernel that wraps another is itself to blame if it is wrong around several others, or if the
  /// fault needs an operand that it may not hand on: an optional one, or a fused op's.
  std::string site(const Ablation& ablation) {
    const Step chief = wrong_[chief_];
    if (chief.sources.size() < 2) return chief.sources.empty() ? chief.label() : chief.sources.front();
    const auto is_extra = [](const Feature& need) {
      return need.condition.kind == Condition::Kind::optional_operand || need.condition.is_fusion();
    };
    if (std::ranges::any_of(ablation.needed, is_extra)) return chief.sources.front();
    try_processes();
    const auto wraps_another = [&](const Step& step) {
      return !step.sources.empty() && step.sources.front() == chief.sources.front() &&
             step.sources.back() != chief.sources.back();
    };
    return std::ranges::any_of(wrong_, wraps_another) ? chief.sources.front() : chief.sources.back();
  }

 private:
  /// Returns whether any kernel is wrong.
  bool try_kernels(const Case& which, bool notes_right) {
    const auto is_rival = [&](const Step& step) {
      return !fault_.suspects.empty() && !step.helper && step.primitive == fault_.suspects.back().primitive;
    };
    bool any_wrong = false;
    std::vector<std::string> kernels{""};
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      const Result result = checker_.check_one(on_kernel(which, kernels[i]), fault_.placement, true);
      for (const Step& step : result.steps) {
        if (!is_rival(step)) continue;
        if (i == 0) kernels.insert(kernels.end(), step.alternatives.begin(), step.alternatives.end());
        if (notes_right && result.verdict == Verdict::pass &&
            std::ranges::count(wrong_, step.label(), &Step::label) == 0)
          right_.insert(step.kernel);
      }
      if (result.is_fault() && (is_rival(culprit_step(result)) || fault_.suspects.empty()))
        wrong_.push_back(culprit_step(result));
      any_wrong = any_wrong || result.is_fault();
    }
    return any_wrong;
  }

  const Case& shrunk_;
  const Result& fault_;
  const Checker& checker_;
  std::vector<Step> wrong_;
  std::size_t chief_ = 0;  ///< An index into `wrong_`.
  std::set<std::string> right_;
  std::optional<std::set<std::string>> indifferent_;
};

}  // namespace ulphound::detail
