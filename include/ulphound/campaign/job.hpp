// What one of a campaign's jobs does by itself, with workers of its own: it checks cases, and investigates failures.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ulphound/campaign/families.hpp"
#include "ulphound/campaign/settings.hpp"
#include "ulphound/generate/estimate.hpp"
#include "ulphound/graph/probe_data.hpp"
#include "ulphound/triage/history.hpp"
#include "ulphound/triage/regression.hpp"

namespace ulphound {

/// Most overruns are at the end.
inline Placement placement_of(Index index) {
  return scramble(static_cast<std::uint64_t>(index)) % 4 == 3 ? Placement::front : Placement::end;
}

namespace detail {

inline bool has_inexact_data(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    const auto* fill = std::get_if<Fill>(&node.data);
    const Type& type = graph.type(node.result());
    return node.is_leaf() && fill != nullptr && type.count() > 0 && !estimate_of(*fill, type.dtype).integral;
  });
}

/// Indices must stay in range, scales and variances above zero, arguments where every function is defined, and masks as
/// they are. Scores stay near each other, so that no weight underflows.
inline Fill plain_data(const Node& leaf, bool is_score) {
  using enum Fill::Kind;
  const auto* drawn = std::get_if<Fill>(&leaf.data);
  Fill fill = drawn == nullptr ? Fill{} : *drawn;
  if (fill.kind == masked) fill.scale = 0;
  if (fill.kind == domain) fill = {positive, fill.seed};
  if (fill.kind == index || fill.kind == distinct || fill.kind == positive || fill.kind == masked) return fill;
  const auto seed = static_cast<std::uint64_t>(leaf.result());
  return is_score ? Fill{unit, seed} : Fill{small, seed, 2};
}

/// The case with every value exposed, and with small, even integers or a probe for data, which give the tightest
/// bounds.
inline Case made_plain(Case which, const OpTable& ops, std::uint64_t seed) {
  Graph& graph = which.graph;
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    if (node.is_leaf()) {
      const Index reader = uses.last_reader(node.result());
      const bool is_score = reader >= 0 && ops.at(graph.nodes[reader].op).traits.growth == Growth::normalises;
      node.data = plain_data(node, is_score);
    }
    for (const ValueId id : node.results) {
      if (uses.is_hidden(id)) graph.outputs.push_back(id);
    }
  }
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    const std::vector<Probe> probes = probes_of(graph, graph.nodes[index], ops, long_sum);
    if (!probes.empty()) apply_probe(graph, index, probes.front(), ops, seed);
  }
  return which;
}

/// Drives a `Checker` for one thread of a campaign, with workers of its own. It makes a `CaseReport` of each generated
/// case, and leaves the filing to the campaign.
class CampaignJob {
 public:
  /// The reach of the family that a finding with this explanation and this label would join, if one is filed.
  using FiledReach = std::function<std::optional<Reach>(const Explanation&, const std::string& baseline)>;

  CampaignJob(const CaseSource& generate, const OpTable& ops, const CampaignSettings& settings,
              const CampaignHooks& hooks)
      : generate_(generate),
        settings_(settings),
        hooks_(hooks),
        backend_(hooks.connect()),
        second_(hooks.connect_second ? hooks.connect_second() : nullptr),
        baseline_(hooks.connect_baseline ? hooks.connect_baseline() : nullptr),
        checker_(*backend_, ops, settings.case_time_limit, second_.get()) {
    if (baseline_) baseline_checker_.emplace(*baseline_, ops, settings.case_time_limit, second_.get());
  }

  const Checker& checker() const { return checker_; }

  Case draw(Index index) const {
    Case drawn = generate_(settings_.seed, index);
    settings_.trials.apply(drawn, index, checker_.ops());
    return drawn;
  }

  /// Runs case `index`, and again with `made_plain` if its bounds were too wide. Also returns the last result, if that
  /// is a fault.
  std::pair<CaseReport, std::optional<Result>> check(Index index, Case drawn) {
    CaseReport report{index, std::move(drawn)};
    report.inexact = has_inexact_data(report.drawn.graph);
    const std::uint64_t luck = scramble(static_cast<std::uint64_t>(index));
    const Placement placement = placement_of(index);
    report.first = checker_.check_sample(report.drawn, placement, luck);
    report.fusions = fusions_in(report.drawn, report.first);
    std::optional<Result> retry;
    if (report.first.verdict == Verdict::inconclusive) {
      report.drawn = made_plain(std::move(report.drawn), checker_.ops(), luck >> 44);
      retry = checker_.check_sample(report.drawn, placement, luck);
      report.retry = retry->verdict;
    }
    std::optional<Result> fault;
    const Result& last = retry ? *retry : report.first;
    // The first run's range of values counts even if only the retry passed: its elements with tight bounds were judged.
    if (last.verdict == Verdict::pass)
      report.covered = Covered::of_a_pass(report.drawn.graph, checker_.ops(), report.first.values);
    if (report.first.verdict == Verdict::unsupported) report.covered = Covered::of_a_refusal(report.first.message);
    if (last.is_fault()) {
      fault = last;
    } else {
      recent_.push_back(index);
      if (recent_.size() > longest_history) recent_.pop_front();
    }
    return {std::move(report), std::move(fault)};
  }

