// Judging a backend's outputs against the reference's bounds.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "ulphound/graph/verdict.hpp"
#include "ulphound/oracle/accuracy.hpp"
#include "ulphound/oracle/reference.hpp"

namespace ulphound {

struct Judgement {
  Verdict verdict = Verdict::pass;
  std::string message;
  ValueId output = omitted;  ///< The first output that is wrong or, failing that, too wide.
  Index wrong_elements = 0;  ///< In that output.
  Tally tally;
  ErrorStats error{};
};

namespace detail {

inline std::string expectation_text(const Bound& bound, Index i, DType dtype) {
  const auto end = [&](bool high) {
    if (bound.is_whole()) return std::to_string(static_cast<Index>(high ? bound.wholes()[i].hi : bound.wholes()[i].lo));
    return number_text(high ? bound.reals()[i].hi : bound.reals()[i].lo, dtype);
  };
  const Interval x = bound.interval(i);
  if (x.is_either_infinity()) return "inf or -inf";
  if (!bound.is_whole() && x.lo == -format_of(dtype).max && x.hi == -x.lo) return "a finite number";
  return bound.is_point(i) ? "exactly " + end(false) : fmt::format("between {} and {}", end(false), end(true));
}

/// Adds one output to a judgement that has found nothing wrong so far.
inline void judge_output(const Graph& graph, ValueId id, const Bound& bound, const Tensor& actual, Judgement& into) {
  const Value& value = graph.values[id];
  const auto conclude = [&](Verdict verdict, std::string message) {
    into.verdict = verdict;
    into.message = std::move(message);
    into.output = id;
  };
  if (actual.type != value.type) {
    conclude(Verdict::mismatch,
             fmt::format("{} is {}, must be {}", value.name, to_string(actual.type), to_string(value.type)));
    into.error = {ErrorStats::unbounded, ErrorStats::unbounded, ErrorStats::unbounded};
    return;
  }
  const DType dtype = value.type.dtype;
  const auto name_of_element = [&](Index i) { return value.name + to_string(coordinates_of(i, value.type.shape)); };
  const Accuracy accuracy(bound, dtype);
  Tally tally;
  Index first_wide = 0;
  for (Index i = 0; i < bound.size(); ++i) {
    const ErrorStats error = accuracy.error_of(actual, i);
    into.error |= error;
    if (error.share > 1 && into.wrong_elements++ == 0) {
      conclude(Verdict::mismatch, fmt::format("{} is {}, must be {}", name_of_element(i), element_text(actual, i),
                                              expectation_text(bound, i, dtype)));
    }
    if (accuracy.is_exact(i)) {
      ++tally.exact;
    } else if (accuracy.is_tight(i)) {
      ++tally.tight;
      tally.coarsest = std::max(tally.coarsest, accuracy.coarseness(i));
    } else if (tally.wide++ == 0) {
      first_wide = i;
    }
  }
  into.tally += tally;
  if (into.verdict == Verdict::pass && tally.wide > 0) {
    const bool is_open = bound.interval(first_wide).is_undecided();
    conclude(Verdict::inconclusive, fmt::format("the bounds on {} of {} elements of {} are too wide: {} may be {}",
                                                tally.wide, tally.total(), value.name, name_of_element(first_wide),
                                                is_open ? "anything" : expectation_text(bound, first_wide, dtype)));
  }
}

}  // namespace detail

/// Checks each output in turn and goes on from the backend's own value, so that bounds stay tight at any depth.
/// `outputs` are in the order of Graph::outputs.
inline Judgement judge(const Graph& graph, const OpTable& ops, const std::vector<Tensor>& leaves,
                       const std::vector<Tensor>& outputs, const ContractOf& contract_of) {
  Judgement judgement;
  if (outputs.size() != graph.outputs.size()) {
    judgement.verdict = Verdict::mismatch;
    judgement.message = fmt::format("{} outputs came back, not {}", outputs.size(), graph.outputs.size());
    return judgement;
  }
  // A value that is listed twice comes back twice, and both copies must be right.
  std::multimap<ValueId, const Tensor*> given;
  for (std::size_t i = 0; i < outputs.size(); ++i) given.emplace(graph.outputs[i], &outputs[i]);
  interpret(graph, ops, leaves, contract_of, [&](ValueId id, const Bound& stored) -> const Tensor* {
    const auto [first, end] = given.equal_range(id);
    for (auto each = first; each != end && !is_fault(judgement.verdict); ++each)
      detail::judge_output(graph, id, stored, *each->second, judgement);
    return first == end || is_fault(judgement.verdict) ? nullptr : first->second;
  });
  return judgement;
}

inline Judgement judge(const Graph& graph, const OpTable& ops, const std::vector<Tensor>& outputs,
                       const Contract& contract = {}) {
  return judge(graph, ops, leaf_tensors(graph), outputs, [&](Index) -> const Contract& { return contract; });
}

}  // namespace ulphound
