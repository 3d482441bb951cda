// What is known of a fault's cause, and the signature by which findings are grouped.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "ulphound/backend/job.hpp"
#include "ulphound/triage/condition.hpp"
#include "ulphound/triage/severity.hpp"

namespace ulphound {

/// One fault shrinks to many cases, and this is what they have in common. Two findings are one family exactly if their
/// signatures are equal, so the grouping does not depend on which came first. signature.hpp builds it.
struct FaultSignature {
  enum class Symptom : std::uint8_t {
    any,  ///< What a kernel does with a tensor that it misreads is luck.
    imprecision,
    wrong_values,
    stray_read,  ///< It leaves the values right.
    stray_write,
    dirty_padding,
    crash,
    hang,
    raised,         ///< The library reports an error itself.
    named_failure,  ///< The same, and the fault is known by that report alone: see `failure_primitive`.
  };

  std::string site{};  ///< The code at fault: a kernel's source, an op, or a function that crashed.
  Symptom symptom = Symptom::any;
  /// The triggers that set this fault apart, without the op and the operand that had them in one case.
  Conditions conditions{};
  Index size_class = 0;     ///< It grows with the longest axis that the fault needs, and is 0 where that tells nothing.
  std::string diagnosis{};  ///< The clause of a contract that would admit the wrong values, if one does.

  /// Whether an odd layout, shape or history sets the fault off. Its cases then have other, incidental triggers too.
  bool is_by_layout() const { return symptom == Symptom::any || symptom == Symptom::dirty_padding; }

  auto operator<=>(const FaultSignature&) const = default;
};

/// One clause of "Happens only when ...".
struct Need {
  Condition condition;
  std::string words;
};

/// What a fault needs in order to show, and which kernels have it.
struct Explanation {
  // In words, for people.
  std::vector<Need> needs;               ///< What the case must have for the fault to show.
  std::vector<std::string> indifferent;  ///< What was varied to no effect.
  std::string occasion{};                ///< The chief needs, with no value's name: "an operand has gaps".

  std::set<std::string> right_kernels;
  std::set<std::string> wrong_kernels;    ///< As Step::label gives them, under any per-process option or sibling op.
  std::set<std::string> wrong_sources{};  ///< Of those kernels, if the backend names any.

  /// The needs without which the same kernel runs and is right. The other needs only steer the library to that kernel,
  /// and count only for a fault that has no trigger. Sizes count only for a fault that needs nothing else.
  Conditions triggers;
  Conditions features;  ///< All that the shrunk case has.
  Index extent = 0;     ///< Its longest axis, or 0 where that tells nothing.
  bool raises = false;  ///< The library reported an error itself.
  FaultSignature signature{};
  Severity severity{};

  bool is_named_failure() const { return signature.symptom == FaultSignature::Symptom::named_failure; }
  bool blames(const Step& step) const {
    const auto is_wrong = [&](const std::string& source) { return wrong_sources.contains(source); };
    return wrong_kernels.contains(step.label()) || std::ranges::any_of(step.sources, is_wrong);
  }
};

}  // namespace ulphound