  /// If the baseline passes the case, the failure is a regression, however much it looks like an old fault.
  bool passes_on_baseline(const Case& failing, const Result& fault) const {
    if (!baseline_checker_) return false;
    return baseline_checker_->check_one(on_kernel(failing, fault.pinned_kernel), fault.placement).verdict ==
           Verdict::pass;
  }

  /// Shrinks and explains a failure. Shrinking starts from the case in `matcher`, which simplified `drawn` while
  /// comparing it with the known faults.
  Finding investigated(const Case& drawn, const Result& fault, const KnownFaultMatcher& matcher,
                       const FiledReach& filed_reach, const std::function<bool()>& interrupted) const {
    // A shrink tries some hundreds of cases, of which about a third need a new kernel.
    const Seconds compiling(150 * checker_.identity().compile_seconds);
    const ShrinkSettings shrinking{.time = settings_.shrink_time_limit + compiling,
                                   .interrupted = interrupted,
                                   .renames = true,
                                   .filed_reach = [&](const Explanation& each) { return filed_reach(each, "new"); },
                                   .overtime = 6,
                                   .ignored = matcher.worse_than()};
    Finding finding = investigate(matcher.failing(), matcher.fault(), checker_, shrinking);
    // The matcher simplified the case in a used worker, where it may have failed only from damage that the whole case
    // did.
    if (finding.rate.failures == 0 && matcher.failing() != drawn)
      finding = investigate(drawn, fault, checker_, shrinking);
    if (finding.rate.failures == 0) {
      const auto latest = [&](Index count) { return history(drawn.options, count); };
      if (auto traced = investigate_history(latest, drawn, fault, checker_, shrinking)) finding = std::move(*traced);
    }
    if (baseline_checker_ && !interrupted()) finding.baseline = baseline_label(finding, *baseline_checker_);
    if (hooks_.complete && !(hooks_.interrupted && hooks_.interrupted()) &&
        !filed_reach(finding.explanation, finding.baseline))
      hooks_.complete(finding, checker_);
    // A variant that passed may still have damaged the heap, and the next case would take the blame.
    if (!finding.explanation.is_named_failure()) backend_->forget(drawn.options);
    finding.original = on_kernel(drawn, fault.pinned_kernel);
    return finding;
  }

 private:
  static constexpr std::size_t longest_history = 4096;

  Fusions fusions_in(const Case& which, const Result& result) const {
    Fusions fusions;
    const auto fuses = [](const Step& step) { return !step.helper && step.nodes.size() > 1; };
    if ((result.verdict != Verdict::pass && !result.is_fault()) || std::ranges::none_of(result.steps, fuses))
      return fusions;
    const Graph graph = lowered(which.graph, checker_.ops(), backend_->identity(which.options).whole_ops).graph;
    const auto is_known = [&](Index node) { return node >= 0 && node < std::ssize(graph.nodes); };
    for (const Step& step : result.steps) {
      // A trial may have run another graph.
      if (result.trials.empty() && std::ranges::all_of(step.nodes, is_known)) fusions.add(graph, step, checker_.ops());
    }
    return fusions;
  }

  /// The last cases that went to the worker for these options. They are made again, so only their indices are kept.
  std::vector<Case> history(const Options& options, Index count) const {
    std::vector<Case> cases;
    for (auto index = recent_.rbegin(); index != recent_.rend() && std::ssize(cases) < count; ++index) {
      Case earlier = generate_(settings_.seed, *index);
      // Each worker has an identity of its own.
      if (&backend_->identity(earlier.options) == &backend_->identity(options)) cases.push_back(std::move(earlier));
    }
    std::ranges::reverse(cases);
    return cases;
  }

  const CaseSource& generate_;
  const CampaignSettings& settings_;
  const CampaignHooks& hooks_;
  std::unique_ptr<Executor> backend_;
  std::unique_ptr<Executor> second_;
  std::unique_ptr<Executor> baseline_;
  Checker checker_;
  std::optional<Checker> baseline_checker_;
  std::deque<Index> recent_;  ///< The cases that its workers ran without fault, oldest first.
};

}  // namespace detail

}  // namespace ulphound
