// Explains a shrunk fault: which features of the case it needs, which kernels share it, and its signature.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ulphound/run/crash_frame.hpp"
#include "ulphound/triage/loosening.hpp"
#include "ulphound/triage/signature.hpp"
#include "ulphound/triage/survey.hpp"
#include "ulphound/triage/wording.hpp"

namespace ulphound {

struct ExplainSettings {
  int tries = 1;                      ///< How often a case must pass for the fault to count as gone.
  std::optional<Severity> ignored{};  ///< As in TrackerSettings.
  double usual_excess = 0;            ///< How far off the values were before the case was fully shrunk.
  std::string diagnosis{};            ///< As FaultSignature::diagnosis.
  /// Once the signature is known, this can call off what only a reader needs: the survey of the options.
  std::function<bool(const Explanation&)> is_enough{};
};

namespace detail {

/// Strikes out the needs that another case with the same fault lacks. Only the smallest case has those.
inline void keep_needs_of(const Case& other, Explanation& explanation, const OpTable& ops) {
  const Conditions there = conditions_of(features_of(other, ops));
  std::erase_if(explanation.needs, [&](const Need& need) {
    return !there.contains(need.condition) && need.condition.kind != Condition::Kind::history;
  });
}

/// Brings the words into line with a grown case, which may have a common layout in place of an odd one.
inline void restate_for(const Case& grown, Explanation& explanation, const OpTable& ops) {
  const auto is_stated_layout = [](const Condition& each) {
    return each.is_layout() && each.kind != Condition::Kind::chosen_layout;
  };
  const std::vector<Need> before = explanation.needs;
  keep_needs_of(grown, explanation, ops);
  std::vector<Feature> features = features_of(grown, ops);
  const auto lost = std::ranges::find_if(before, [&](const Need& need) {
    return is_stated_layout(need.condition) && !conditions_of(features).contains(need.condition);
  });
  const bool is_replaced = lost != before.end() && explanation.signature.is_by_layout();
  if (is_replaced)
    explanation.needs.insert(explanation.needs.begin(), {lost->condition, lost->words + " or is laid out as below"});
  std::erase_if(features, [&](const Feature& each) {
    return !(is_replaced && is_stated_layout(each.condition)) && !explanation.triggers.contains(each.condition);
  });
  if (before.size() != explanation.needs.size() || is_replaced)
    explanation.occasion = occasion_in_words(features, grown);
}

class Explainer {
 public:
  Explainer(const Case& shrunk, const Result& fault, const Checker& checker, const ExplainSettings& settings)
      : shrunk_(shrunk),
        fault_(fault),
        checker_(checker),
        settings_(settings),
        tracker_(checker, fault, {.tries = settings.tries, .ignored = settings.ignored}),
        ablation_(on_kernel(shrunk, ""), tracker_),
        survey_(shrunk, fault, checker) {}

  Explanation explain() && {
    note_triggers();
    const bool is_later_kernel = survey_.blame_readers(ablation_);
    // A survey varies the kernel that made the wrong output, and would take too long over a huge case.
    const bool surveys = !is_later_kernel && !shrunk_.options.contains(huge_option) && !is_named_failure();
    if (surveys) survey_.try_rivals();
    if (surveys && checker_.identity().compile_seconds < 1) survey_.try_siblings(ablation_);

    // Nearby cases may show another fault, so they are trusted only within a source that the library has named.
    FaultTracker onward = tracker_;
    const Ablation loose = surveys && !culprit_step(fault_).sources.empty() ? loosened(ablation_, onward) : ablation_;
    const std::string where = is_later_kernel ? "a reader of an output" : site(loose);
    sign(loose, onward, where);
    into_.needs = needs_in_words(ablation_.needed, ablation_.base);
    keep_needs_of(loose.base, into_, checker_.ops());
    into_.occasion = occasion_in_words(loose.causes(), loose.base);
    if (loose.needs_particular_values)
      into_.needs.push_back({{Condition::Kind::particular_values}, "the data has particular values"});

    if (surveys && !(settings_.is_enough && settings_.is_enough(into_))) note_what_is_indifferent(loose);
    for (const Step& step : survey_.wrong()) {
      into_.wrong_kernels.insert(step.label());
      if (!step.sources.empty())
        into_.wrong_sources.insert(contains(step.sources, where) ? where : step.sources.back());
    }
    into_.right_kernels = survey_.right();
    return std::move(into_);
  }

