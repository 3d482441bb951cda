// Makes valid cases near a user's own. Case k depends on the seeds, the settings, the seed and k, and on nothing else.
//
// mutate/ explores around seeds, which here are the user's cases. A `Mutator` first replays them, and then applies a
// few random edits to one of them for each case. A large seed is cut into windows of a few nodes (windows.hpp), whose
// extents are trimmed to a cost limit (extents.hpp). An `Editor` (editor.hpp) makes one edit: it draws a mutation from
// value_edits.hpp or graph_edits.hpp, gives it a `Context` (context.hpp), and retries until the mutant is valid,
// affordable and no less plausible than its parent (plausibility.hpp).
//
//   const Mutator mutator(ops, GeneratorSettings{}, load_cases("layer.ulp", ops));
//   const Case mutant = mutator(/*seed=*/1, mutator.opening_count());  // The first case after the replays.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ulphound/mutate/windows.hpp"

namespace ulphound {

/// Draws the cases of a campaign around some seed cases. Thread-safe.
class Mutator {
 public:
  /// `ops` must outlive the mutator. Throws InputError if a seed is invalid, or if none has an op to start from.
  Mutator(const OpTable& ops, GeneratorSettings settings, std::vector<Case> seeds)
      : ops_(&ops), editor_(ops, std::move(settings)) {
    for (Case& seed : seeds) add_seed(std::move(seed));
    require(!lineages_.empty(), "there is nothing to mutate: no seed has an op that can be run at a bounded cost");
  }

  /// How many cases come first, unmutated: the seeds, and the windows of the large ones.
  Index opening_count() const { return std::ssize(openings_); }

  /// Case `index` of the campaign with this seed.
  Case operator()(std::uint64_t seed, Index index) const {
    if (index < opening_count()) return openings_[index];
    Random random(mix(seed, static_cast<std::uint64_t>(index)));
    const double drawn_limit = Editor::usual_limit * static_cast<double>(1 << (2 * random.weighted({75, 20, 5})));
    const Case start = editor_.plain(draw_start(random, drawn_limit));
    const Case& donor = draw_base(random).which;
    const double limit = std::max(drawn_limit, 2 * elements_or_steps(start));
    // Most mutants are close to their seed. A few wander, so that a long campaign on a small seed does not run dry.
    Index steps =
        random.chance(0.15) ? random.between(6, 16) : 1 + static_cast<Index>(random.weighted({3, 4, 4, 3, 2}));
    Case mutant = start;
    for (; steps > 0 || (mutant == start && steps > -8); --steps)
      mutant = editor_.step(mutant, donor, random.next(), limit);
    return mutant;
  }

 private:
  /// The highest cost of a window, or of a seed that is mutated whole.
  static constexpr double most_mutated = 16 * Editor::usual_limit;
  /// The highest cost of a seed that is run once unchanged.
  static constexpr double most_replayed = 16 * most_mutated;
  static constexpr Index most_ops = 32;

  struct Base {
    Case which;
    /// Set only for a window, which is trimmed anew for each mutant: the index in `openings_` to use if trimming fails.
    std::optional<Index> opening;
  };

  /// What one seed's mutants start from: the whole seed, if it is small and supported, and then its windows.
  using Lineage = std::vector<Base>;

  double elements_or_steps(const Case& which) const { return detail::elements_or_steps(which.graph, *ops_); }

  void add_seed(Case seed) {
    using namespace detail::mutation;
    validate(seed.graph, *ops_);
    prune(seed.graph);
    const Index op_count = seed.graph.op_count();
    if (op_count == 0) return;
    const double cost = op_count > most_ops ? infinity : elements_or_steps(seed);
    if (cost <= most_replayed) openings_.push_back(seed);
    Lineage lineage;
    if (cost <= most_mutated && editor_.is_supported(seed)) lineage.push_back({seed, {}});
    if (lineage.empty() || op_count > 2 * static_cast<Index>(longest_window)) {
      for (Case& window : windows_of(editor_.plain(std::move(seed)), *ops_, editor_)) {
        Random random(lineage.size());
        std::optional<Case> opening = trimmed(window, most_mutated, *ops_, random);
        if (!opening) continue;
        lineage.push_back({std::move(window), opening_count()});
        openings_.push_back(std::move(*opening));
      }
    }
    if (!lineage.empty()) lineages_.push_back(std::move(lineage));
  }

  const Base& draw_base(Random& random) const {
    const Lineage& lineage = lineages_[random.between(0, std::ssize(lineages_) - 1)];
    const bool whole = !lineage.front().opening && random.chance(0.4);
    return lineage[whole ? 0 : random.between(0, std::ssize(lineage) - 1)];
  }

  /// A window is trimmed to half of the limit, which leaves it room to grow.
  Case draw_start(Random& random, double limit) const {
    const Base& base = draw_base(random);
    if (!base.opening) return base.which;
    return detail::mutation::trimmed(base.which, limit / 2, *ops_, random).value_or(openings_[*base.opening]);
  }

  const OpTable* ops_;
  Editor editor_;
  std::vector<Case> openings_;
  std::vector<Lineage> lineages_;
};

}  // namespace ulphound
