// Makes random valid cases. A case depends on its seed and the settings, and on nothing else.
//
// generate/ draws a case in stages. The settings (settings.hpp) and the backend's support give a menu of ops and dtypes
// (menu.hpp), and the case's index decides whether it is large (ladder.hpp). grower.hpp then adds one node at a time:
// patterns.hpp picks the op, the op's rule proposes shapes, data.hpp fills the new leaves, and estimate.hpp rejects a
// node whose bound would be too wide. Some graphs are instead one op written out (longhand.hpp), or get training steps
// (training.hpp) or loaded parameters (loading.hpp). layouts.hpp then lays out the values.
//
//   const Generator generator(standard_ops(), {.scope = {.ops = {"matmul", "add"}, .max_nodes = 3}});
//   const Case which = generator(/*seed=*/1, /*index=*/0);
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ulphound/generate/grower.hpp"
#include "ulphound/generate/layouts.hpp"
#include "ulphound/generate/loading.hpp"
#include "ulphound/generate/longhand.hpp"
#include "ulphound/generate/training.hpp"
#include "ulphound/graph/probe_data.hpp"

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
    require(settings_.effort >= 0, "the effort cannot be {}", settings_.effort);
    const Support everything = detail::support_for_everything(ops);
    wild_ = {{{}, everything}, detail::make_menu(ops, everything, scope)};
    require(!wild_.menu.entries.empty(), "none of these ops can be drawn by itself");
    if (scope.ops.empty()) {
      patterns_ = wild_.menu;
      std::erase_if(patterns_.entries, [](const detail::MenuEntry& each) { return each.op->longhand == nullptr; });
    }
    for (const Profile& profile : settings_.profiles) {
      detail::Menu menu = detail::make_menu(ops, profile.support, scope);
      if (!menu.entries.empty() && (menu.has_kernels() || !scope.ops.empty()))
        sources_.push_back({profile, std::move(menu)});
    }
  }

  /// A small case.
  Case operator()(std::uint64_t seed) const { return within(0, seed); }

  /// Case `index` of the campaign with this seed.
  Case operator()(std::uint64_t seed, Index index) const {
    return within(budget_of(index), mix(seed, static_cast<std::uint64_t>(index)));
  }

  /// The cost budget of case `index` (see ladder.hpp), or 0 for a small case. With many ops, small cases have more to
  /// find, so large ones are drawn less often.
  Index budget_of(Index index) const {
    const bool has_many_ops = (sources_.empty() ? wild_ : sources_.front()).menu.entries.size() > 16;
    const Index budget = detail::rung_of(index, settings_.effort / (has_many_ops ? 4 : 1));
    return settings_.scope.min_nodes > 2 ? 0 : std::min(budget, settings_.largest_budget);
  }

  /// A large case that costs about `budget`, or a small one for 0.
  Case within(Index budget, std::uint64_t seed) const {
    Random random(seed);
    const Source& source = draw_source(random);
    const Scope& scope = settings_.scope;
    const bool trains = random.chance(training_share()) && (budget == 0 || training_share() == 1);
    const Index few = trains ? random.between(1, 3) : 1 + static_cast<Index>(random.chance(0.25));
    const bool fuses = !trains && budget == 0 && scope.min_nodes <= 2 && scope.max_nodes >= 2 &&
                       source.menu.has_epilogues() && random.chance(fused_share);
    const Index nodes = fuses ? std::min<Index>(2 + static_cast<Index>(random.chance(0.15)), scope.max_nodes)
                        : trains || budget > 0 ? std::clamp(few, scope.min_nodes, scope.max_nodes)
                                               : draw_node_count(source.menu, random);
    // A thin case has one long axis, which exceeds a 16-bit index or a GPU's launch grid at far less cost than a model.
    const bool is_thin = budget >= Index{1} << 19 && budget <= Index{1} << 21 && random.chance(0.2);
    const Focus focus = trains       ? Focus::training
                        : is_thin    ? Focus::long_axis
                        : budget > 0 ? Focus::large
                        : fuses      ? Focus::general
                                     : draw_focus(random, nodes);
    if (focus != Focus::large) budget = is_thin && !trains ? Index{1} << 18 : draw_budget(random, focus, nodes);
    if (fuses) budget = std::max<Index>(budget, 2048);
    Draw draw(random.next(), budget, focus);
    draw.has_special_values = settings_.special_values;
    if (settings_.slow_to_compile && random.chance(0.6)) draw.decide("mixed dtypes", true);
    if (fuses) aim_at_fusion(draw);
    const std::optional<Graph> pattern =
        focus == Focus::general && !fuses ? draw_pattern(source.menu, draw) : std::nullopt;
    Case drawn{pattern ? *pattern : detail::Grower(*ops_, source.menu, scope.dtypes, draw).grow(nodes),
               source.profile.options};
    if (trains) detail::add_training(drawn.graph, *ops_, source.menu, scope, draw);
    if ((focus == Focus::large || focus == Focus::long_axis) && random.chance(0.4)) probe(drawn.graph, random);
    if (!trains && !pattern && focus != Focus::large && loads(source.menu) &&
        random.chance(settings_.slow_to_compile ? 0.25 : 0.03))
      detail::load_parameters(drawn.graph, *ops_, source.menu, scope, random);
    detail::LayoutPlan layouts(draw, source.profile.support);
    layouts.apply(drawn.graph, *ops_);
    if (settings_.vast_strides && focus == Focus::general && nodes == 1 && random.chance(0.05))
      layouts.scatter_one(drawn.graph);
    if (focus == Focus::general && !pattern && nodes == 1 && budget <= 1024 && random.chance(0.15))
      detail::coarsen(drawn.graph, random);
    name_values(drawn.graph);
    for (const OptionSpec& option : settings_.options) {
      if (option.values.size() < 2 || !random.chance(0.3)) continue;
      drawn.options[option.name] = option.values[random.between(1, std::ssize(option.values) - 1)];
    }
    return drawn;
  }

 private:
  struct Source {
    Profile profile;
    detail::Menu menu;
  };

  static constexpr double fused_share = 0.25;

  /// One op of any kind, and then a binary op with any pattern of broadcast, mostly on a batch of images in a plain
  /// layout. Every model has such pairs, and a library fuses each pattern by a path of its own.
  static void aim_at_fusion(Draw& draw) {
    for (const char* feature : {"fused operands", "broadcast"}) draw.decide(feature, true);
    for (const char* feature : {"laid-out hidden values", "broadcast both ways"}) draw.decide(feature, false);
    if (draw.random.chance(0.25)) return;
    for (const char* feature : {"odd layouts", "any", "empty axes"}) draw.decide(feature, false);
    draw.decide("plain layouts", true);
    draw.decide("images", draw.random.chance(0.8));
  }

  /// A few cases ignore what the backend supports, to see that it refuses them cleanly.
  const Source& draw_source(Random& random) const {
    if (sources_.empty() || random.chance(0.005)) return wild_;
    return sources_[random.chance(0.2) ? 0 : random.between(0, std::ssize(sources_) - 1)];
  }

  /// Now and then, one op written out with simpler ops (see longhand.hpp), if the backend supports all of those.
  std::optional<Graph> draw_pattern(const detail::Menu& menu, Draw& draw) const {
    const Scope& scope = settings_.scope;
    const DTypeSet dtypes = scope.dtypes & real_dtypes;
    if (patterns_.entries.empty() || dtypes.empty() || !draw.random.chance(menu.rewrites_graphs ? 0.06 : 0.02))
      return std::nullopt;
    const Graph single = detail::Grower(*ops_, draw.random.chance(0.7) ? patterns_ : wild_.menu, dtypes, draw).grow(1);
    std::optional<Graph> graph = detail::written_out(single, *ops_, draw.random);
    const auto is_in_scope = [&](const Value& value) {
      return (scope.dtypes | detail::auxiliary_dtypes).has(value.type.dtype);
    };
    const bool fits = graph && graph->op_count() >= scope.min_nodes && graph->op_count() <= scope.max_nodes &&
                      std::ranges::all_of(graph->values, is_in_scope) && menu.covers(*graph, *ops_);
    return fits ? graph : std::nullopt;
  }

  /// Gives the first op's operands the data of one of its probes.
  void probe(Graph& graph, Random& random) const {
    const auto first = std::ranges::find_if_not(graph.nodes, &Node::is_leaf);
    const std::vector<Probe> probes = detail::probes_of(graph, *first, *ops_, 64);
    if (probes.empty()) return;
    // Pick among the last four: any earlier probes only repeat one census at other places.
    const Probe& chosen = probes[random.between(std::max<Index>(std::ssize(probes) - 4, 0), std::ssize(probes) - 1)];
    detail::apply_probe(graph, first - graph.nodes.begin(), chosen, *ops_, detail::draw_fill_seed(random));
  }

  double training_share() const {
    const std::vector<std::string>& named = settings_.scope.ops;
    if (ops_->find(gradient_op) == nullptr || (settings_.scope.dtypes & real_dtypes).empty()) return 0;
    if (named.empty()) return 0.06;
    return contains(named, gradient_op) || contains(named, "assign") ? 1 : 0;
  }

  /// Whether to draw cases that load parameters: only for a backend with its own `assign`, as elsewhere that is a copy.
  bool loads(const detail::Menu& menu) const {
    return &menu != &wild_.menu && settings_.scope.ops.empty() && contains(menu.whole_ops, "assign");
  }

  /// Only graphs of one or two ops get a special focus: a long axis is costly, and bounds do not follow an infinity
  /// far.
  Focus draw_focus(Random& random, Index nodes) const {
    if (nodes > 2) return Focus::general;
    constexpr std::array focuses{Focus::general, Focus::long_axis, Focus::special_values, Focus::whole_domain};
    return focuses[random.weighted({88, 3, settings_.special_values ? 5 : 0, nodes == 1 ? 12 : 0})];
  }

  static Index draw_budget(Random& random, Focus focus, Index nodes) {
    if (focus == Focus::long_axis) return Index{1} << (14 + 2 * random.weighted({5, 2, 1}));
    if (focus == Focus::training) return Index{16} << (2 * random.weighted({3, 6, 6, 3}));
    return Index{16} << (2 * random.weighted({3, 6, 6, 4, nodes < 4 ? 2 : 0, nodes < 3 ? 1 : 0}));
  }

  /// Most faults need one or two ops, and a small graph costs less.
  Index draw_node_count(const detail::Menu& menu, Random& random) const {
    const Scope& scope = settings_.scope;
    // A compiler of whole graphs takes about as long for ten ops as for one, and its passes need several.
    if (settings_.slow_to_compile && menu.rewrites_graphs && random.chance(0.6))
      return std::clamp<Index>(random.between(6, 12), scope.min_nodes, scope.max_nodes);
    if (settings_.slow_to_compile)
      return std::min(scope.min_nodes + static_cast<Index>(random.weighted({6, 3, 1})), scope.max_nodes);
    if (random.chance(0.08)) return random.between(scope.min_nodes, scope.max_nodes);
    return std::min(scope.min_nodes + static_cast<Index>(random.weighted({42, 26, 14, 8, 5, 3})), scope.max_nodes);
  }

  const OpTable* ops_;
  GeneratorSettings settings_;
  Source wild_;
  detail::Menu patterns_;  ///< The ops that have a longhand.
  std::vector<Source> sources_;
};

}  // namespace ulphound