 private:
  bool is_named_failure() const { return culprit_step(fault_).primitive == failure_primitive; }

  void note_triggers() {
    into_.features = conditions_of(ablation_.features);
    into_.triggers = conditions_of(ablation_.causes());
    if (ablation_.needs_particular_values) {
      into_.triggers.insert({Condition::Kind::particular_values});
      into_.features.insert({Condition::Kind::particular_values});
    }
    if (blames_whole_graph(fault_)) into_.triggers.merge(conditions_of(ablation_.own_ops));
    into_.raises = is_raised(fault_.verdict);
    into_.severity = severity_of(fault_);
    into_.severity.excess = std::max(into_.severity.excess, settings_.usual_excess);
  }

  std::string site(const Ablation& loose) {
    if (fault_.suspects.empty()) return crash_frame(fault_.evidence.backtrace);
    // The survey of siblings misses a fault that needs particular values, as those seldom trip another op.
    const Op* op = checker_.ops().find(culprit_of(fault_));
    const bool needs_its_op = std::ranges::any_of(
        loose.triggers, [](const Feature& each) { return each.condition.kind == Condition::Kind::op; });
    if (op != nullptr && loose.needs_particular_values && !loose.triggers.empty() && !needs_its_op &&
        op->traits.elementwise)
      return std::string(op->traits.kind);
    return survey_.site(loose);
  }

  void sign(const Ablation& loose, const FaultTracker& tracker, std::string site) {
    using Symptom = FaultSignature::Symptom;
    if (is_named_failure()) {
      into_.signature = {culprit_of(fault_), Symptom::named_failure};
    } else if (!settings_.diagnosis.empty()) {
      const Op* op = checker_.ops().find(culprit_of(fault_));
      // A fault of precision grows with the sum, and near its bound any feature seems to be needed.
      into_.signature = {.site = op == nullptr ? survey_.site(loose) : std::string(op->traits.kind),
                         .symptom = Symptom::imprecision,
                         .diagnosis = settings_.diagnosis};
    } else {
      // Particular values may only just show a fault that was gross before they were shrunk.
      const Severity severity = loose.needs_particular_values ? into_.severity : severity_of(fault_);
      into_.signature = SignatureBuilder(loose, tracker, std::move(site), severity).build();
    }
    // Whether an overrun shows depends on where the buffer happens to end, so its extent says little.
    if (!into_.signature.is_by_layout() && (into_.signature.conditions.empty() || fault_.verdict != Verdict::memory))
      into_.extent = longest_axis(shrunk_.graph);
  }

  void note_what_is_indifferent(const Ablation& loose) {
    const std::set<std::string>& processes = survey_.try_processes();
    for (const OptionSpec& option : checker_.identity().options) {
      const auto fails_under = [&](const std::string& value) {
        Case varied = shrunk_;
        varied.options[option.name] = value;
        return tracker_.look(varied) == Reproduction::seen;
      };
      if (option.values.size() > 1 && !shrunk_.options.contains(option.name) &&
          (option.per_process ? processes.contains(option.name) : std::ranges::all_of(option.values, fails_under)))
        into_.indifferent.push_back(option.name);
    }
    const auto is_special = [](const Feature& need) { return need.condition.is_special_value(); };
    if (!loose.needs_particular_values && std::ranges::none_of(loose.needed, is_special))
      into_.indifferent.emplace_back("the data");
  }

  const Case& shrunk_;
  const Result& fault_;
  const Checker& checker_;
  const ExplainSettings& settings_;
  const FaultTracker tracker_;
  const Ablation ablation_;
  Survey survey_;
  Explanation into_;
};

}  // namespace detail

/// `fault` is the result of running `shrunk`.
inline Explanation explain(const Case& shrunk, const Result& fault, const Checker& checker,
                           const ExplainSettings& settings = {}) {
  return detail::Explainer(shrunk, fault, checker, settings).explain();
}

}  // namespace ulphound
