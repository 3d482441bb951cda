// Tells whether a new failure is one more hit of a known fault. That costs a few runs, where shrinking costs hundreds.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/shrink/reducer.hpp"
#include "ulphound/triage/diagnosis.hpp"
#include "ulphound/triage/explain.hpp"

namespace ulphound {
namespace detail {

/// The graph that the backend ran, whose nodes can be varied one by one.
inline Case as_run(const Case& which, const Checker& checker) {
  const std::vector<std::string>& whole = checker.executor().identity(which.options).whole_ops;
  Graph graph = lowered(which.graph, checker.ops(), whole).graph;
  if (graph != which.graph) {
    // The backend also runs the nodes of an expansion that nothing reads, and may crash in one.
    const Uses uses(graph);
    for (const Node& node : graph.nodes) {
      const auto is_used = [&](ValueId id) { return uses.is_output(id) || uses.count(id) > 0; };
      if (!node.is_leaf() && !node.is_assignment() && std::ranges::none_of(node.results, is_used))
        graph.outputs.push_back(node.result());
    }
    prune(graph);
  }
  return on_kernel({std::move(graph), which.options}, "");
}

inline ShrinkContext shrink_context(const Case& which, const Checker& checker) {
  std::vector<OptionSpec> options = checker.identity().options;
  options.push_back(same_option_spec(which));
  const auto values = [&checker](const Graph& graph) {
    return reference_values(graph, checker.ops(), checker.identity().contract);
  };
  const auto may_not_be_finite = [&checker](const Graph& graph, ValueId wanted) {
    bool is_finite = true;
    const auto inspect = [&](ValueId id, const Bound& bound) -> const Tensor* {
      if (id == wanted && !bound.is_integer()) is_finite = std::ranges::all_of(bound.reals(), &Interval::is_finite);
      return nullptr;
    };
    const ContractOf contract_of = [&](Index) -> const Contract& { return checker.identity().contract; };
    interpret(graph, checker.ops(), leaf_tensors(graph), contract_of, inspect, Showing::every_value);
    return !is_finite;
  };
  return {checker.ops(), std::move(options), values, may_not_be_finite};
}

/// Tests one failure against known faults, one at a time. Along the way it simplifies the failing case.
class KnownFaultMatcher {
 public:
  KnownFaultMatcher(Case failing, Result fault, const Checker& checker)
      : checker_(checker), failing_(std::move(failing)), fault_(std::move(fault)) {}

  /// Whether the failure is the known fault: it is in one of that fault's kernels, has its triggers, and goes away when
  /// any of them is removed.
  bool is(const Explanation& known) {
    if (!may_be(known)) return false;
    if (known.is_named_failure()) return true;
    // A fault of precision grows with the sum, and near its bound any feature seems to be needed. Its diagnosis says
    // better what it is than its severity or its features do.
    const auto is_diagnosed = [&] { return is_covered_by(known.signature.diagnosis, fault_, checker_.ops()); };
    if (!is_diagnosed() && is_worse_than(known)) return false;
    if (features_.empty()) list_features();
    const bool diagnosed = is_diagnosed();
    if (!may_be(known) || (!diagnosed && is_worse_than(known)) || !has_own_dtypes(known)) return false;
    if (has_its_layout(known)) return true;
    Conditions triggers = triggers_beside_the_op(known);
    if (diagnosed) triggers.erase({Condition::Kind::particular_values});
    // Which axis is the long one changes as a case shrinks, so a long axis is known by its length alone.
    if (known.extent > 8) {
      if (2 * longest_axis(failing_.graph) < known.extent) return false;
      if (known.signature.conditions.empty()) triggers.clear();
    }
    if (!std::ranges::includes(conditions_of(features_), triggers)) return false;

    Result narrowed = fault_;
    std::erase_if(narrowed.suspects, [&](const Step& step) { return !known.blames(step); });
    const FaultTracker tracker(checker_, narrowed.suspects.empty() ? fault_ : narrowed, settings_);
    const auto cures = [&](const Condition& trigger) { return is_cured_without(trigger, tracker); };
    return std::ranges::all_of(triggers, cures) &&
           (diagnosed || known.signature.is_by_layout() || !needs_more_than(known, tracker));
  }

  /// Cuts the case to its fewest nodes. A large graph has nearly every feature somewhere, and its faulty node reads
  /// computed values, which no edit can change.
  void reduce() {
    if (std::exchange(is_reduced_, true)) return;
    failing_ = as_run(failing_, checker_);
    if (failing_.graph.op_count() == 1) return;
    FaultTracker tracker(checker_, fault_, settings_);
    failing_ = fewest_nodes(failing_, shrink_context(failing_, checker_),
                            [&](const Case& candidate) { return tracker.follow(candidate); });
    fault_ = tracker.last();
  }

  /// The failing case, cut to its fewest nodes, and without the triggers of known faults that it proved not to need.
  /// Shrinking this case cannot drift to those faults.
  const Case& failing() const { return failing_; }
  const Result& fault() const { return fault_; }
  /// The greatest severity among the known faults that were ruled out because this failure is worse.
  const std::optional<Severity>& worse_than() const { return settings_.ignored; }

