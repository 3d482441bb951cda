// A failure of a ledger's case: whether it is the recorded fault, and so excused, and what it excuses in turn.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/campaign/progress.hpp"
#include "ulphound/triage/regression.hpp"

namespace ulphound {

/// Explaining a fault takes hundreds of runs, and most of a ledger has nothing to do with any one failure. So a ledger
/// loads with a few runs for each entry, and an entry is explained when a campaign first needs that.
class KnownFault {
 public:
  /// `fault` is the result of `which`. `record` is empty for a case that the file's fields do not speak of.
  KnownFault(const Case& which, Result fault, FaultRecord record, const Checker& checker)
      : finding_{detail::finding_id(which, checker.ops()), checker.identity().title(), which, which, std::move(fault)},
        record_(std::move(record)),
        features_(detail::features_of(on_kernel(which, ""), checker.ops())) {
    finding_.earlier = checker.earlier();
    finding_.explanation.severity = severity_of(finding_.result);
    finding_.explanation.wrong_kernels = {detail::culprit_of(finding_.result)};
    features_.push_back(detail::data_feature(which, checker.ops()));
    finding_.explanation.features =
        detail::conditions_of(detail::features_of(detail::as_run(which, checker), checker.ops()));
  }

  /// It has an explanation only after `explained`.
  const Finding& finding() const { return finding_; }

  /// Whether a failure with these features, in these sources, could be this fault.
  bool is_related_to(const Conditions& features, const std::set<std::string>& sources) const {
    const auto is_shared_feature = [&](const Condition& ours) {
      // A cache, and the code that chooses layouts, serve every op.
      const bool is_library_wide = ours.kind == Condition::Kind::zero_stride || ours.name == after_option;
      return std::ranges::any_of(features, [&](const Condition& theirs) {
        return is_library_wide ? theirs.kind == ours.kind && theirs.name == ours.name
                               : ours.kind == Condition::Kind::op && theirs.op_kind == ours.op_kind;
      });
    };
    const auto is_shared = [&](const std::string& source) { return sources.contains(source); };
    return std::ranges::any_of(finding_.explanation.features, is_shared_feature) ||
           std::ranges::any_of(detail::culprit_step(finding_.result).sources, is_shared);
  }

  /// Any thread may call it, with a checker of its own.
  const Finding& explained(const Checker& any_checker) const {
    std::call_once(once_, [&] {
      const Checker checker = any_checker.after(finding_.earlier);
      explained_ = finding_;
      const FailureRate rate = detail::measure_rate(finding_.shrunk, explained_.result, checker);
      // The failure that brought us here counts too.
      explained_.rate = {rate.failures + 1, rate.runs + 1};
      explained_.explain(checker, {.tries = std::max(explained_.rate.tries(), record_.rate.tries()),
                                   .usual_excess = excused_error(),
                                   .is_enough = [](const Explanation&) { return true; }});
      checker.start_afresh();
    });
    return explained_;
  }

  /// How far off the values were when the fault was recorded, or else how far off they are.
  double excused_error() const {
    // A note gives only one wrong element. If that element is exactly as before, the others are assumed to be too.
    const bool is_as_noted = record_.note.find(finding_.result.message) != std::string::npos;
    const std::optional<double> noted = is_as_noted ? std::nullopt : detail::error_in_note(record_.note);
    return std::min(record_.max_error.value_or(noted.value_or(finding_.explanation.severity.excess)),
                    ErrorStats::unbounded);
  }

  /// Why the record does not excuse the failure. Empty if it does.
  std::string objection(const Checker& checker) const {
    if (!is_as_recorded(checker)) return "it fails for another reason, which is not excused";
    if (!is_worse() || (is_garbage_recorded() && misreads_a_layout(checker))) return "";
    if (record_.verdict == Verdict::memory) return "it is worse than the recorded read, and is not excused";
    return fmt::format("it is worse than the recorded error of {:.3g}, and is not excused", excused_error());
  }

