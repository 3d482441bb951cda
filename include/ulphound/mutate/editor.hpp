// One step of mutation: draws edits until one gives a valid case that is new, affordable and worth running.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "ulphound/mutate/graph_edits.hpp"
#include "ulphound/mutate/value_edits.hpp"

namespace ulphound {
namespace detail::mutation {

struct Kind {
  void (*apply)(Case&, const Context&);
  int weight;
};

/// The mutations and their weights. A mutation that often does not apply, or is often refused, has extra weight.
inline constexpr std::array<Kind, 14> kinds{{{change_extent, 36},
                                             {change_rank, 4},
                                             {change_attribute, 30},
                                             {change_dtype, 18},
                                             {change_layout, 13},
                                             {change_data, 7},
                                             {change_element, 2},
                                             {change_constancy, 1},
                                             {change_option, 6},
                                             {change_exposure, 5},
                                             {insert_op, 14},
                                             {exchange_op, 12},
                                             {remove_op, 5},
                                             {splice, 6}}};

/// Nothing keeps computed indices in range once a graph has changed, so each becomes a leaf. Drawn indices are made
/// to span their axis again.
inline void settle_indices(Graph& graph, const OpTable& ops, Random& random) {
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    if (graph.nodes[index].is_leaf()) continue;
    const std::optional<Indexing> indexing = infer_node(graph, graph.nodes[index], ops).indexing;
    if (!indexing) continue;
    ValueId& id = graph.nodes[index].operands[indexing->slot];
    if (!graph.is_leaf(id)) {
      id = graph.add_value({{}, graph.type(id), {}});
      Node leaf{"input", {}, {id}, {}, index_fill(draw_fill_seed(random), indexing->extent)};
      graph.nodes.insert(graph.nodes.begin() + index, std::move(leaf));
    } else if (auto* fill = std::get_if<Fill>(&graph.nodes[graph.producer(id)].data)) {
      *fill = index_fill(fill->seed, indexing->extent, fill->kind == Fill::Kind::index && fill->offset < 0);
    }
  }
}

/// Brings up to date the dtypes that are not free to choose, and the literals whose elements now share an address.
inline void settle_values(Graph& graph, const OpTable& ops) {
  for (Node& node : graph.nodes) {
    if (node.is_leaf()) {
      const Value& leaf = graph.values[node.result()];
      const auto* literal = std::get_if<Tensor>(&node.data);
      if (literal != nullptr && literal->type.rank() > 0 && overlaps_itself(leaf.type.shape, leaf.layout))
        node.data = leaf_tensor(leaf, node.data);
      continue;
    }
    const std::vector<Type> types = infer_node(graph, node, ops).types;
    for (std::size_t i = ops.at(node.op).traits.keeps_dtype ? 0 : 1; i < node.results.size(); ++i)
      graph.values[node.results[i]].type.dtype = types[i].dtype;
  }
}

}  // namespace detail::mutation

/// Thread-safe. A step depends on its arguments and the settings, and on nothing else.
class Editor {
 public:
  /// About the most elements that a case grows to, unless a step is given another limit.
  static constexpr double usual_limit = 0x1p15;

  /// `ops` must outlive the editor.
  explicit Editor(const OpTable& ops, GeneratorSettings settings = {})
      : ops_(&ops), settings_(std::move(settings)), plausibility_(ops) {
    for (const std::string& name : settings_.scope.ops) ops.at(name);
    require(!settings_.scope.dtypes.empty(), "there is no dtype to draw from");
    if (settings_.profiles.empty()) settings_.profiles = {{{}, detail::support_for_everything(ops)}};
    for (const Profile& profile : settings_.profiles)
      menus_.push_back(detail::make_menu(ops, profile.support, settings_.scope));
  }

  /// A valid case, one edit away from `which`. That edit may be to splice `donor` on.
  /// It is `which` again only if no edit is found, as for a case with no op.
  Case step(const Case& which, const Case& donor, std::uint64_t seed, double limit = usual_limit) const {
    using detail::mutation::kinds;
    std::vector<int> weights;
    for (const auto& kind : kinds) weights.push_back(kind.weight);
    const Origin origin = origin_of(which, limit);
    Random random(seed);
    for (int attempt = 0; attempt < 256; ++attempt) {
      const auto apply = kinds[random.weighted(weights)].apply;
      if (std::optional<Case> mutant = attempted(origin, donor, apply, random.next())) return std::move(*mutant);
    }
    return origin.which;
  }

  /// `which` with `donor` appended, reading one of its outputs. Nothing, if no attempt joins the two.
  std::optional<Case> spliced(const Case& which, const Case& donor, std::uint64_t seed,
                              double limit = usual_limit) const {
    const Origin origin = origin_of(which, limit);
    std::optional<Case> joined;
    for (std::uint64_t attempt = 0; attempt < 4 && !joined; ++attempt)
      joined = attempted(origin, donor, detail::mutation::splice, mix(seed, attempt));
    return joined;
  }

