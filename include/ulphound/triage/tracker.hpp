// Follows one fault from case to case, so that shrinking does not drift to another.
//
// A fault is known by its kernel, not by its symptom: one overrun shows as a crash, a hang or a wrong value.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/run/checker.hpp"
#include "ulphound/shrink/edit.hpp"
#include "ulphound/triage/severity.hpp"

namespace ulphound::detail {

/// Whether another case shows the tracked fault.
enum class Reproduction : std::uint8_t {
  seen,
  gone,          ///< The kernel ran, and was right.
  undecided,     ///< The kernel ran, and the bounds were too wide to tell.
  out_of_reach,  ///< The library would not run that kernel on this case, or another fault came first.
};

/// How closely a tracker looks at each case.
struct TrackerSettings {
  int tries = 1;                      ///< How often a case runs before the fault counts as gone.
  bool careful = false;               ///< A fresh worker follows each fault, and hangs are confirmed.
  std::optional<Severity> ignored{};  ///< The severity of a known fault. A failure no worse than this counts as `gone`.
};

/// Runs variations of a failing case, and tells whether each still shows the same fault.
class FaultTracker {
 public:
  FaultTracker(const Checker& checker, Result fault, TrackerSettings settings = {})
      : checker_(checker), last_(std::move(fault)), settings_(settings) {}

  const OpTable& ops() const { return checker_.ops(); }
  const Result& last() const { return last_; }
  void restart(Result fault) { last_ = std::move(fault); }

  /// Whether the case shows the fault. If so, its result becomes `last()`, against which later cases are compared.
  bool follow(const Case& which) {
    Result result;
    if (look(which, result) != Reproduction::seen) return false;
    std::erase_if(result.suspects, [&](const Step& step) { return !is_suspect(step); });
    last_ = std::move(result);
    return true;
  }

  Reproduction look(const Case& which) const {
    Result result;
    return look(which, result);
  }

  /// The result of a case on the tracked kernel, whatever it is.
  Result run_as_tracked(const Case& which, Placement placement) const {
    FaultTracker moved = *this;
    moved.last_.placement = placement;
    Result result;
    moved.look(which, result);
    return result;
  }

  bool is_per_process(const std::string& option) const {
    const OptionSpec* spec = checker_.identity().option(option);
    return spec != nullptr && spec->per_process;
  }

  /// Whether the fault outlives an edit. If so, the edit is made.
  bool survives(Case& which, const Edit& edit) const {
    std::optional<Case> varied = edited(which, edit, ops());
    if (!varied || look(*varied) != Reproduction::seen) return false;
    which = std::move(*varied);
    return true;
  }

 private:
  bool is_suspect(const Step& step) const {
    return std::ranges::any_of(last_.suspects, [&](const Step& suspect) { return suspect.has_code_of(step); });
  }

  Reproduction look(const Case& which, Result& result) const {
    Reproduction outcome = run(which, last_.pinned_kernel, result);
    if (outcome != Reproduction::out_of_reach || !last_.pinned_kernel.empty()) return outcome;
    // The library now prefers another kernel, but may still offer the suspected one as an alternative.
    const std::set<std::string> offered = result.alternatives();
    for (const Step& suspect : last_.suspects) {
      if (outcome == Reproduction::out_of_reach && offered.contains(suspect.kernel))
        outcome = run(which, suspect.kernel, result);
    }
    return outcome;
  }

  Reproduction run(const Case& which, const std::string& kernel, Result& result) const {
    const Case pinned = on_kernel(which, kernel);
    Reproduction outcome = Reproduction::gone;
    for (int i = 0; i < settings_.tries && outcome == Reproduction::gone; ++i) {
      // A library that cannot empty its caches remembers the runs that passed, too.
      if (settings_.careful && last_.trials.contains(after_option)) checker_.executor().forget(pinned.options);
      result = checker_.check_one(pinned, last_.placement, !settings_.careful);
      if (settings_.careful) checker_.start_afresh();
      outcome = classify(result);
    }
    return outcome;
  }

  Reproduction classify(const Result& result) const {
    const auto any_suspect = [&](const std::vector<Step>& steps) {
      return std::ranges::any_of(steps, [&](const Step& step) { return is_suspect(step); });
    };
    if (!result.is_fault()) {
      if (result.verdict == Verdict::unsupported || !(last_.suspects.empty() || any_suspect(result.steps)))
        return Reproduction::out_of_reach;
      return result.verdict == Verdict::inconclusive ? Reproduction::undecided : Reproduction::gone;
    }
    if (settings_.ignored && settings_.ignored->covers(severity_of(result))) return Reproduction::gone;
    const bool same = last_.suspects.empty() ? result.suspects.empty() : any_suspect(result.suspects);
    return same && may_become(result) ? Reproduction::seen : Reproduction::out_of_reach;
  }

  /// Whether the tracked fault could also give this result. A stray access can show as a crash or a wrong value, but a
  /// reported error or a failed assertion is a different fault from either.
  bool may_become(const Result& next) const {
    if (next.verdict == last_.verdict) return true;
    const auto stops_itself = [](const Result& fault) {
      return fault.verdict != Verdict::hang && severity_of(fault).kind == Severity::Kind::stop;
    };
    // Reproducing a hang costs the whole time limit each time, so the tracker never moves from another verdict to a
    // hang.
    return next.verdict != Verdict::hang && stops_itself(next) == stops_itself(last_);
  }

  const Checker& checker_;
  Result last_;
  TrackerSettings settings_;
};

}  // namespace ulphound::detail
