// The search for cliffs: grows each case, times it against its rivals, and confirms, shrinks and groups what it finds.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/bench/cliff_shrink.hpp"
#include "ulphound/generate/generator.hpp"

namespace ulphound {

struct CliffCounts {
  Index cases = 0;
  Index timed = 0;        ///< Cases that were right.
  Index compared = 0;     ///< The timed cases that were slow enough to compare with rivals.
  Index rivals = 0;       ///< That ran.
  Index unconfirmed = 0;  ///< Seeming cliffs that did not hold up.
  Index wrong = 0;        ///< Judged runs with a fault.
};

class CliffSearch {
 public:
  /// `checker` must outlive the search. Once `interrupted` says so, a cliff in hand is kept as it is.
  CliffSearch(const Checker& checker, Scope scope, const CliffSettings& settings,
              std::function<bool()> interrupted = {})
      : generate_(checker.ops(), detail::cliffs::generator_settings(checker.executor().support({}), std::move(scope))),
        survey_(checker, settings, std::move(interrupted)) {}

  const std::vector<Cliff>& cliffs() const { return cliffs_; }
  const CliffCounts& counts() const { return counts_; }
  /// Why the latest case that got no time got none.
  const std::string& last_refusal() const { return survey_.last_refusal(); }

  /// Examines the next generated case. A new cliff is added at the end of `cliffs()`.
  void step() {
    const auto seed = mix(survey_.settings().seed, static_cast<std::uint64_t>(counts_.cases++));
    Random random(scramble(seed));
    const Case drawn = detail::cliffs::with_plain_attributes(generate_(seed), ops());
    std::optional<TimedCase> slow = at_a_telling_size(drawn, random);
    counts_.timed += slow ? 1 : 0;
    if (slow && slow->seconds >= survey_.settings().floor_seconds) {
      ++counts_.compared;
      for (Candidate& candidate : candidates(*slow, random)) pursue(std::move(candidate), random);
    }
    counts_.wrong = survey_.wrong_results();
  }

 private:
  using Candidate = detail::cliffs::Candidate;
  using Site = detail::cliffs::Site;

  static constexpr std::size_t most_neighbours = 8;

  /// Judging costs far more than a good kernel does, so only a case that proves quick grows to the largest size.
  std::optional<TimedCase> at_a_telling_size(const Case& drawn, Random& random) {
    using detail::cliffs::grown;
    const CliffSettings& settings = survey_.settings();
    const double modest = settings.largest_cost / static_cast<double>(8 << random.between(0, 2));
    std::optional<TimedCase> timed = survey_.judged_time(grown(drawn, modest, ops(), random));
    if (!timed || timed->seconds >= 2 * settings.floor_seconds) return timed;
    const double enough =
        detail::elements_or_steps(timed->which.graph, ops()) * settings.floor_seconds / timed->seconds;
    // A case that stays under `floor_seconds` even at the largest size cannot be a cliff.
    if (enough > 2 * settings.largest_cost) return timed;
    return survey_.judged_time(grown(timed->which, std::min(6 * enough, settings.largest_cost), ops(), random));
  }

  /// The fastest other kernel, and each larger neighbour, that seems to win.
  std::vector<Candidate> candidates(TimedCase& slow, Random& random) {
    std::vector<detail::cliffs::Neighbour> rivals = detail::cliffs::larger_neighbours(slow.which, ops());
    random.shuffle(rivals);
    rivals.resize(std::min(rivals.size(), most_neighbours));
    std::vector<Candidate> found;
    if (std::optional<TimedCase> fast = fastest_other_kernel(slow, random)) found.push_back({{slow, std::move(*fast)}});
    for (const auto& [which, padding] : rivals) {
      const std::optional<double> hint = survey_.unjudged_time(which);
      counts_.rivals += hint ? 1 : 0;
      if (std::optional<TimedCase> fast = survey_.winner(slow, which, hint, survey_.settings().ratio))
        found.push_back({{slow, std::move(*fast)}, padding});
    }
    return found;
  }

  std::optional<TimedCase> fastest_other_kernel(TimedCase& slow, Random& random) {
    std::set<std::string> kernels;
    for (const Step& step : slow.steps) kernels.insert(step.alternatives.begin(), step.alternatives.end());
    std::optional<TimedCase> fastest;
    for (const std::string& kernel : kernels) {
      // Reference kernels would take most of the time, so a kernel that has lost heavily twice in a row is seldom
      // tried.
      Index& losses = heavy_losses_[{slow.kernels(), kernel}];
      if (losses >= 2 && !random.chance(0.1)) continue;
      const Case pinned = on_kernel(slow.which, kernel);
      const std::optional<double> hint = survey_.unjudged_time(pinned);
      if (!hint) continue;
      ++counts_.rivals;
      losses = *hint > 4 * slow.seconds ? losses + 1 : 0;
      if (fastest && fastest->seconds <= *hint) continue;
      if (std::optional<TimedCase> other = survey_.winner(slow, pinned, hint, survey_.settings().ratio))
        fastest = std::move(other);
    }
    return fastest;
  }

  void pursue(Candidate candidate, Random& random) {
    const Site first_site = Site::of(candidate.cliff);
    if (is_known(first_site) || survey_.is_interrupted()) return;
    std::optional<Cliff> cliff = survey_.confirmed(candidate.cliff, random);
    if (!cliff) {
      counts_.unconfirmed += survey_.is_interrupted() ? 0 : 1;
      return;
    }
    candidate.cliff = *cliff;
    if (Cliff small = shrunk(std::move(candidate), survey_); small.slow.which != cliff->slow.which)
      cliff = survey_.confirmed(std::move(small), random).value_or(*cliff);
    const Site site = Site::of(*cliff);
    const bool is_new = !is_known(site);
    if (is_new) {
      cliff->first_case = counts_.cases - 1;
      sites_.emplace_back(site, cliffs_.size());
      cliffs_.push_back(std::move(*cliff));
      last_hits_.push_back(counts_.cases);
    }
    sites_.emplace_back(first_site, *cliff_at(site));
  }

  std::optional<std::size_t> cliff_at(const Site& site) const {
    const auto known = std::ranges::find_if(sites_, [&](const auto& each) { return each.first.explains(site); });
    return known == sites_.end() ? std::nullopt : std::optional(known->second);
  }

  /// Counts a hit, once for each case.
  bool is_known(const Site& site) {
    const std::optional<std::size_t> index = cliff_at(site);
    if (index && std::exchange(last_hits_[*index], counts_.cases) != counts_.cases) ++cliffs_[*index].hits;
    return index.has_value();
  }

  const OpTable& ops() const { return survey_.checker().ops(); }

  Generator generate_;
  detail::cliffs::Survey survey_;
  CliffCounts counts_;
  std::vector<Cliff> cliffs_;
  std::vector<Index> last_hits_;                     ///< For each cliff, the number of cases at its latest hit.
  std::vector<std::pair<Site, std::size_t>> sites_;  ///< Of each cliff, both as it was met and as it was shrunk.
  /// By default kernels and rival kernel: how many times in a row the rival has lost heavily.
  std::map<std::pair<std::set<std::string>, std::string>, Index> heavy_losses_;
};

}  // namespace ulphound
