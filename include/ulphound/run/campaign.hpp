// A campaign: generate, check and investigate cases on several jobs, until a count or a time is reached.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "ulphound/generate/generator.hpp"
#include "ulphound/run/registry.hpp"
#include "ulphound/run/regression.hpp"
#include "ulphound/run/sequence.hpp"
#include "ulphound/run/trials/plan.hpp"

namespace ulphound {

/// Asks the backend what it supports under each value of its per-process options.
inline GeneratorSettings settings_for(Executor& executor, Scope scope = {}) {
  GeneratorSettings settings{std::move(scope),
                             {{{}, executor.support({})}},
                             {},
                             executor.identity({}).contract.special_values,
                             executor.identity({}).compile_seconds >= 1};
  for (const OptionSpec& option : executor.identity({}).options) {
    if (!option.per_process) settings.options.push_back(option);
    for (std::size_t i = 1; option.per_process && i < option.values.size(); ++i) {
      const Options options{{option.name, option.values[i]}};
      if (executor.identity(options).unavailable.empty())
        settings.profiles.push_back({options, executor.support(options)});
    }
  }
  return settings;
}

/// Case `index` of the campaign with this seed, such as a Generator gives. Several threads call it at once.
using CaseSource = std::function<Case(std::uint64_t seed, Index index)>;

struct CampaignSettings {
  std::uint64_t seed = 0;
  std::optional<Index> cases;  ///< Of all shards together.
  std::optional<Seconds> time;
  Index jobs = 1;
  Index shard = 0;  ///< This campaign takes the cases whose index is `shard` modulo `shards`.
  Index shards = 1;
  Seconds case_time_limit{2};
  Seconds shrink_time_limit{10};
  TrialPlan trials{};
};

/// The hooks are called one at a time, but for those that connect, and `complete`.
struct CampaignHooks {
  /// Called on each job's own thread.
  std::function<std::unique_ptr<Executor>()> connect;
  std::function<void(const Finding&, const Progress&)> found;
  /// Called about ten times a second.
  std::function<void(const Progress&)> tick;
  std::function<bool()> interrupted;
  /// As `connect`, for the backend that `same=backend` compares with.
  std::function<std::unique_ptr<Executor>()> connect_second{};
  /// Given the index of a case that has failed, on its job's thread, before anything is made of it.
  std::function<void(Index)> failed;
  /// As `connect`, for the build that findings are labelled new or old against.
  std::function<std::unique_ptr<Executor>()> connect_baseline{};
  /// Adds to a finding that may start a family, on its job's thread and with its job's checker.
  std::function<void(Finding&, const Checker&)> complete{};
  /// Given another form of a fault that is already filed.
  std::function<void(const Finding&, const Family&)> varied{};
};

namespace detail {

inline bool has_inexact_data(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    const auto* fill = std::get_if<Fill>(&node.data);
    const Type& type = graph.type(node.result());
    return node.is_leaf() && fill != nullptr && type.count() > 0 && !estimate_of(*fill, type.dtype).integral;
  });
}

/// The case with small, even integers for data and every value exposed, which gives the tightest bounds.
inline Case made_plain(Case which) {
  Graph& graph = which.graph;
  for (Node& node : graph.nodes) {
    // Indices must stay in range, and scales and variances above zero.
    const auto* fill = std::get_if<Fill>(&node.data);
    const bool kept = fill != nullptr && (fill->kind == Fill::Kind::index || fill->kind == Fill::Kind::positive);
    if (node.is_leaf() && !kept) node.data = Fill{Fill::Kind::small, static_cast<std::uint64_t>(node.result()), 2};
    for (const ValueId id : node.results) {
      if (graph.is_hidden(id)) graph.outputs.push_back(id);
    }
  }
  return which;
}

class Campaign {
 public:
  Campaign(const CaseSource& generate, const OpTable& ops, const CampaignSettings& settings, const CampaignHooks& hooks,
           Progress progress)
      : generate_(generate),
        ops_(ops),
        settings_(settings),
        hooks_(hooks),
        seconds_before_(progress.seconds),
        registry_(std::move(progress),
                  [this](const Finding& finding, const Family& family) { tell(finding, family); }) {}

