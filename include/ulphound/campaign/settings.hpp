// What a campaign is given: where its cases come from, when it ends, and whom it tells.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "ulphound/campaign/known_fault.hpp"
#include "ulphound/generate/settings.hpp"
#include "ulphound/run/trials/plan.hpp"

namespace ulphound {

/// Asks the backend what it supports under each value of its per-process options.
inline GeneratorSettings settings_for(Executor& executor, Scope scope = {}) {
  GeneratorSettings settings{std::move(scope),
                             {{{}, executor.support({})}},
                             {},
                             executor.identity({}).contract.special_values,
                             executor.identity({}).compile_seconds >= 1};
  settings.largest_budget = std::min(
      settings.largest_budget, static_cast<Index>(32 * std::clamp(executor.identity({}).slowest_rate, 4096.0, 1e9)));
  settings.vast_strides = executor.identity({}).takes_vast_strides;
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
  bool steers = false;  ///< Run only the cases that are least like those before: see steering.hpp.
  KnownFaults known{};  ///< Those of the ledger that was applied to the campaign's progress.
};

/// The hooks are called one at a time, except for the three that connect and `complete`.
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
  /// As `connect`, for the baseline build, which decides whether a finding is new or old.
  std::function<std::unique_ptr<Executor>()> connect_baseline{};
  /// Adds to a finding that may start a family, on its job's thread and with its job's checker.
  std::function<void(Finding&, const Checker&)> complete{};
  /// Given another form of a fault that is already filed.
  std::function<void(const Finding&, const Family&)> varied{};
};

}  // namespace ulphound
