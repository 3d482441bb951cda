// A campaign: generate, check and investigate cases on several jobs, until a count or a time is reached.
//
// campaign/ runs many cases, and keeps what they find. `run_campaign` starts a `CampaignJob` (job.hpp) on each thread,
// and files their reports in a `FamilyIndex` (families.hpp), which groups failures by fault. Most failures match a
// known fault, and are only counted; the others are shrunk. All the state is in a `Progress` (progress.hpp), which
// folder.hpp and json.hpp save so that a campaign can resume, and merge.hpp joins across shards. ledger.hpp replays
// known faults, steering.hpp picks a timed campaign's cases, and shortfall.hpp decides from the counts and coverage.hpp
// whether enough was checked.
//
//   const CampaignHooks hooks{
//       .connect = [] { return std::make_unique<Isolated>(WorkerSettings{{"./my-worker"}}); },
//       .found = [&](const Finding& finding, const Progress&) { std::cout << describe(finding, ops); }};
//   const Generator generate(ops, settings_for(*hooks.connect()));
//   const Progress progress = run_campaign(generate, ops, {.seed = 1, .cases = 1000}, hooks);
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "ulphound/campaign/families.hpp"
#include "ulphound/campaign/job.hpp"
#include "ulphound/campaign/settings.hpp"
#include "ulphound/campaign/steering.hpp"
#include "ulphound/generate/generator.hpp"

namespace ulphound {

namespace detail {

class Campaign {
 public:
  Campaign(const CaseSource& generate, const OpTable& ops, const CampaignSettings& settings, const CampaignHooks& hooks,
           Progress progress)
      : generate_(generate),
        ops_(ops),
        settings_(settings),
        hooks_(hooks),
        seconds_before_(progress.seconds),
        families_(std::move(progress), ops,
                  [this](const Finding& finding, const Family& family) { tell(finding, family); }) {}

