// The two lines by which a maintainer decides whether to read on: what is wrong, and who is hit.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ulphound/triage/finding.hpp"

namespace ulphound {
namespace detail {

/// "max_pool with a fused add"
inline std::string subject_text(const Finding& finding) {
  constexpr std::size_t most = 3;
  std::vector<std::string> ops;
  for (const Node& node : finding.shrunk.graph.nodes) {
    if (!node.is_leaf()) ops.push_back(node.op);
  }
  if (ops.size() > most) return fmt::format("a graph of {} ops that ends in {}", ops.size(), ops.back());
  const bool is_fused =
      std::ranges::any_of(finding.result.suspects, [&](const Step& step) { return step.nodes.size() >= ops.size(); });
  if (ops.size() > 1 && is_fused && !culprit_step(finding.result).primitive.empty())
    return fmt::format("{} with a fused {}", ops.front(), fmt::join(ops.begin() + 1, ops.end(), " and "));
  return fmt::format("{}", fmt::join(ops, " then "));
}

inline std::string harm_text(const Harm& harm) {
  const char* deed = harm.access == Access::read ? "reads" : harm.access == Access::write ? "writes" : "strays";
  switch (harm.place) {
    case Harm::Place::before_start: return fmt::format("{} before the start of a buffer", deed);
    case Harm::Place::past_end: return fmt::format("{} past the end of a buffer", deed);
    case Harm::Place::input: return "changes its input";
    case Harm::Place::gap: return "writes between the elements of a tensor";
    case Harm::Place::padding: return "leaves the padding of blocks dirty";
    case Harm::Place::unknown: break;
  }
  return fmt::format("{} outside its tensors", deed);
}

inline std::string deed_text(const Result& result, const Explanation& explanation) {
  const bool is_slight = explanation.signature.symptom == FaultSignature::Symptom::imprecision;
  switch (result.verdict) {
    case Verdict::mismatch: return is_slight ? "is less accurate than it may be" : "gives wrong results";
    case Verdict::memory: return harm_text(result.harm);
    case Verdict::crash: return result.evidence.signal.empty() ? "crashes" : "crashes with " + result.evidence.signal;
    case Verdict::hang: return "hangs";
    case Verdict::compile_error: return "does not compile";
    case Verdict::missing_gradient: return "loses a gradient";
    default: return "fails on a valid case";
  }
}

}  // namespace detail

/// Whether the finding has a second case, which shows the fault in ordinary use.
inline bool is_grown(const Finding& finding) { return finding.reach() == Reach::ordinary; }

/// "max_pool with a fused add gives wrong results when the input is transposed"
inline std::string title_of(const Finding& finding) {
  const Explanation& explanation = finding.explanation;
  const Step culprit = detail::culprit_step(finding.result);
  const std::string where = !explanation.occasion.empty() ? " when " + explanation.occasion
                            : culprit.sources.empty()     ? ""
                                                          : " in kernel " + culprit.kernel;
  return fmt::format("{} {}{}", detail::subject_text(finding),
                     detail::deed_text(is_grown(finding) ? finding.grown->result : finding.result, explanation), where);
}

/// "In ordinary use: on f32[8,64,1,1], with the default kernel, 384 of 512 elements are wrong."
inline std::string reach_text(const Finding& finding) {
  if (!finding.grown) return "";
  if (!is_grown(finding))
    return fmt::format("{}: it was seen only {}.", finding.reach() == Reach::exotic ? "Exotic" : "Unusual",
                       finding.grown->obstacle);
  const Case& which = finding.grown->which;
  const Result& result = finding.grown->result;
  const auto first = std::ranges::find_if_not(which.graph.nodes, &Node::is_leaf);
  const Value& largest =
      *std::ranges::max_element(which.graph.values, {}, [](const Value& value) { return value.type.count(); });
  const Type& input = first->has_operand(0) ? which.graph.type(first->operands[0]) : largest.type;
  std::vector<std::string> settings{"the default kernel"};
  for (const auto& [name, value] : which.options) settings.push_back(name + "=" + value);
  const std::string outcome =
      result.wrong_elements > 0
          ? fmt::format("{} of {} {} wrong", with_commas(result.wrong_elements), counted(result.elements, "element"),
                        result.wrong_elements == 1 ? "is" : "are")
          : "it " + detail::deed_text(result, finding.explanation);
  return fmt::format("In ordinary use: on {}, with {}, {}.", to_string(input), detail::in_a_series(settings), outcome);
}

}  // namespace ulphound
