// Chooses which of a timed campaign's cases are worth running.
//
// Drawing a case costs far less than running it. So a timed campaign draws several for each that it runs, and runs
// those that are least like what has run: most faults need one or two things to meet, such as a layout and a fused
// operand, and each such pair is counted. Case k is still the same case, but it may be passed over.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "ulphound/campaign/progress.hpp"
#include "ulphound/triage/features.hpp"

namespace ulphound::detail {

/// What a library may choose its code by, for one node: each dtype, layout, attribute and sort of size, as a hash.
class Facets {
 public:
  Facets(const Case& which, const Uses& uses, const Node& node, const OpTable& ops) : graph_(which.graph) {
    for (const auto& [name, value] : which.options) add(name, hash_text(value));
    for (const auto& [name, attribute] : node.attributes) {
      const auto* mode = std::get_if<std::string>(&attribute);
      add(name, mode == nullptr ? 0 : hash_text(*mode));
    }
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
      if (node.has_operand(slot)) of_value(node.operands[slot], slot);
    }
    if (const auto* fill = std::get_if<Fill>(&graph_.nodes[uses.producer(node.operands[0])].data))
      add("data", fill->kind);
    of_shape(graph_.shape(node.operands[0]));
    ValueId stored = node.result();
    if (const Index next = uses.last_reader(stored); next >= 0 && uses.is_hidden(stored)) {
      const Node& reader = graph_.nodes[next];
      add("next", hash_text(ops.at(reader.op).traits.kind));
      for (const ValueId other : ops.at(reader.op).traits.elementwise ? reader.operands : Ints{}) {
        if (other == omitted || other == stored) continue;
        add("fused", broadcast_pattern(graph_.shape(other), graph_.shape(reader.result())));
        add("fused dtype", graph_.type(other).dtype);
        const char* layout = shared_layout_name({node.operands[0], reader.result()}, graph_);
        const Shape& full = graph_.shape(reader.result());
        fusion = mix(mix(hash_text(ops.at(node.op).traits.kind), hash_text(layout)),
                     broadcast_pattern(graph_.shape(other), full));
        // A result of one pixel fits several layouts at once, and so takes other paths.
        if (full.size() > 2 && broadcast_pattern(full, full) < 4) fusion = mix(*fusion, 1);
      }
      stored = reader.result();
    }
    of_value(stored, max_rank);
  }

  std::vector<std::uint64_t> hashes;
  std::optional<std::uint64_t> fusion;  ///< Of a fused operand: its cell in the table of `Fusions`.

 private:
  void add(std::string_view name, auto value) {
    hashes.push_back(mix(hash_text(name), static_cast<std::uint64_t>(value)));
  }

  void of_value(ValueId id, std::size_t slot) {
    const Value& value = graph_.values[id];
    add("dtype", mix(slot, static_cast<std::uint64_t>(value.type.dtype)));
    const auto departures = departures_of(value);
    add("layout", mix(slot, departures.empty() ? 0 : static_cast<std::uint64_t>(departures.back().first)));
  }

  void of_shape(const Shape& shape) {
    const auto sort_of = [](Index extent) {
      return extent < 2 ? extent : extent < 8 ? 2 : extent % 16 == 0 ? 3 : extent < 64 ? 4 : 5;
    };
    add("rank", shape.size());
    add("long axes", broadcast_pattern(shape, shape));
    if (shape.size() > 1) add("channels", sort_of(shape[1]));
    if (!shape.empty()) add("row", sort_of(shape.back()));
  }

  const Graph& graph_;
};

/// It is not thread-safe.
class Steering {
 public:
  /// What a choice goes by. It can be made on any thread.
  struct Candidate {
    std::vector<std::vector<std::uint32_t>> pairs;  ///< For each node, the places of its pairs of facets in the table.
    std::optional<std::uint64_t> fusion;
    Conditions conditions;
    std::string_view kind;  ///< Of its first op.
    bool is_large = false;

    Candidate(const Case& which, const OpTable& ops)
        : conditions(conditions_of(FeatureFinder(which, ops).features)),
          is_large(elements_or_steps(which.graph, ops) > 0x1p15) {
      const Uses uses(which.graph);
      for (const Node& node : which.graph.nodes) {
        if (node.is_leaf() || !node.has_operand(0)) continue;
        const Facets all(which, uses, node, ops);
        const std::vector<std::uint64_t>& facets = all.hashes;
        if (pairs.empty()) kind = ops.at(node.op).traits.kind;
        if (pairs.empty() && which.graph.op_count() <= 3) fusion = all.fusion;
        std::vector<std::uint32_t>& places = pairs.emplace_back();
        for (std::size_t i = 0; i < facets.size(); ++i) {
          const std::uint64_t first = mix(hash_text(ops.at(node.op).traits.kind), facets[i]);
          for (std::size_t j = i; j < facets.size(); ++j) places.push_back(mix(first, facets[j]) % table_size);
          places.push_back(mix(hash_text(node.op), facets[i]) % table_size);
        }
      }
    }
  };

