// Follows one fault from case to case, so that shrinking does not slide to another.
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
#include "ulphound/run/explanation.hpp"
#include "ulphound/run/severity.hpp"
#include "ulphound/shrink/edit.hpp"

namespace ulphound::detail {

enum class Sighting : std::uint8_t {
  seen,
  gone,         ///< The kernel ran, and was right.
  out_of_reach  ///< The library would not run that kernel on this case, or the run told nothing.
};

inline Case pinned_to(Case which, const std::string& kernel) {
  which.options.erase(kernel_option);
  if (!kernel.empty()) which.options[kernel_option] = kernel;
  return which;
}

/// How closely a trail looks at each case.
struct Scrutiny {
  int tries = 1;                      ///< How often a case runs before the fault counts as gone.
  bool careful = false;               ///< A fresh worker follows each fault, and hangs are confirmed.
  std::optional<Severity> ignored{};  ///< Of a known fault. A failure that is no worse is as good as none.
};

class Trail {
 public:
  Trail(const Checker& checker, Result fault, Scrutiny scrutiny = {})
      : checker_(checker), last_(std::move(fault)), scrutiny_(scrutiny) {}

  const OpTable& ops() const { return checker_.ops(); }
  const Result& last() const { return last_; }
  void restart(Result fault) { last_ = std::move(fault); }

  /// Whether the case shows the fault. If so, the trail goes on from there.
  bool follow(const Case& which) {
    Result result;
    if (look(which, result) != Sighting::seen) return false;
    std::erase_if(result.suspects, [&](const Step& step) { return !is_suspect(step); });
    last_ = std::move(result);
    return true;
  }

  Sighting look(const Case& which) const {
    Result result;
    return look(which, result);
  }

  /// Whether the fault outlives an edit. If so, the edit is made.
  bool survives(Case& which, const Edit& edit) const {
    std::optional<Case> varied = edited(which, edit, ops());
    if (!varied || look(*varied) != Sighting::seen) return false;
    which = std::move(*varied);
    return true;
  }

 private:
  bool is_suspect(const Step& step) const {
    return std::ranges::any_of(last_.suspects, [&](const Step& suspect) { return suspect.label() == step.label(); });
  }

  Sighting look(const Case& which, Result& result) const {
    Sighting sighting = run(which, last_.pinned_kernel, result);
    if (sighting != Sighting::out_of_reach || !last_.pinned_kernel.empty()) return sighting;
    // The library now prefers another kernel, but may still offer the suspect.
    const std::set<std::string> offered = result.alternatives();
    for (const Step& suspect : last_.suspects) {
      if (sighting == Sighting::out_of_reach && offered.contains(suspect.kernel))
        sighting = run(which, suspect.kernel, result);
    }
    return sighting;
  }

  Sighting run(const Case& which, const std::string& kernel, Result& result) const {
    const Case pinned = pinned_to(which, kernel);
    Sighting sighting = Sighting::gone;
    for (int i = 0; i < scrutiny_.tries && sighting == Sighting::gone; ++i) {
      // A library that cannot empty its caches remembers the runs that passed, too.
      if (scrutiny_.careful && last_.trials.contains(after_option)) checker_.executor().forget(pinned.options);
      result = checker_.check_one(pinned, last_.placement, !scrutiny_.careful);
      if (scrutiny_.careful) checker_.start_afresh();
      sighting = classify(result);
    }
    return sighting;
  }

  Sighting classify(const Result& result) const {
    const auto any_suspect = [&](const std::vector<Step>& steps) {
      return std::ranges::any_of(steps, [&](const Step& step) { return is_suspect(step); });
    };
    if (!result.is_fault()) {
      const bool ran = result.verdict == Verdict::pass || result.verdict == Verdict::unchecked;
      return ran && (last_.suspects.empty() || any_suspect(result.steps)) ? Sighting::gone : Sighting::out_of_reach;
    }
    if (scrutiny_.ignored && scrutiny_.ignored->covers(severity_of(result))) return Sighting::gone;
    const bool same = last_.suspects.empty() ? result.suspects.empty() : any_suspect(result.suspects);
    return same && may_become(result) ? Sighting::seen : Sighting::out_of_reach;
  }

  /// A stray access has many symptoms. An error, or a failed assertion, is no form of a wrong value.
  bool may_become(const Result& next) const {
    if (next.verdict == last_.verdict) return true;
    const auto stops_itself = [](const Result& fault) {
      return fault.verdict != Verdict::hang && severity_of(fault).kind == Severity::Kind::stop;
    };
    // Each sighting of a hang costs the whole time limit, so a fault does not move on to one.
    return next.verdict != Verdict::hang && stops_itself(next) == stops_itself(last_);
  }

  const Checker& checker_;
  Result last_;
  Scrutiny scrutiny_;
};

}  // namespace ulphound::detail