  Progress run() {
    std::vector<std::jthread> jobs;
    std::unique_lock lock(mutex_);
    try {
      for (; running_ < settings_.jobs; ++running_) jobs.emplace_back([this] { work(); });
      while (!ended_.wait_for(lock, std::chrono::milliseconds(100), [&] { return running_ == 0; })) {
        keep_time();
        // After a failure, the books may list a finding that was never written.
        if (hooks_.tick && !failed_) hooks_.tick(progress_);
      }
    } catch (...) {
      fail();
    }
    lock.unlock();
    jobs.clear();
    if (failure_) std::rethrow_exception(failure_);
    keep_time();
    registry_.close();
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
  Index index_of(Index turn) const { return turn * settings_.shards + settings_.shard; }

  /// The next case of this shard that nobody has taken, counted within the shard.
  std::optional<Index> claim() {
    if (is_interrupted() || (settings_.time && Clock::now() - started_ >= *settings_.time)) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    claimed_ = std::max(claimed_, progress_.next);
    while (progress_.done_ahead.contains(claimed_)) ++claimed_;
    if (settings_.cases && index_of(claimed_) >= *settings_.cases) return std::nullopt;
    return claimed_++;
  }

  void keep_time() { progress_.seconds = seconds_before_ + Seconds(Clock::now() - started_).count(); }

  void tell(const Finding& finding, const Family& family) const {
    if (family.id == finding.id && hooks_.found) hooks_.found(finding, progress_);
    if (family.id != finding.id && hooks_.varied) hooks_.varied(finding, family);
  }

  /// What one thread works with.
  struct Desk {
    Checker checker;
    std::optional<Checker> baseline{};
    std::deque<Index> recent{};  ///< The cases that its workers ran without fault, oldest first.
  };

  void work() {
    try {
      const auto connected = [](const auto& connect) { return connect ? connect() : nullptr; };
      const std::unique_ptr<Executor> executor = hooks_.connect();
      const std::unique_ptr<Executor> second = connected(hooks_.connect_second);
      const std::unique_ptr<Executor> baseline = connected(hooks_.connect_baseline);
      Desk desk{Checker(*executor, ops_, settings_.case_time_limit, second.get())};
      if (baseline) desk.baseline.emplace(*baseline, ops_, settings_.case_time_limit, second.get());
      while (const std::optional<Index> turn = claim()) try_case(*turn, desk);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      // The signal that interrupts a campaign can also end a worker as it starts.
      if (!is_interrupted()) fail();
    }
    const std::scoped_lock lock(mutex_);
    --running_;
    ended_.notify_one();
  }

  Case case_at(Index index) const {
    Case drawn = generate_(settings_.seed, index);
    settings_.trials.apply(drawn, index, ops_);
    return drawn;
  }

  void try_case(Index turn, Desk& desk) {
    Tried tried{index_of(turn), case_at(index_of(turn))};
    tried.inexact = has_inexact_data(tried.drawn.graph);
    // Most overruns are at the end.
    const std::uint64_t luck = scramble(static_cast<std::uint64_t>(tried.index));
    const Placement placement = luck % 4 == 3 ? Placement::front : Placement::end;
    tried.first = desk.checker.check_sample(tried.drawn, placement, luck);
    std::optional<Result> retry;
    if (tried.first.verdict == Verdict::inconclusive) {
      retry = desk.checker.check_sample(tried.drawn = made_plain(tried.drawn), placement, luck);
      tried.retry = retry->verdict;
    }
    if (const Result& last = retry ? *retry : tried.first; last.is_fault()) {
      if (was_stopped_with_us(last)) return;
      look_into(tried, last, desk);
    } else {
      desk.recent.push_back(tried.index);
      if (desk.recent.size() > longest_history) desk.recent.pop_front();
    }
    tried.first.exhibit.reset();

    const std::scoped_lock lock(mutex_);
    if (failed_) return;
    try {
      // Half a shrink would be filed for good, and with the wrong needs. The next run makes the whole one.
      if ((tried.finding || tried.pattern) && is_interrupted()) {
        progress_.unfinished.insert(tried.index);
      } else {
        registry_.add(turn, std::move(tried));
      }
    } catch (...) {
      fail();
    }
  }

  /// A scheduler that ends a job signals each of its processes, in no set order. That is no fault of a kernel.
  bool was_stopped_with_us(const Result& fault) const {
    if (fault.evidence.signal != "SIGTERM" && fault.evidence.signal != "SIGINT") return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(is_interrupted() ? 0 : 200));
    return is_interrupted();
  }

