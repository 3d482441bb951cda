// From a failing case to a finding: confirmed, shrunk, replayed, explained and grown.
//
// triage/ turns a failing case into a `Finding`, through `investigate`. It shrinks the case while a `FaultTracker`
// (tracker.hpp) checks that each candidate still shows the same fault. explain.hpp then removes each feature of the
// shrunk case in turn (features.hpp, ablation.hpp, loosening.hpp) to learn what the fault needs, and tries the other
// kernels (survey.hpp). signature.hpp sums that up as a key for grouping. growth.hpp looks for the most ordinary case
// with the same fault. match.hpp recognises a known fault without shrinking, history.hpp handles faults that need
// earlier cases, and regression.hpp looks for a recorded fault in another build. diagnosis.hpp suggests a numerical
// cause, and wording.hpp, describe.hpp and case_header.hpp write the finding out.
//
//   const Result result = checker.replay(which);
//   if (result.is_fault()) std::cout << describe(investigate(which, result, checker), checker.ops());
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/io/print.hpp"
#include "ulphound/shrink/reducer.hpp"
#include "ulphound/triage/diagnosis.hpp"
#include "ulphound/triage/growth.hpp"
#include "ulphound/triage/match.hpp"

namespace ulphound {

/// How often a case failed when it was run again.
struct FailureRate {
  int failures = 0;
  int runs = 0;

  bool is_flaky() const { return failures < runs; }
  /// How many runs it takes to see the fault about nine times in ten.
  int tries() const { return is_flaky() ? std::clamp(2 * runs / std::max(failures, 1), 2, 12) : 1; }
};

/// A failing case, shrunk and explained.
struct Finding {
  std::string id;
  std::string backend;
  Case original;
  Case shrunk;
  Result result;  ///< Of the shrunk case.
  Explanation explanation;
  FailureRate rate;
  std::string diagnosis{};      ///< Of a wrong value that another contract would explain.
  std::vector<Case> earlier{};  ///< The cases that must run before it, in the same worker.
  /// Whether the baseline build has the fault too: "new", "old" or "unknown". Empty with no baseline.
  std::string baseline{};
  Attachments files{};  ///< What its folder holds beside the case, by name.
  std::optional<Grown> grown{};
  std::string crash_frame{};  ///< The function in which the worker died, if it can be named.

  Reach reach() const { return grown ? grown->reach : Reach::exotic; }