  /// Whether the backend says that it has each of the case's ops, in those dtypes.
  bool is_supported(const Case& which) const { return menus_[profile_of(which)].covers(which.graph, *ops_); }

  /// The case as its mutants start from it: pruned, renamed, and without the options that the backend does not list,
  /// such as a pinned kernel or a trial, which suit only the original.
  Case plain(Case which) const {
    std::erase_if(which.options, [&](const auto& option) {
      const auto sets = [&](const Profile& profile) { return profile.options.contains(option.first); };
      return std::ranges::count(settings_.options, option.first, &OptionSpec::name) == 0 &&
             std::ranges::none_of(settings_.profiles, sets);
    });
    prune(which.graph);
    name_values(which.graph);
    return which;
  }

  const detail::mutation::Plausibility& plausibility() const { return plausibility_; }

 private:
  /// The case being mutated, with its cost, plausibility and support. A mutant need be no better in these than its
  /// origin.
  struct Origin {
    Case which;
    double cost = 0;
    double limit = 0;
    detail::mutation::Doubts doubts;
    bool supported = false;
  };

  Origin origin_of(const Case& given, double limit) const {
    Case which = plain(given);
    const double cost = detail::elements_or_steps(which.graph, *ops_);
    const detail::mutation::Doubts doubts = plausibility_.doubts_about(which.graph);
    const bool supported = is_supported(which);
    return {std::move(which), cost, std::max(cost, limit), doubts, supported};
  }

  std::size_t profile_of(const Case& which) const {
    std::size_t index = menus_.size() - 1;
    while (index > 0 && !std::ranges::includes(which.options, settings_.profiles[index].options)) --index;
    return index;
  }

  std::optional<Case> attempted(const Origin& origin, const Case& donor,
                                void (*apply)(Case&, const detail::mutation::Context&), std::uint64_t seed) const {
    using namespace detail::mutation;
    Index largest = 256;
    for (const Value& value : origin.which.graph.values) largest = std::max(largest, value.type.count());
    Draw draw(seed, largest);
    const std::size_t profile = profile_of(origin.which);
    const double room = origin.limit / std::max(origin.cost, 1.0);
    const Context context{*ops_,           settings_, plausibility_, settings_.profiles[profile].support,
                          menus_[profile], donor,     room,          draw};
    const auto edit = [&](Case& which) {
      apply(which, context);
      Graph& graph = which.graph;
      prune(graph);
      require(static_cast<double>(graph.leaf_elements()) <= origin.limit, "the leaves are too large");
      detail::infer_shapes(graph, *ops_);
      settle_indices(graph, *ops_, draw.random);
      settle_values(graph, *ops_);
      require(detail::elements_or_steps(graph, *ops_) <= origin.limit, "the case costs too much");
      require(hollow_of(graph) <= std::max(hollow_of(origin.which.graph), 0x1p20), "an empty tensor is too wide");
      require(keeps_to_scope(origin.which.graph, graph), "the edit adds what was not asked for");
      // A few mutants skip the test of wide bounds, as the estimate is rough. Fewer still skip the test of support, to
      // see that the backend refuses them cleanly.
      const bool bold = draw.random.chance(0.05);
      const Doubts doubts =
          bold ? plausibility_.doubts_about(graph) : plausibility_.sharpen(graph, origin.doubts.blurs);
      require(doubts.breaches <= origin.doubts.breaches, "an operand does not suit its op");
      require(bold || doubts.blurs <= origin.doubts.blurs, "the bounds would be wide");
      require(!origin.supported || draw.random.chance(0.005) || is_supported(which), "the backend lacks it");
    };
    std::optional<Case> mutant = detail::edited(origin.which, edit, *ops_);
    if (mutant) name_values(mutant->graph);
    return mutant == origin.which ? std::nullopt : std::move(mutant);
  }

  bool keeps_to_scope(const Graph& before, const Graph& after) const {
    const Scope& scope = settings_.scope;
    DTypeSet dtypes = scope.dtypes | detail::auxiliary_dtypes;
    for (const Value& value : before.values) dtypes = dtypes | DTypeSet{value.type.dtype};
    const auto is_allowed = [&](const Node& node) {
      return dtypes.has(after.type(node.result()).dtype) &&
             (node.is_leaf() || scope.ops.empty() || contains(scope.ops, node.op) ||
              std::ranges::count(after.nodes, node.op, &Node::op) <=
                  std::ranges::count(before.nodes, node.op, &Node::op));
    };
    const Index most_ops = std::min<Index>(scope.max_nodes, settings_.slow_to_compile ? 3 : 12);
    return after.op_count() <= std::max(before.op_count(), most_ops) && std::ranges::all_of(after.nodes, is_allowed);
  }

  const OpTable* ops_;
  GeneratorSettings settings_;
  detail::mutation::Plausibility plausibility_;
  std::vector<detail::Menu> menus_;  ///< One for each profile.
};

}  // namespace ulphound