  /// Gives a failure the pattern that it fits, or else a finding of its own.
  void look_into(Tried& tried, const Result& fault, const Desk& desk) {
    std::unique_lock lock(mutex_);
    if (hooks_.failed) hooks_.failed(tried.index);
    const std::vector<std::shared_ptr<Pattern>> patterns = registry_.patterns_before(tried.index);
    lock.unlock();
    Suspect suspect(tried.drawn, fault, desk.checker);
    const auto fit = std::ranges::find_if(patterns, [&](const auto& each) { return suspect.is(each->explanation); });
    if (fit != patterns.end()) {
      lock.lock();
      const bool audited =
          registry_.is_due_an_audit(**fit) && fault.verdict != Verdict::hang && !is_named_failure((*fit)->explanation);
      const bool is_old = (*fit)->family && progress_.families[*(*fit)->family].baseline == "old";
      lock.unlock();
      if (!audited && !(is_old && passes_on_baseline(tried.drawn, fault, desk))) {
        tried.pattern = *fit;
        return;
      }
    }
    tried.finding = investigated(tried.drawn, fault, suspect, desk);
    tried.finding->original = pinned_to(tried.drawn, fault.pinned_kernel);
  }

  /// Then it is no hit of an old fault, however much it looks like one.
  static bool passes_on_baseline(const Case& failing, const Result& fault, const Desk& desk) {
    return desk.baseline &&
           desk.baseline->check_one(pinned_to(failing, fault.pinned_kernel), fault.placement).verdict == Verdict::pass;
  }

  Finding investigated(const Case& drawn, const Result& fault, const Suspect& suspect, const Desk& desk) {
    const Checker& checker = desk.checker;
    const auto is_familiar = [this](const Explanation& explanation, const std::string& baseline) {
      const std::scoped_lock lock(mutex_);
      return registry_.is_familiar(explanation, baseline);
    };
    // A shrink tries some hundreds of cases, of which about a third need a new kernel.
    const Seconds compiling(150 * checker.identity().compile_seconds);
    const ShrinkSettings shrinking{
        settings_.shrink_time_limit + compiling,
        [this] { return is_interrupted(); },
        true,
        [&](const Explanation& each) { return is_interrupted() || is_familiar(each, "new"); },
        6,
        suspect.stays_gross()};
    Finding finding = investigate(suspect.failing(), suspect.fault(), checker, shrinking);
    // The suspect was cut down in a used worker, where it may have failed only through what the whole case did there.
    if (finding.rate.failures == 0 && suspect.failing() != drawn)
      finding = investigate(drawn, fault, checker, shrinking);
    if (finding.rate.failures == 0) {
      const auto latest = [&](Index count) { return history(desk, drawn.options, count); };
      if (auto traced = investigate_history(latest, drawn, fault, checker, shrinking)) finding = std::move(*traced);
    }
    if (desk.baseline && !is_interrupted()) finding.baseline = baseline_label(finding, *desk.baseline);
    if (hooks_.complete && !is_interrupted() && !is_familiar(finding.explanation, finding.baseline))
      hooks_.complete(finding, checker);
    // A variant that passed may still have damaged the heap, and the next case would take the blame.
    if (!is_named_failure(finding.explanation)) checker.executor().forget(drawn.options);
    return finding;
  }

  /// The last cases that went to the worker for these options. They are made again, so only their indices are kept.
  std::vector<Case> history(const Desk& desk, const Options& options, Index count) const {
    Executor& executor = desk.checker.executor();
    std::vector<Case> cases;
    for (auto index = desk.recent.rbegin(); index != desk.recent.rend() && std::ssize(cases) < count; ++index) {
      Case earlier = generate_(settings_.seed, *index);
      // Each worker has an identity of its own.
      if (&executor.identity(earlier.options) == &executor.identity(options)) cases.push_back(std::move(earlier));
    }
    std::ranges::reverse(cases);
    return cases;
  }

  static constexpr std::size_t longest_history = 4096;

  const CaseSource& generate_;
  const OpTable& ops_;
  const CampaignSettings& settings_;
  const CampaignHooks& hooks_;
  const Clock::time_point started_ = Clock::now();
  double seconds_before_;

  std::mutex mutex_;
  std::condition_variable ended_;
  Registry registry_;
  Progress& progress_ = registry_.progress();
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