  /// Whether to run the case, which took `drawing` to make.
  bool chooses(const Candidate& candidate, Index turn, const std::vector<Family>& families, Seconds drawing) {
    drawing_ += (drawing - drawing_) / 100;
    // Drawing may take about a tenth of the time, so a backend that is as quick as the generator runs every case.
    const double share = std::clamp(10 * drawing_ / running_, least_share, 1.0);
    const double luck = Random(static_cast<std::uint64_t>(turn)).fraction();
    // No sort of case is ever ruled out, and large ones keep their share, as their facets do not say what is new in
    // them.
    if (turn < opening || luck < (candidate.is_large ? share : share / 10)) return true;
    if (candidate.fusion && !candidate.is_large && fusions_[*candidate.fusion] < 1) return true;
    const auto is_repeated = [&](const Family& family) {
      return family.hits >= 3 && repeats(candidate.conditions, family.explanation);
    };
    return !candidate.is_large && is_among_most_novel(candidate, share) && std::ranges::none_of(families, is_repeated);
  }

  /// Counts a visit to each pair. It counts for little if it ran a kernel that has run less than most, so that more
  /// cases like it follow. A refusal tested nothing, and a known fault nothing new, so those count for several.
  void learn(const Candidate& candidate, const Result& result, bool met_known_fault, const Coverage& coverage,
             Seconds took) {
    constexpr float heavy = 3;
    const bool is_refused = result.verdict == Verdict::unsupported;
    if (!result.is_fault() && !is_refused && !candidate.is_large) {
      for (Seconds* mean : {&running_, &running_by_ops_[ops_class(candidate)]}) *mean += (took - *mean) / 100;
    }
    Index fewest_runs = std::numeric_limits<Index>::max();
    bool was_fused = false;
    for (const Step& step : result.steps) {
      if (step.helper) continue;
      const auto kernel = coverage.kernels.find(step.label());
      fewest_runs = std::min(fewest_runs, kernel == coverage.kernels.end() ? 0 : kernel->second.runs);
      was_fused = was_fused || step.nodes.size() > 1;
      ++kernel_runs_;
      if (candidate.pairs.size() == 1 && kernels_by_kind_[candidate.kind].size() < 64)
        kernels_by_kind_[candidate.kind].insert(step.kernel);
    }
    const float usual_runs = static_cast<float>(kernel_runs_ + 1) / static_cast<float>(coverage.kernels.size() + 1);
    const bool is_wasted = met_known_fault || is_refused;
    const float weight = is_wasted ? heavy : std::clamp(static_cast<float>(fewest_runs) / usual_runs, 0.1F, heavy);
    // A sort of fusion is tried until it has been checked twice, or has come to nothing many times.
    if (candidate.fusion)
      fusions_[*candidate.fusion] += was_fused && result.verdict != Verdict::inconclusive ? 0.5F : 0.0625F;
    visits_.resize(table_size);
    for (const std::vector<std::uint32_t>& places : candidate.pairs) {
      for (const std::uint32_t place : places) visits_[place] += weight;
    }
  }

 private:
  static constexpr std::uint32_t table_size = 1 << 21;
  static constexpr Index opening = 256;  ///< The first cases all run, as a resumed campaign runs some of them again.
  static constexpr double least_share = 0.15;

  static std::size_t ops_class(const Candidate& candidate) { return std::min<std::size_t>(candidate.pairs.size(), 5); }

  /// Whether a case has the odd layout or shape that sets off a known fault, in the same ops. It would most likely be
  /// one more hit.
  static bool repeats(const Conditions& held, const Explanation& known) {
    const auto is_missing_op = [&](const Condition& each) {
      const auto is_alike = [&](const Condition& other) { return other.op_kind == each.op_kind; };
      return each.kind == Condition::Kind::op && std::ranges::none_of(held, is_alike);
    };
    return known.signature.is_by_layout() && !known.triggers.empty() && std::ranges::includes(held, known.triggers) &&
           std::ranges::none_of(known.features, is_missing_op);
  }

  /// Among the cases that were drawn lately. Novelty is a mean over the nodes. A larger graph must make up for what it
  /// costs more, which is little for a framework, and much for a library that runs it on each of its kernels.
  bool is_among_most_novel(const Candidate& candidate, double share) {
    visits_.resize(table_size);
    double novelty = 0;
    for (const std::vector<std::uint32_t>& places : candidate.pairs) {
      double sum = 0;
      for (const std::uint32_t place : places) sum += 1 / (1 + static_cast<double>(visits_[place]));
      novelty += sum / static_cast<double>(places.size() * candidate.pairs.size());
    }
    novelty /= std::sqrt((running_by_ops_[ops_class(candidate)] + running_ / 4) / running_);
    // A kind of op that has many kernels has that much more code to be wrong in.
    novelty *= std::sqrt(static_cast<double>(kernels_by_kind_[candidate.kind].size()) + 4);
    recent_[drawn_++ % recent_.size()] = novelty;
    const auto better = std::ranges::count_if(recent_, [&](double other) { return other > novelty; });
    return static_cast<double>(better) <= share * static_cast<double>(recent_.size());
  }

  std::vector<float> visits_;
  std::map<std::uint64_t, float> fusions_;
  std::map<std::string_view, std::set<std::string>> kernels_by_kind_;
  Index kernel_runs_ = 0;
  std::array<double, 256> recent_{};
  std::size_t drawn_ = 0;
  Seconds drawing_{};      ///< A moving mean, for one case.
  Seconds running_{1e-3};  ///< The same.
  std::array<Seconds, 6> running_by_ops_{};
};

}  // namespace ulphound::detail