  Progress run() {
    std::vector<std::jthread> jobs;
    std::unique_lock lock(mutex_);
    try {
      for (; running_ < settings_.jobs; ++running_) jobs.emplace_back([this] { work(); });
      while (!ended_.wait_for(lock, std::chrono::milliseconds(100), [&] { return running_ == 0; })) {
        keep_time();
        // After a failure, `progress_` may list a finding that was never written, and so must not be saved.
        if (hooks_.tick && !failed_) hooks_.tick(progress_);
      }
    } catch (...) {
      fail();
    }
    lock.unlock();
    jobs.clear();
    if (failure_) std::rethrow_exception(failure_);
    keep_time();
    families_.close();
    return std::move(progress_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// Call it with the mutex held.
  void fail() {
    if (!failure_) failure_ = std::current_exception();
    failed_ = true;
  }

  bool is_interrupted() const { return failed_ || (hooks_.interrupted && hooks_.interrupted()); }
  bool is_out_of_time() const { return settings_.time && Clock::now() - started_ >= *settings_.time; }
  /// A failure that came up in time gets a little longer to be shrunk. One that an earlier run left gets all it needs.
  bool is_overdue(Index index) const {
    return settings_.time && !left_over_.contains(index) &&
           Clock::now() - started_ >= *settings_.time + std::max(*settings_.time / 10, Seconds(5));
  }
  Index index_of(Index turn) const { return turn * settings_.shards + settings_.shard; }

  /// The next case of this shard that nobody has taken, counted within the shard.
  std::optional<Index> claim() {
    if (is_interrupted() || is_out_of_time()) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    claimed_ = std::max(claimed_, progress_.next);
    while (progress_.done_ahead.contains(claimed_)) ++claimed_;
    if (settings_.cases && index_of(claimed_ - progress_.passed_over) >= *settings_.cases) return std::nullopt;
    return claimed_++;
  }

  void keep_time() { progress_.seconds = seconds_before_ + Seconds(Clock::now() - started_).count(); }

  void tell(const Finding& finding, const Family& family) const {
    if (family.id == finding.id && hooks_.found) hooks_.found(finding, progress_);
    if (family.id != finding.id && hooks_.varied) hooks_.varied(finding, family);
  }

  void work() {
    try {
      CampaignJob job(generate_, ops_, settings_, hooks_);
      while (const std::optional<Index> turn = claim()) try_case(*turn, job);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      // The signal that interrupts a campaign can also end a worker as it starts.
      if (!is_interrupted()) fail();
    }
    const std::scoped_lock lock(mutex_);
    --running_;
    ended_.notify_one();
  }

  void try_case(Index turn, CampaignJob& job) {
    const Clock::time_point began = Clock::now();
    Case drawn = job.draw(index_of(turn));
    const auto candidate = settings_.steers ? std::optional(Steering::Candidate(drawn, ops_)) : std::nullopt;
    if (candidate && !is_worth_running(turn, *candidate, began)) return;
    auto [report, fault] = job.check(index_of(turn), std::move(drawn));
    if (fault && was_stopped_with_us(*fault)) return;
    if (fault) triage_failure(report, *fault, job);
    report.first.judged_run.reset();

    const std::scoped_lock lock(mutex_);
    if (failed_) return;
    try {
      if (candidate)
        steering_.learn(*candidate, report.first, report.pattern != nullptr, progress_.coverage, Clock::now() - began);
      if (!fault || !is_cut_short(report, *fault)) families_.add(turn, std::move(report));
    } catch (...) {
      fail();
    }
  }

  /// If not, the case is marked as done.
  bool is_worth_running(Index turn, const Steering::Candidate& candidate, Clock::time_point began) {
    const std::scoped_lock lock(mutex_);
    if (steering_.chooses(candidate, turn, progress_.families, Clock::now() - began) ||
        left_over_.contains(index_of(turn)) || failed_)
      return true;
    families_.pass_over(turn);
    return false;
  }

  /// A failure that was not fully shrunk has the wrong needs, and would be filed so for good. It is left for a resumed
  /// run to redo, unless time ran out on a kernel that no other fault is in: that is a new fault in any form.
  bool is_cut_short(const CaseReport& report, const Result& fault) const {
    if (is_interrupted()) return true;
    if (!is_overdue(report.index) || report.pattern) return false;
    const auto is_near = [&](const Family& family) {
      return family.is_known() ||
             std::ranges::any_of(fault.suspects, [&](const Step& step) { return family.explanation.blames(step); });
    };
    return !report.finding || std::ranges::any_of(progress_.families, is_near);
  }

  /// A scheduler that ends a job signals each of its processes, in no set order. That is no fault of a kernel.
  bool was_stopped_with_us(const Result& fault) const {
    if (fault.evidence.signal != "SIGTERM" && fault.evidence.signal != "SIGINT") return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(is_interrupted() ? 0 : 200));
    return is_interrupted();
  }

  /// Explains the ledger's faults that the failure might be.
  void explain_related(Index index, KnownFaultMatcher& matcher, const Checker& checker) {
    if (settings_.known.empty()) return;
    matcher.reduce();
    const Conditions features = conditions_of(FeatureFinder(matcher.failing(), ops_).features);
    std::set<std::string> sources;
    for (const Step& step : matcher.fault().suspects) sources.insert(step.sources.begin(), step.sources.end());
    for (const auto& [id, known] : settings_.known) {
      // Confirming a hang may use up the time, so the likeliest entries are explained even then.
      const bool is_likely = known->finding().result.verdict == matcher.fault().verdict &&
                             culprit_of(known->finding().result) == culprit_of(matcher.fault());
      if (!known->is_related_to(features, sources) || is_interrupted() || (is_overdue(index) && !is_likely)) continue;
      const Finding& explained = known->explained(checker);
      const std::scoped_lock lock(mutex_);
      families_.explain(explained);
    }
  }

  /// Matches a failure to a known pattern, or else shrinks it into a finding of its own.
  void triage_failure(CaseReport& report, const Result& fault, const CampaignJob& job) {
    std::unique_lock lock(mutex_);
    if (hooks_.failed) hooks_.failed(report.index);
    // It stays so until it is filed, in case the process dies first.
    progress_.unfinished.insert(report.index);
    lock.unlock();
    KnownFaultMatcher matcher(report.drawn, fault, job.checker());
    explain_related(report.index, matcher, job.checker());
    lock.lock();
    const std::vector<std::shared_ptr<Pattern>> patterns = families_.patterns_before(report.index);
    lock.unlock();
    const auto fit = std::ranges::find_if(patterns, [&](const auto& each) { return matcher.is(each->explanation); });
    if (fit != patterns.end()) {
      lock.lock();
      const bool audited = families_.is_due_an_audit(**fit) && fault.verdict != Verdict::hang &&
                           !(*fit)->explanation.is_named_failure() && !is_out_of_time();
      const bool is_old = (*fit)->family && progress_.families[*(*fit)->family].baseline == "old";
      lock.unlock();
      if (!audited && !(is_old && job.passes_on_baseline(report.drawn, fault))) {
        report.pattern = *fit;
        return;
      }
    }
    const auto filed_reach = [this](const Explanation& explanation, const std::string& baseline) {
      const std::scoped_lock guard(mutex_);
      const Family* home = families_.home_of(explanation, baseline);
      // A known fault is not reported, so nothing is gained by growing it.
      return home == nullptr ? std::nullopt : std::optional(home->is_known() ? Reach::ordinary : home->impact.reach);
    };
    report.finding = job.investigated(report.drawn, fault, matcher, filed_reach,
                                      [&] { return is_interrupted() || is_overdue(report.index); });
  }

  const CaseSource& generate_;
  const OpTable& ops_;
  const CampaignSettings& settings_;
  const CampaignHooks& hooks_;
  const Clock::time_point started_ = Clock::now();
  double seconds_before_;

  std::mutex mutex_;
  std::condition_variable ended_;
  FamilyIndex families_;
  Progress& progress_ = families_.progress();
  const std::set<Index> left_over_ = progress_.unfinished;
  Steering steering_;
  Index claimed_ = 0;
  Index running_ = 0;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
};

}  // namespace detail

/// Goes on from `progress`, and returns the sum of that and this run.
inline Progress run_campaign(const CaseSource& generate, const OpTable& ops, const CampaignSettings& settings,
                             const CampaignHooks& hooks, Progress progress = {}) {
  require(settings.jobs >= 1, "a campaign needs at least one job");
  require(settings.shard >= 0 && settings.shard < settings.shards, "there is no shard {} of {}", settings.shard,
          settings.shards);
  return detail::Campaign(generate, ops, settings, hooks, std::move(progress)).run();
}

}  // namespace ulphound