  /// Fills in `explanation` and what goes with it, for `shrunk` and `result`.
  void explain(const Checker& checker, ExplainSettings settings) {
    if (const auto hypothesis = detail::hypothesis_for(shrunk, result, checker)) {
      diagnosis = hypothesis->text();
      settings.diagnosis = hypothesis->clause;
    }
    crash_frame = detail::crash_frame(result.evidence.backtrace);
    explanation = ulphound::explain(shrunk, result, checker, settings);
  }
};

struct ShrinkSettings {
  Seconds time{20};
  std::function<bool()> interrupted;
  bool renames = false;  ///< Give the values that remain new, short names.
  /// How far the fault with this signature is known to reach, if it is already filed. Less is then tried.
  std::function<std::optional<Reach>(const Explanation&)> filed_reach;
  /// A shrink that still makes progress may take this many times `time`.
  double overtime = 1;
  std::optional<Severity> ignored{};  ///< Failures no worse than this severity do not count as the fault.
};

namespace detail {

/// The earlier cases, and then the shrunk one.
inline std::vector<Case> cases_of(const Finding& finding) {
  std::vector<Case> cases = finding.earlier;
  cases.push_back(finding.shrunk);
  return cases;
}

/// Runs a case a few times, starting in a fresh worker, and more often if it does not always fail.
/// `fault` becomes the latest failure.
inline FailureRate measure_rate(const Case& which, Result& fault, const Checker& checker) {
  const int steady_runs = fault.verdict == Verdict::hang ? 1 : 2;
  constexpr int flaky_runs = 12;
  const Case pinned = on_kernel(which, fault.pinned_kernel);
  checker.executor().forget(pinned.options);
  FailureRate rate;
  for (; rate.runs < (rate.is_flaky() ? flaky_runs : steady_runs); ++rate.runs) {
    Result result = checker.check_one(pinned, fault.placement);
    if (!result.is_fault()) continue;
    ++rate.failures;
    fault = std::move(result);
  }
  return rate;
}

/// Shrinks into `finding`. Returns false, and changes nothing, if the result does not fail in a fresh worker.
inline bool shrink_into(Finding& finding, const Checker& checker, const ShrinkSettings& settings, bool careful) {
  const ShrinkContext context = shrink_context(finding.original, checker);
  FaultTracker tracker(checker, finding.result, {finding.rate.tries(), careful, settings.ignored});
  const auto started = std::chrono::steady_clock::now();
  auto progressed = started;
  const Case start = as_run(finding.original, checker);
  // Later nodes magnify an error, and fully shrunk data barely shows it. So the fault's typical error is taken in
  // between, when the case first reaches its fewest ops.
  Index fewest_ops = start.graph.op_count();
  double usual_excess = severity_of(finding.result).excess;
  const auto follow = [&](const Case& candidate) {
    if (!tracker.follow(candidate)) return false;
    if (const Index ops = candidate.graph.op_count(); ops < fewest_ops) {
      fewest_ops = ops;
      usual_excess = severity_of(tracker.last()).excess;
    }
    progressed = std::chrono::steady_clock::now();
    return true;
  };
  const auto stop = [&] {
    const auto now = std::chrono::steady_clock::now();
    return now - progressed > settings.time || now - started > settings.time * settings.overtime ||
           (settings.interrupted && settings.interrupted());
  };
  const bool opened = start.graph != finding.original.graph;
  Case shrunk = shrink(start, context, follow, stop);
  // Where several kernels were suspected, the tracker may have followed an innocent one and so kept its node. If a
  // fresh run blames another kernel, shrink again for that kernel.
  if (Result fresh = checker.check_one(on_kernel(shrunk, tracker.last().pinned_kernel), tracker.last().placement, true);
      fresh.is_fault() && culprit_of(fresh) != culprit_of(tracker.last())) {
    tracker.restart(std::move(fresh));
    shrunk = shrink(shrunk, context, follow, stop);
  }

  if (settings.renames || opened) name_values(shrunk.graph);

  // A pin is kept only where the library would not choose that kernel by itself.
  Result fault = tracker.last();
  const Result unpinned = checker.check_one(shrunk, fault.placement, true);
  if (unpinned.is_fault() && culprit_of(unpinned) == culprit_of(fault)) fault.pinned_kernel.clear();
  const FailureRate rate = measure_rate(shrunk, fault, checker);
  if (rate.failures == 0) return false;
  finding.shrunk = on_kernel(shrunk, fault.pinned_kernel);
  finding.result = std::move(fault);
  finding.rate = rate;
  finding.explanation.severity.excess = usual_excess;
  return true;
}

/// A wrong value or shape can make the next op fail in many ways. Gives the first hidden value that is wrong alone.
inline std::optional<std::pair<Case, Result>> fault_upstream(const Finding& finding, const Checker& checker) {
  const Graph& graph = finding.shrunk.graph;
  for (const Node& node : graph.nodes) {
    if (!graph.is_hidden(node.result())) continue;
    std::optional<Case> start = edited(finding.shrunk, [&](Case& c) { c.graph.outputs = node.results; }, checker.ops());
    if (!start || start->graph.op_count() == graph.op_count()) continue;
    if (Result result = checker.check_one(*start, finding.result.placement, true); result.is_fault())
      return std::pair(std::move(*start), std::move(result));
  }
  return std::nullopt;
}

inline void explain_and_grow(Finding& finding, const Checker& checker, const ShrinkSettings& settings) {
  const auto is_interrupted = [&] { return settings.interrupted && settings.interrupted(); };
  const auto filed_reach = [&](const Explanation& explanation) {
    return settings.filed_reach ? settings.filed_reach(explanation) : std::nullopt;
  };
  finding.explain(checker,
                  {.tries = finding.rate.tries(),
                   .ignored = settings.ignored,
                   .usual_excess = finding.explanation.severity.excess,
                   .is_enough = [&](const Explanation& each) { return is_interrupted() || filed_reach(each); }});
  if (!finding.earlier.empty())
    finding.explanation.needs.push_back({{Condition::Kind::history}, "the earlier cases have run"});
  if (filed_reach(finding.explanation) == Reach::ordinary) return;
  const auto end = std::chrono::steady_clock::now() + std::max(settings.time, Seconds(10));
  const auto stop = [&] { return is_interrupted() || std::chrono::steady_clock::now() > end; };
  finding.grown = CaseGrower(finding.shrunk, finding.result, finding.explanation, checker, stop).grow();
  if (finding.reach() == Reach::ordinary) restate_for(finding.grown->which, finding.explanation, checker.ops());
}

inline std::string finding_id(const Case& shrunk, const OpTable& ops) {
  return fmt::format("{:08x}", hash_text(to_text(shrunk, ops)) >> 32);
}

}  // namespace detail

/// `fault` is the result of checking `failing`. A case that never fails again is kept whole, with its first result.
inline Finding investigate(const Case& failing, Result fault, const Checker& checker,
                           const ShrinkSettings& settings = {}) {
  Finding finding;
  finding.backend = checker.identity().title();
  finding.rate = detail::measure_rate(failing, fault, checker);
  finding.original = finding.shrunk = on_kernel(failing, fault.pinned_kernel);
  finding.result = fault;
  finding.earlier = checker.earlier();
  finding.explanation.severity = severity_of(fault);
  if (finding.rate.failures == 0) {
    finding.explanation.needs = {
        {{Condition::Kind::history}, "earlier cases have left something in the worker, or by rare luck"}};
    finding.explanation.triggers = finding.explanation.features = {{Condition::Kind::history}};
    finding.explanation.signature = {.site = detail::culprit_of(fault), .conditions = finding.explanation.triggers};
    finding.explanation.wrong_kernels = {detail::culprit_of(finding.result)};
  } else {
    // Shrinking in a used worker is much quicker, but damage from one candidate can make the next one fail.
    if (!detail::shrink_into(finding, checker, settings, false)) detail::shrink_into(finding, checker, settings, true);
    if (const auto upstream = detail::fault_upstream(finding, checker)) {
      Finding cause = investigate(upstream->first, upstream->second, checker, settings);
      cause.original = finding.original;
      if (cause.rate.failures > 0) return cause;
    }
    detail::explain_and_grow(finding, checker, settings);
  }
  finding.id = detail::finding_id(finding.shrunk, checker.ops());
  return finding;
}

}  // namespace ulphound
