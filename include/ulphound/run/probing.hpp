// Checks a case that a user gave: on its own data, and then on probe data where those cannot show a lost term.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <variant>
#include <vector>

#include "ulphound/generate/probes.hpp"
#include "ulphound/run/checker.hpp"

namespace ulphound {
namespace detail {

/// A fill stands for any data of its kind. Listed data mean just those values, unless they are a mask or
/// the like, which comes after the operands that are summed.
inline bool has_only_drawn_data(const Graph& graph, const Node& node) {
  return std::ranges::none_of(node.operands.begin(),
                              node.operands.begin() + std::min<Index>(std::ssize(node.operands), 3), [&](ValueId id) {
                                return id != omitted && graph.is_leaf(id) &&
                                       std::holds_alternative<Tensor>(graph.nodes[graph.producer(id)].data);
                              });
}

/// A long sum gets its probes, as they show a narrow accumulator too. A costly one gets them only if it needs them.
inline bool calls_for_probes(const Graph& graph, Index terms, const Result& own) {
  if (own.verdict == Verdict::inconclusive) return true;
  const bool hides_a_term = own.tally.coarsest * std::sqrt(static_cast<double>(terms)) > 0.5;
  return terms >= long_sum && (graph.leaf_elements() < Index{1} << 24 || hides_a_term);
}

}  // namespace detail

/// As `Checker::replay`. If a probe fails, `which` becomes that probe's case. A case whose random data left it
/// `inconclusive` passes if the first probe of each long sum does; its tally and its error stay those of its own data.
inline Result examine(Case& which, const Checker& checker, bool has_history = false) {
  constexpr Index most_probed_nodes = 8;
  Result own = checker.replay(which, has_history);
  if (own.verdict != Verdict::pass && own.verdict != Verdict::inconclusive) return own;
  const Graph& graph = which.graph;
  Index probed = 0;
  bool is_told = true;
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    const std::vector<Probe> probes = detail::probes_of(graph, node, checker.ops(), detail::long_sum);
    if (probes.empty() || !detail::calls_for_probes(graph, infer_node(graph, node, checker.ops()).terms, own)) continue;
    if (++probed > most_probed_nodes) return own;
    is_told = is_told && detail::has_only_drawn_data(graph, node);
    for (const Probe& probe : probes) {
      const bool is_first = &probe == probes.data();
      Case other = which;
      const bool is_whole = detail::apply_probe(other.graph, index, probe, checker.ops());
      Result result = checker.check(other, Placement::end);
      if (result.is_fault()) {
        which = std::move(other);
        result.message = "on probe data, " + result.message;
        return result;
      }
      is_told = is_told && (!is_first || (is_whole && result.verdict == Verdict::pass));
      ++own.probes;
    }
  }
  if (probed > 0 && is_told) {
    own.verdict = Verdict::pass;
    own.message.clear();
  }
  return own;
}

}  // namespace ulphound