  /// The recorded triggers that name nothing in the case, as after a slip of the keyboard. They count for nothing.
  std::vector<std::string> stray_triggers() const {
    std::vector<std::string> strays(record_.triggers.begin(), record_.triggers.end());
    for (const detail::Feature& feature : features_) std::erase(strays, field_name(feature.condition));
    std::erase(strays, field_name({Condition::Kind::history}));
    return strays;
  }

 private:
  bool is_needed(const detail::Feature& feature, const Checker& checker) const {
    const detail::FaultTracker tracker(checker, finding_.result, {.tries = record_.rate.tries()});
    return detail::reproduction_without(feature, on_kernel(finding_.shrunk, ""), tracker) != detail::Reproduction::seen;
  }

  /// How far such a kernel strays, and what it then reads, is luck.
  bool misreads_a_layout(const Checker& checker) const {
    return std::ranges::any_of(features_, [&](const detail::Feature& each) {
      const Condition& it = each.condition;
      return ((it.is_layout() && it.kind != Condition::Kind::chosen_layout) || it.is_corner()) &&
             is_needed(each, checker);
    });
  }

  bool is_garbage_recorded() const {
    return record_.only_reads || Severity{Severity::Kind::wrong_values, excused_error()}.is_gross();
  }

  /// A case has the same error in every run, unless it reads stray memory.
  bool is_worse() const {
    const Result& now = finding_.result;
    if (record_.only_reads)
      return now.verdict == Verdict::memory ? now.harm.access != Access::read
                                            : severity_of(now).kind == Severity::Kind::stop;
    if (record_.verdict && record_.verdict != Verdict::mismatch && record_.verdict != Verdict::missing_gradient)
      return false;
    if (is_garbage_recorded() && record_.rate.is_flaky()) return false;
    const double excess = severity_of(now).excess;
    return excess > std::max(8 * excused_error(), 1e-5) || (excess >= 0.5 && !is_garbage_recorded());
  }

  /// A new fault can break the case of an old fault, and must not be excused as that.
  bool is_as_recorded(const Checker& checker) const {
    const Result& now = finding_.result;
    if (!record_.verdict) return true;
    if (!detail::is_same_symptom(*record_.verdict, now.verdict) &&
        (is_raised(now.verdict) || is_raised(*record_.verdict) || !misreads_a_layout(checker)))
      return false;
    // The words of a library's own report change from version to version.
    if (detail::culprit_step(now).primitive == failure_primitive) return true;
    if (!record_.kernel.empty() && record_.is_of_this_code(finding_.shrunk) && !fails_on_recorded_kernel(checker))
      return false;
    // Near its bound, a fault of precision comes and goes with any feature, and its error says more.
    if (record_.rate.is_flaky() || !severity_of(now).is_gross()) return true;
    std::vector<detail::Feature> triggers = features_;
    std::erase_if(triggers, [&](const detail::Feature& each) {
      // Whether a fault needs an instruction set depends on which one the machine has.
      const OptionSpec* option = checker.identity().option(each.condition.name);
      return !record_.triggers.contains(field_name(each.condition)) || (option != nullptr && option->per_process);
    });
    return triggers.empty() ||
           std::ranges::any_of(triggers, [&](const auto& each) { return is_needed(each, checker); });
  }

  bool fails_on_recorded_kernel(const Checker& checker) const {
    const auto is_named = [&](const Step& step) { return record_.names(step); };
    if (std::ranges::any_of(finding_.result.suspects, is_named)) return true;
    const Result there =
        detail::run_recorded(on_kernel(finding_.shrunk, ""), record_, checker, finding_.result.placement);
    return there.is_fault() && std::ranges::any_of(there.suspects, is_named);
  }

  Finding finding_;
  FaultRecord record_;
  std::vector<detail::Feature> features_;
  mutable std::once_flag once_;
  mutable Finding explained_;
};

/// By the ids of their families.
using KnownFaults = std::map<std::string, std::shared_ptr<const KnownFault>>;

}  // namespace ulphound
