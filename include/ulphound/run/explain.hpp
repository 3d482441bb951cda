// Explains a shrunk fault: which features of the case it needs, and which of the library's kernels share it.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ulphound/run/trail.hpp"
#include "ulphound/shrink/data_passes.hpp"
#include "ulphound/shrink/features.hpp"

namespace ulphound {

struct Explanation {
  std::vector<std::string> needs;        ///< In words, for this case.
  std::vector<std::string> indifferent;  ///< Options under whose every value it fails.
  std::set<std::string> right_kernels;
  std::set<std::string> wrong_kernels;  ///< As Step::label gives them, under any per-process option.

  /// The needs without which the same kernel runs and is right. The others only steer the library to that kernel.
  /// Sizes count only for a fault that has no other trigger.
  std::set<std::string> triggers;
  std::set<std::string> features;  ///< All that the case has, in the same terms as `triggers`.
};

namespace detail {

inline constexpr const char* particular_values = "particular values";

inline std::string culprit_of(const Result& fault) {
  return fault.suspects.empty() ? "" : fault.suspects.back().label();
}

/// Whether the fault is known by the gist of its diagnostic.
inline bool is_named_failure(const Explanation& fault) {
  return !fault.wrong_kernels.empty() && std::ranges::all_of(fault.wrong_kernels, [](const std::string& label) {
    return label.starts_with(failure_primitive);
  });
}

/// What becomes of the fault without a feature. Nothing, if the feature cannot be taken away.
inline std::optional<Sighting> sighting_without(const Feature& feature, const Case& which, const Trail& trail,
                                                const OpTable& ops) {
  std::optional<Sighting> best;
  for (const Edit& removal : feature.removals) {
    const std::optional<Case> varied = edited(which, removal, ops);
    if (!varied || *varied == which) continue;
    best = std::min(best.value_or(Sighting::out_of_reach), trail.look(*varied));
    if (best == Sighting::seen) break;
  }
  return best;
}

/// Says each thing once, after the names of all the values that it holds for: "a, b blocked".
inline std::vector<std::string> in_words(const std::vector<const Feature*>& features) {
  std::vector<std::string> phrases;
  for (const Feature* feature : features) {
    std::set<std::string> names;
    for (const Feature* other : features) {
      if (other->text == feature->text && !other->value.empty()) names.insert(other->value);
    }
    const std::string phrase =
        names.empty() ? feature->text : fmt::format("{} {}", fmt::join(names, ", "), feature->text);
    if (!contains(phrases, phrase)) phrases.push_back(phrase);
  }
  return phrases;
}

/// A framework may name no kernel but its backward pass, or the run as a whole. Then the ops tell faults apart.
inline bool blames_whole_graph(const Result& fault) {
  if (fault.suspects.empty()) return false;
  const Step& last = fault.suspects.back();
  return last.primitive.empty() && (last.kernel == "grad" || last.nodes.empty());
}

inline void find_needs(const Case& shrunk, const Trail& trail, const OpTable& ops, Explanation& into) {
  // The shrunk data is only just enough to show the fault, and would hide it from many a variation.
  std::optional<Case> base;
  for (const Edit& refill : use_ramps(shrunk, {ops, {}, {}})) {
    if (base) break;
    base = edited(shrunk, refill, ops);
    if (base && trail.look(*base) != Sighting::seen) base.reset();
  }
  const std::vector<Feature> features = features_of(base.value_or(shrunk), ops);
  into.features = feature_keys(features);
  std::vector<const Feature*> needed;
  std::set<std::string> sizes;
  std::set<std::string> own_ops;
  for (const Feature& feature : features) {
    const std::optional<Sighting> sighting = sighting_without(feature, base.value_or(shrunk), trail, ops);
    if (feature.is_op && sighting != Sighting::seen) own_ops.insert(feature.key);
    if (!sighting || sighting == Sighting::seen) continue;
    if (sighting == Sighting::gone) (feature.is_size ? sizes : into.triggers).insert(feature.key);
    needed.push_back(&feature);
  }
  if (into.triggers.empty()) into.triggers = sizes;
  if (blames_whole_graph(trail.last())) into.triggers.merge(own_ops);
  into.needs = in_words(needed);
  if (base) return;
  into.needs.emplace_back(particular_values);
  into.triggers.insert(particular_values);
  into.features.insert(particular_values);
}

/// Runs each kernel that the library has for the case. Returns whether any is wrong.
inline bool survey_kernels(const Case& which, const Result& fault, const Checker& checker, std::set<std::string>& wrong,
                           std::set<std::string>* right) {
  const auto is_rival = [&](const Step& step) {
    return !fault.suspects.empty() && !step.helper && step.primitive == fault.suspects.back().primitive;
  };
  bool any_wrong = false;
  std::vector<std::string> kernels{""};
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Result result = checker.check_one(pinned_to(which, kernels[i]), fault.placement, true);
    for (const Step& step : result.steps) {
      if (!is_rival(step)) continue;
      if (i == 0) kernels.insert(kernels.end(), step.alternatives.begin(), step.alternatives.end());
      if (right != nullptr && result.verdict == Verdict::pass && !wrong.contains(step.label()))
        right->insert(step.kernel);
    }
    if (result.is_fault()) wrong.insert(culprit_of(result));
    any_wrong = any_wrong || result.is_fault();
  }
  return any_wrong;
}

}  // namespace detail

/// `fault` is the result of running `shrunk`. `tries` is how often a case must pass for the fault to count as gone.
/// Once the needs are found, `enough` can call off the costly survey of the other kernels.
inline Explanation explain(const Case& shrunk, const Result& fault, const Checker& checker, int tries = 1,
                           const std::function<bool(const Explanation&)>& enough = {}) {
  const detail::Trail trail(checker, fault, tries, false);
  Explanation explanation;
  detail::find_needs(detail::pinned_to(shrunk, ""), trail, checker.ops(), explanation);
  explanation.wrong_kernels.insert(detail::culprit_of(fault));
  if (enough && enough(explanation)) return explanation;
  detail::survey_kernels(shrunk, fault, checker, explanation.wrong_kernels, &explanation.right_kernels);
  for (const OptionSpec& option : checker.identity().options) {
    bool always = option.values.size() > 1;
    for (const std::string& value : option.values) {
      Case varied = shrunk;
      varied.options[option.name] = value;
      // Another instruction set names its kernels differently, though they may share the faulty source.
      always = (option.per_process ? detail::survey_kernels(varied, fault, checker, explanation.wrong_kernels, nullptr)
                                   : always && trail.look(varied) == detail::Sighting::seen) &&
               always;
    }
    if (always && !shrunk.options.contains(option.name)) explanation.indifferent.push_back(option.name);
  }
  return explanation;
}

/// Two findings are one family if they share a wrong kernel, and either's triggers hold in the other.
inline bool same_family(const Explanation& a, const Explanation& b) {
  const bool shared =
      std::ranges::any_of(a.wrong_kernels, [&](const std::string& k) { return b.wrong_kernels.contains(k); });
  return shared && (detail::is_named_failure(a) || std::ranges::includes(b.features, a.triggers) ||
                    std::ranges::includes(a.features, b.triggers));
}

}  // namespace ulphound
