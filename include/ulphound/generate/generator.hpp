// Makes random valid cases. A case depends on its seed and the settings, and on nothing else.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "ulphound/generate/growth.hpp"
#include "ulphound/generate/layouts.hpp"
#include "ulphound/generate/loading.hpp"
#include "ulphound/generate/training.hpp"

namespace ulphound {

inline constexpr Index max_generated_nodes = 1000;

class Generator {
 public:
  /// `ops` must outlive the generator.
  explicit Generator(const OpTable& ops, GeneratorSettings settings = {}) : ops_(&ops), settings_(std::move(settings)) {
    const Scope& scope = settings_.scope;
    for (const std::string& name : scope.ops) ops.at(name);
    require(!scope.dtypes.empty(), "there is no dtype to draw from");
    require(scope.min_nodes >= 1 && scope.min_nodes <= scope.max_nodes && scope.max_nodes <= max_generated_nodes,
            "the number of nodes must be a range within 1..{}", max_generated_nodes);
    const Support everything = detail::support_for_everything(ops);
    wild_ = {{{}, everything}, detail::make_menu(ops, everything, scope)};
    require(!wild_.menu.entries.empty(), "none of these ops can be drawn by itself");
    for (const Profile& profile : settings_.profiles) {
      detail::Menu menu = detail::make_menu(ops, profile.support, scope);
      if (!menu.entries.empty() && (menu.has_kernels() || !scope.ops.empty()))
        sources_.push_back({profile, std::move(menu)});
    }
  }

  Case operator()(std::uint64_t seed) const {
    Random random(seed);
    const Source& source = draw_source(random);
    const Scope& scope = settings_.scope;
    const bool trains = random.chance(training_share());
    const Index nodes =
        trains ? std::clamp(random.between(1, 3), scope.min_nodes, scope.max_nodes) : draw_node_count(random);
    const Focus focus = trains ? Focus::training : draw_focus(random, nodes);
    const Index budget = draw_budget(random, focus, nodes);
    Draw draw(random.next(), budget, focus);
    if (settings_.frugal && random.chance(0.6)) draw.insist_on("mixed dtypes");
    Case drawn{detail::Grower(*ops_, source.menu, scope.dtypes, draw).grow(nodes), source.profile.options};
    if (trains) detail::add_training(drawn.graph, *ops_, source.menu, scope, draw);
    if (!trains && loads(source.menu) && random.chance(settings_.frugal ? 0.25 : 0.03))
      detail::load_parameters(drawn.graph, *ops_, source.menu, scope, random);
    detail::LayoutPlan(draw, source.profile.support).apply(drawn.graph, *ops_);
    name_values(drawn.graph);
    for (const OptionSpec& option : settings_.options) {
      if (option.values.size() < 2 || !random.chance(0.3)) continue;
      drawn.options[option.name] = option.values[random.between(1, std::ssize(option.values) - 1)];
    }
    return drawn;
  }

  /// Case `index` of the campaign with this seed.
  Case operator()(std::uint64_t seed, Index index) const {
    return (*this)(mix(seed, static_cast<std::uint64_t>(index)));
  }

 private:
  struct Source {
    Profile profile;
    detail::Menu menu;
  };

  /// A few cases ignore what the backend supports, to see that it refuses them cleanly.
  const Source& draw_source(Random& random) const {
    if (sources_.empty() || random.chance(0.005)) return wild_;
    return sources_[random.chance(0.2) ? 0 : random.between(0, std::ssize(sources_) - 1)];
  }

  double training_share() const {
    const std::vector<std::string>& named = settings_.scope.ops;
    if (ops_->find(gradient_op) == nullptr || (settings_.scope.dtypes & real_dtypes).empty()) return 0;
    if (named.empty()) return 0.06;
    return detail::contains(named, gradient_op) || detail::contains(named, "assign") ? 1 : 0;
  }

  /// Only to a framework is an assignment more than a copy.
  bool loads(const detail::Menu& menu) const {
    return &menu != &wild_.menu && settings_.scope.ops.empty() && detail::contains(menu.whole_ops, "assign");
  }

  /// A long axis is costly, and bounds do not follow an infinity far.
  Focus draw_focus(Random& random, Index nodes) const {
    return nodes > 2 ? Focus::general : static_cast<Focus>(random.weighted({92, 3, settings_.special_values ? 5 : 0}));
  }

  static Index draw_budget(Random& random, Focus focus, Index nodes) {
    if (focus == Focus::long_axis) return Index{1} << (14 + 2 * random.weighted({5, 2, 1}));
    if (focus == Focus::training) return Index{16} << (2 * random.weighted({3, 6, 6, 3}));
    return Index{16} << (2 * random.weighted({3, 6, 6, 4, nodes < 4 ? 2 : 0, nodes < 3 ? 1 : 0}));
  }

  /// Most faults need one or two ops, and a small graph costs less.
  Index draw_node_count(Random& random) const {
    const Scope& scope = settings_.scope;
    if (settings_.frugal)
      return std::min(scope.min_nodes + static_cast<Index>(random.weighted({6, 3, 1})), scope.max_nodes);
    if (random.chance(0.08)) return random.between(scope.min_nodes, scope.max_nodes);
    return std::min(scope.min_nodes + static_cast<Index>(random.weighted({42, 26, 14, 8, 5, 3})), scope.max_nodes);
  }

  const OpTable* ops_;
  GeneratorSettings settings_;
  Source wild_;
  std::vector<Source> sources_;
};

}  // namespace ulphound
