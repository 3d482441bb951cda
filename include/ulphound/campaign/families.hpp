// Adds each case to a campaign's counts, and each failure to its family. It is not thread-safe.
//
// Jobs finish out of order, but failures are filed in the order of their cases. So the finding that stands for a
// family is its earliest, however many jobs, shards or restarts there were.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ulphound/campaign/known_fault.hpp"

namespace ulphound::detail {

/// The explanation of one finding, against which later failures are matched.
struct Pattern {
  Explanation explanation;
  Index first_case = -1;
  std::optional<std::size_t> family{};  ///< Set once its finding is filed.
};

/// What a `CampaignJob` hands back for one generated case: its first `Result`, any retry, and what its failure came to.
struct CaseReport {
  Index index = 0;
  Case drawn;
  bool inexact = false;
  Result first{};
  std::optional<Verdict> retry{};
  Covered covered{};
  Fusions fusions{};
  std::shared_ptr<Pattern> pattern{};  ///< Of a failure.
  std::optional<Finding> finding{};    ///< Of a failure that was shrunk.
};

/// Owns a campaign's `Progress`, and the patterns of the faults found so far.
class FamilyIndex {
 public:
  /// Called for each finding that is kept, once the progress lists it as a new family or as a variant of one.
  using Filed = std::function<void(const Finding&, const Family&)>;

  FamilyIndex(Progress progress, const OpTable& ops, Filed filed)
      : progress_(std::move(progress)), ops_(ops), filed_(std::move(filed)) {
    for (std::size_t i = 0; i < progress_.families.size(); ++i) {
      const Family& family = progress_.families[i];
      sightings_.push_back(family.hits);
      if (family.explanation.signature != FaultSignature{})
        patterns_.push_back(std::make_shared<Pattern>(Pattern{family.explanation, family.first_case, i}));
      for (const FamilyMember& variant : family.variants)
        patterns_.push_back(std::make_shared<Pattern>(Pattern{variant.explanation, variant.first_case, i}));
    }
  }

  Progress& progress() { return progress_; }

  /// Gives a ledger's family the explanation that it lacked. The ledger's patterns stay first, and in its order.
  void explain(const Finding& known) {
    const auto family = std::ranges::find(progress_.families, known.id, &Family::id);
    if (family == progress_.families.end() || family->explanation.signature != FaultSignature{}) return;
    family->explanation = known.explanation;
    family->diagnosis = known.diagnosis;
    family->title = title_of(known);
    const auto place = static_cast<std::size_t>(family - progress_.families.begin());
    const auto later =
        std::ranges::find_if(patterns_, [&](const auto& each) { return !each->family || each->family > place; });
    patterns_.insert(later, std::make_shared<Pattern>(Pattern{known.explanation, -1, place}));
  }

  /// The patterns that will have been filed by the time that case `index` is.
  std::vector<std::shared_ptr<Pattern>> patterns_before(Index index) const {
    std::vector<std::shared_ptr<Pattern>> before = patterns_;
    std::erase_if(before, [&](const auto& pattern) { return !pattern->family && pattern->first_case > index; });
    return before;
  }

  /// Counts a matched failure, and says whether to shrink it anyway. A family's 8th, 32nd, 128th ... failure is shrunk,
  /// in case a second fault hides behind the first.
  bool is_due_an_audit(const Pattern& pattern) {
    if (!pattern.family) return false;
    const auto count = static_cast<std::size_t>(++sightings_[*pattern.family]);
    return count >= 8 && std::has_single_bit(count) && std::countr_zero(count) % 2 == 1;
  }

  /// The family that would take such a finding, or null.
  const Family* home_of(const Explanation& explanation, const std::string& baseline) const {
    const auto home =
        std::ranges::find_if(progress_.families, [&](const Family& f) { return f.takes(explanation, baseline); });
    return home == progress_.families.end() ? nullptr : &*home;
  }

  /// Marks a case as done without running it.
  void pass_over(Index turn) {
    ++progress_.passed_over;
    mark_done(turn);
    enter_those_due();
  }

  /// `turn` is the case's place in its shard.
  void add(Index turn, CaseReport report) {
    if (report.finding) {
      report.pattern = std::make_shared<Pattern>(Pattern{report.finding->explanation, report.index});
      patterns_.push_back(report.pattern);
    }
    if (report.pattern) {
      waiting_.emplace(turn, std::move(report));
    } else {
      enter(turn, report);
    }
    enter_those_due();
  }

  /// Files the failures that still wait for an earlier case, which will now never finish.
  void close() {
    while (!waiting_.empty()) enter_first_waiting();
  }

 private:
  void mark_done(Index turn) {
    progress_.done_ahead.insert(turn);
    while (progress_.done_ahead.erase(progress_.next) > 0) ++progress_.next;
  }

  void enter_those_due() {
    while (!waiting_.empty() && waiting_.begin()->first == progress_.next) enter_first_waiting();
  }

  void enter_first_waiting() {
    auto first = waiting_.extract(waiting_.begin());
    enter(first.key(), first.mapped());
  }

  void enter(Index turn, CaseReport& report) {
    ++progress_.cases;
    progress_.inexact_cases += report.inexact ? 1 : 0;
    ++progress_.verdicts[report.first.verdict];
    if (report.retry) ++progress_.retries[*report.retry];
    progress_.bounds += report.first.tally;
    // A result is many of its own ULPs off wherever a narrower dtype went into it, so only lone ops in one dtype count.
    const Graph& graph = report.drawn.graph;
    const auto is_alike = [&](const Value& value) { return value.type.dtype == graph.values[0].type.dtype; };
    if (graph.op_count() > 1 || !std::ranges::all_of(graph.values, is_alike)) report.first.error.ulps = 0;
    if (report.first.verdict == Verdict::pass) progress_.worst_error |= report.first.error;
    progress_.covered += report.covered;
    for (const std::string& trial : report.first.trials) ++progress_.trials[trial];
    if (report.retry && report.retry != Verdict::unsupported) report.first.verdict = *report.retry;
    progress_.coverage.add(report.drawn, report.first);
    progress_.coverage.fusions += report.fusions;
    progress_.unfinished.erase(report.index);
    mark_done(turn);
    if (report.finding) {
      file(*report.finding, report.pattern);
    } else if (report.pattern) {
      ++progress_.families[report.pattern->family.value_or(0)].hits;
    }
  }

  void file(const Finding& finding, const std::shared_ptr<Pattern>& pattern) {
    ++progress_.shrinks;
    Family family = family_of(finding, pattern->first_case, ops_);
    family.hits = 1;
    family.seconds = progress_.seconds;
    const auto [place, is_kept] = progress_.admit(std::move(family));
    pattern->family = place;
    sightings_.resize(progress_.families.size(), 1);
    if (is_kept || is_grown(finding)) filed_(finding, progress_.families[place]);
    if (!is_kept) std::erase(patterns_, pattern);
  }

  Progress progress_;
  const OpTable& ops_;
  Filed filed_;
  std::vector<std::shared_ptr<Pattern>> patterns_;
  std::vector<Index> sightings_;  ///< For each family.
  std::map<Index, CaseReport> waiting_;
};

}  // namespace ulphound::detail