 private:
  /// If the failure is worse than the known fault, later candidates must stay worse, or they could drift to that fault.
  bool is_worse_than(const Explanation& known) {
    if (known.severity.covers(severity_of(fault_))) return false;
    if (!settings_.ignored || settings_.ignored->excess < known.severity.excess) settings_.ignored = known.severity;
    return true;
  }

  bool may_be(const Explanation& known) const {
    const auto is_wrong = [&](const Step& step) { return known.blames(step); };

    // An output may have been spoilt by a kernel that read it later.
    const std::vector<Step>& steps =
        known.triggers.contains({Condition::Kind::read_again}) ? fault_.steps : fault_.suspects;
    const bool ran = fault_.suspects.empty() ? known.wrong_kernels.contains("") : std::ranges::any_of(steps, is_wrong);
    return ran && (known.raises == is_raised(fault_.verdict) || known.is_named_failure());
  }

  /// A kernel that misreads a layout does so in any of its tensors, so the failure need not have the known triggers.
  /// It is enough that it goes away once no tensor has that sort of layout or shape.
  bool has_its_layout(const Explanation& known) const {
    const FaultSignature& signature = known.signature;
    if (signature.symptom == FaultSignature::Symptom::dirty_padding) return fault_.harm.place == Harm::Place::padding;
    if (!signature.is_by_layout() || signature.conditions.size() != 1 || fault_.harm.place == Harm::Place::padding)
      return false;
    const Condition& sort = *signature.conditions.begin();
    Edits removals;
    for (const Feature& feature : features_) {
      const Condition& held = feature.condition;
      const bool is_alike =
          held.is_corner() ? held.kind == sort.kind : held.is_layout() && of_any_tensor(held, held.kind) == sort;
      if (is_alike && !feature.removals.empty()) removals.push_back(feature.removals.front());
    }
    const Edit all = [&](Case& c) { std::ranges::for_each(removals, [&](const Edit& removal) { removal(c); }); };
    const std::optional<Reproduction> outcome =
        reproduction_without({{}, {all}}, failing_, {checker_, fault_, settings_});
    return outcome && outcome != Reproduction::seen;
  }

  /// The known fault's triggers, without those that name an op if sibling ops share the fault. `wrong_kernels` already
  /// says which ops have it.
  Conditions triggers_beside_the_op(const Explanation& known) const {
    Conditions triggers = known.triggers;
    if (known.wrong_kernels.size() < 2 || std::ranges::count(failing_.graph.nodes, culprit_of(fault_), &Node::op) == 0)
      return triggers;
    std::erase_if(triggers, [&](const Condition& each) {
      return each.kind == Condition::Kind::op && known.wrong_kernels.contains(each.name);
    });
    return triggers;
  }

  /// A trigger names only a family of dtypes, such as the 16-bit floats. The signature names the exact dtype if the
  /// other dtype of the family is right, and the failing case must then have that dtype.
  bool has_own_dtypes(const Explanation& known) const {
    return std::ranges::all_of(known.signature.conditions, [&](const Condition& each) {
      const auto has_it = [&](const Value& value) { return each.dtypes.has(value.type.dtype); };
      return each.dtypes.empty() || std::ranges::any_of(failing_.graph.values, has_it);
    });
  }

  void list_features() {
    reduce();
    features_ = features_of(failing_, checker_.ops());
    features_.push_back(data_feature(failing_, checker_.ops()));
  }

  /// Whether removing a trigger makes the failure go away. If not, the case without that trigger replaces `failing_`.
  bool is_cured_without(const Condition& trigger, const FaultTracker& tracker) {
    std::optional<std::pair<Case, Result>> witness;
    for (const Feature& feature : features_) {
      if (feature.condition != trigger) continue;
      if (trigger.is_size()) return true;
      FaultTracker onward = tracker;
      std::optional<Case> varied;
      const auto is_outlived = [&](const Edit& removal) {
        varied = edited(failing_, removal, checker_.ops());
        return varied && *varied != failing_ && onward.follow(*varied);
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
  bool needs_more_than(const Explanation& known, const FaultTracker& tracker) const {
    for (const Feature& feature : features_) {
      // Other data can hide any fault.
      const bool telling = !feature.condition.is_size() && feature.condition.kind != Condition::Kind::op &&
                           feature.condition.kind != Condition::Kind::particular_values;
      if (telling && !known.features.contains(feature.condition) &&
          reproduction_without(feature, failing_, tracker) == Reproduction::gone)
        return true;
    }
    // A shorter axis with the same remainder has the same tail.
    if (known.extent == 0) return false;
    const OpTable& ops = checker_.ops();
    const Index block = 64 * (1 + known.extent / 64);
    return std::ranges::any_of(knobs_of(failing_.graph, ops), [&](const Knob& knob) {
      const Index extent = knob.in(failing_.graph);
      const Feature length{.removals = {with_extent(knob, block + extent % 64, ops)}};
      return extent >= block + 64 && reproduction_without(length, failing_, tracker) == Reproduction::gone;
    });
  }

  const Checker& checker_;
  Case failing_;
  Result fault_;
  bool is_reduced_ = false;
  TrackerSettings settings_;
  std::vector<Feature> features_;
};

}  // namespace detail

}  // namespace ulphound
