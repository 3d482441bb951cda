// Tells whether a new failure is one more hit of a known fault. That costs a few runs, where shrinking costs hundreds.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/run/explain.hpp"

namespace ulphound {
namespace detail {

/// The graph that the backend ran, whose nodes can be varied one by one.
inline Case as_run(const Case& which, const Checker& checker) {
  const std::vector<std::string>& whole = checker.executor().identity(which.options).whole_ops;
  return pinned_to({lowered(which.graph, checker.ops(), whole).graph, which.options}, "");
}

/// A failure that is held against one known fault after another.
class Suspect {
 public:
  Suspect(Case failing, Result fault, const Checker& checker)
      : checker_(checker), failing_(std::move(failing)), fault_(std::move(fault)) {}

  /// It has the fault's triggers, in one of its kernels, and is cured by taking any of them away.
  bool is(const Explanation& known) {
    Result narrowed = fault_;
    std::erase_if(narrowed.suspects, [&](const Step& step) { return !known.wrong_kernels.contains(step.label()); });
    if (fault_.suspects.empty() ? !known.wrong_kernels.contains("") : narrowed.suspects.empty()) return false;
    if (is_named_failure(known)) return true;
    if (known.raises != (fault_.verdict == Verdict::error || fault_.verdict == Verdict::compile_error)) return false;
    if (features_.empty()) look_over();
    if (!std::ranges::includes(feature_keys(features_), known.triggers)) return false;

    const Trail trail(checker_, narrowed, 1, false);
    const auto cures = [&](const std::string& trigger) { return is_cured_without(trigger, trail); };
    return std::ranges::all_of(known.triggers, cures) && (known.by_layout || !needs_more_than(known, trail));
  }

  /// The failure, less each trigger of a known fault that it turned out to do without. Shrinking this one cannot
  /// slide to those faults.
  const Case& failing() const { return failing_; }
  const Result& fault() const { return fault_; }

 private:
  void look_over() {
    run_ = as_run(failing_, checker_);
    features_ = features_of(run_, checker_.ops());
    features_.push_back({Feature::Kind::values, particular_values, "", "", use_ramps(run_, {checker_.ops(), {}, {}})});
  }

  bool is_cured_without(const std::string& trigger, const Trail& trail) {
    std::optional<std::pair<Case, Result>> witness;
    for (const Feature& feature : features_) {
      if (feature.key != trigger) continue;
      if (feature.kind == Feature::Kind::size) return true;
      Trail onward = trail;
      std::optional<Case> varied;
      const auto is_outlived = [&](const Edit& removal) {
        varied = edited(run_, removal, checker_.ops());
        return varied && *varied != run_ && onward.follow(*varied);
      };
      if (std::ranges::none_of(feature.removals, is_outlived)) return true;
      witness.emplace(std::move(*varied), onward.last());
    }
    if (witness) std::tie(failing_, fault_) = std::move(*witness);
    features_.clear();
    return false;
  }

  /// Most cases have the sizes, dtypes or attributes that a fault needs. A failure is then another fault if it
  /// has a trigger that the known one lacks, or needs a far longer axis.
  bool needs_more_than(const Explanation& known, const Trail& trail) const {
    const auto is_at_fault = [&](Index node) {
      return node < 0 || std::ranges::any_of(trail.last().suspects, [&](auto& s) { return contains(s.nodes, node); });
    };
    const OpTable& ops = checker_.ops();
    for (const Feature& feature : features_) {
      const bool telling = feature.kind != Feature::Kind::size && feature.kind != Feature::Kind::op;
      if (telling && !known.features.contains(feature.key) && is_at_fault(feature.node) &&
          sighting_without(feature, run_, trail, ops) == Sighting::gone)
        return true;
    }
    // A shorter axis with the same remainder has the same tail.
    if (known.extent == 0) return false;
    const Index block = 64 * (1 + known.extent / 64);
    return std::ranges::any_of(knobs_of(run_.graph, ops), [&](const Knob& knob) {
      const Index extent = knob.in(run_.graph);
      const Feature length{.removals = {with_extent(knob, block + extent % 64, ops)}};
      return extent >= block + 64 && sighting_without(length, run_, trail, ops) == Sighting::gone;
    });
  }

  const Checker& checker_;
  Case failing_;
  Result fault_;
  Case run_;
  std::vector<Feature> features_;
};

}  // namespace detail

inline bool belongs_to(const Explanation& family, const Case& failing, const Result& fault, const Checker& checker) {
  return detail::Suspect(failing, fault, checker).is(family);
}

}  // namespace ulphound
