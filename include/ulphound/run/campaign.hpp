// A campaign: generate, check and investigate cases on several jobs, until a count or a time is reached.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "ulphound/generate/generator.hpp"
#include "ulphound/run/finding.hpp"
#include "ulphound/run/progress.hpp"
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

/// The hooks are called one at a time.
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
  Campaign(const Generator& generate, const OpTable& ops, const CampaignSettings& settings, const CampaignHooks& hooks,
           Progress progress)
      : generate_(generate),
        ops_(ops),
        settings_(settings),
        hooks_(hooks),
        progress_(std::move(progress)),
        claimed_(progress_.next) {}

  Progress run() {
    std::vector<std::jthread> jobs;
    std::unique_lock lock(mutex_);
    try {
      for (; running_ < settings_.jobs; ++running_) jobs.emplace_back([this] { work(); });
      while (!ended_.wait_for(lock, std::chrono::milliseconds(100), [&] { return running_ == 0; })) {
        if (hooks_.tick) hooks_.tick(progress_);
      }
    } catch (...) {
      fail();
    }
    lock.unlock();
    jobs.clear();
    if (failure_) std::rethrow_exception(failure_);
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

  void work() {
    try {
      const std::unique_ptr<Executor> executor = hooks_.connect();
      const std::unique_ptr<Executor> second = hooks_.connect_second ? hooks_.connect_second() : nullptr;
      const Checker checker(*executor, ops_, settings_.case_time_limit, second.get());
      while (const std::optional<Index> turn = claim()) try_case(*turn, checker);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      fail();
    }
    const std::scoped_lock lock(mutex_);
    --running_;
    ended_.notify_one();
  }

  void try_case(Index turn, const Checker& checker) {
    const Index index = index_of(turn);
    Case drawn = generate_(settings_.seed, index);
    settings_.trials.apply(drawn, index, ops_);
    const bool inexact = has_inexact_data(drawn.graph);
    // Most overruns are at the end.
    const std::uint64_t luck = scramble(static_cast<std::uint64_t>(index));
    const Placement placement = luck % 4 == 3 ? Placement::front : Placement::end;
    const Result first = checker.check_sample(drawn, placement, luck);
    std::optional<Result> retry;
    if (first.verdict == Verdict::inconclusive)
      retry = checker.check_sample(drawn = made_plain(drawn), placement, luck);

    std::optional<std::size_t> family;
    std::optional<Finding> finding;
    if (const Result& last = retry ? *retry : first; last.is_fault()) {
      if (const std::scoped_lock lock(mutex_); hooks_.failed) hooks_.failed(index);
      family = recognise(drawn, last, checker);
      // A shrink tries some hundreds of cases, of which about a third need a new kernel.
      const Seconds compiling(150 * checker.identity().compile_seconds);
      const ShrinkSettings shrinking{settings_.shrink_time_limit + compiling, [this] { return is_interrupted(); }, true,
                                     [this](const Explanation& explanation) { return is_familiar(explanation); }};
      if (!family) finding = investigate(drawn, last, checker, shrinking);
      // A variant that passed may still have damaged the heap, and the next case would take the blame.
      if (finding && !is_named_failure(finding->explanation)) checker.executor().forget(finding->shrunk.options);
    }

    const std::scoped_lock lock(mutex_);
    ++progress_.cases;
    progress_.inexact_cases += inexact ? 1 : 0;
    ++progress_.verdicts[first.verdict];
    if (retry) ++progress_.retries[retry->verdict];
    progress_.elements += first.tally;
    for (const std::string& trial : first.trials) ++progress_.trials[trial];
    progress_.done_ahead.insert(turn);
    while (progress_.done_ahead.erase(progress_.next) > 0) ++progress_.next;
    if (family) ++progress_.families[*family].hits;
    if (finding) file(*finding, index);
  }

  bool is_familiar(const Explanation& explanation) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(progress_.families,
                               [&](const Family& family) { return same_family(family.explanation, explanation); });
  }

  /// A family's 4th, 8th, 16th ... hit is shrunk all the same, lest a second fault hide behind the first.
  std::optional<std::size_t> recognise(const Case& failing, const Result& fault, const Checker& checker) {
    std::unique_lock lock(mutex_);
    const std::vector<Family> families = progress_.families;
    lock.unlock();
    for (std::size_t i = 0; i < families.size(); ++i) {
      if (!belongs_to(families[i].explanation, failing, fault, checker)) continue;
      const auto hit = static_cast<std::uint64_t>(families[i].hits + 1);
      const bool audit = hit >= 4 && std::has_single_bit(hit) && fault.verdict != Verdict::hang &&
                         !is_named_failure(families[i].explanation);
      return audit ? std::nullopt : std::optional(i);
    }
    return std::nullopt;
  }

  void file(const Finding& finding, Index index) {
    for (Family& family : progress_.families) {
      if (family.id != finding.id && !same_family(family.explanation, finding.explanation)) continue;
      ++family.hits;
      return;
    }
    const Graph& graph = finding.shrunk.graph;
    progress_.families.push_back({finding.id,
                                  finding.result.verdict,
                                  graph.op_count(),
                                  graph.leaf_elements(),
                                  1,
                                  index,
                                  {},
                                  finding.explanation,
                                  finding.diagnosis});
    if (hooks_.found) hooks_.found(finding, progress_);
  }

  const Generator& generate_;
  const OpTable& ops_;
  const CampaignSettings& settings_;
  const CampaignHooks& hooks_;
  const Clock::time_point started_ = Clock::now();

  std::mutex mutex_;
  std::condition_variable ended_;
  Progress progress_;
  Index claimed_;
  Index running_ = 0;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
};

}  // namespace detail

/// Goes on from `progress`, and returns the sum of that and this run.
inline Progress run_campaign(const Generator& generate, const OpTable& ops, const CampaignSettings& settings,
                             const CampaignHooks& hooks, Progress progress = {}) {
  require(settings.jobs >= 1, "a campaign needs at least one job");
  require(settings.shard >= 0 && settings.shard < settings.shards, "there is no shard {} of {}", settings.shard,
          settings.shards);
  return detail::Campaign(generate, ops, settings, hooks, std::move(progress)).run();
}

}  // namespace ulphound
