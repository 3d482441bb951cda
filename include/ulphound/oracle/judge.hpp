// Judging a backend's outputs against the reference's bounds.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "ulphound/graph/verdict.hpp"
#include "ulphound/oracle/reference.hpp"

namespace ulphound {

/// How much the bounds could tell. A wide element's half-width is over a tenth of its output's RMS.
struct Tally {
  Index exact = 0;
  Index tight = 0;
  Index wide = 0;

  Index total() const { return exact + tight + wide; }
  Tally& operator+=(const Tally& other) {
    exact += other.exact;
    tight += other.tight;
    wide += other.wide;
    return *this;
  }
};

struct Judgement {
  Verdict verdict = Verdict::pass;
  std::string message;
  ValueId output = omitted;  ///< The first output that is wrong or, failing that, too wide.
  Index wrong_elements = 0;  ///< In that output.
  Tally tally;
  bool is_slight = false;  ///< Each wrong element is within a hundredth of that output's largest, as from rounding.
};

namespace detail {

inline double root_mean_square(const Bound& bound) {
  std::vector<double> sizes;
  for (Index i = 0; i < bound.size(); ++i) {
    if (const Interval x = bound.interval(i); x.is_finite()) sizes.push_back(std::fabs(x.middle()));
  }
  const double largest = sizes.empty() ? 0 : std::ranges::max(sizes);
  if (largest == 0) return 0;
  double squares = 0;
  for (const double size : sizes) squares += (size / largest) * (size / largest);
  return largest * std::sqrt(squares / static_cast<double>(sizes.size()));
}

inline Tally tally_of(const Bound& bound) {
  Tally tally;
  double limit = -1;
  for (Index i = 0; i < bound.size(); ++i) {
    if (bound.is_point(i)) {
      ++tally.exact;
      continue;
    }
    if (limit < 0) limit = root_mean_square(bound) / 10;
    const Interval x = bound.interval(i);
    ++((x.hi - x.lo) / 2 <= limit ? tally.tight : tally.wide);
  }
  return tally;
}

inline std::string expectation_text(const Bound& bound, Index i, DType dtype) {
  const auto end = [&](bool high) {
    if (bound.is_whole()) return std::to_string(static_cast<Index>(high ? bound.wholes()[i].hi : bound.wholes()[i].lo));
    return number_text(high ? bound.reals()[i].hi : bound.reals()[i].lo, dtype);
  };
  return bound.is_point(i) ? "exactly " + end(false) : fmt::format("between {} and {}", end(false), end(true));
}

inline bool errs_slightly(const Bound& bound, const Tensor& actual) {
  double largest = 0;
  double worst = 0;
  for (Index i = 0; i < bound.size(); ++i) {
    const Interval x = bound.interval(i);
    if (x.is_finite()) largest = std::max(largest, x.magnitude());
    const double error = bound.admits(actual, i) ? 0 : std::fabs(actual.real(i) - x.middle());
    worst = std::max(worst, std::isnan(error) ? infinity : error);
  }
  return worst <= largest / 100;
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
    return;
  }
  for (Index i = 0; i < bound.size(); ++i) {
    if (bound.admits(actual, i) || into.wrong_elements++ > 0) continue;
    conclude(Verdict::mismatch,
             fmt::format("{}{} is {}, must be {}", value.name, to_string(coordinates_of(i, value.type.shape)),
                         element_text(actual, i), expectation_text(bound, i, value.type.dtype)));
  }
  into.is_slight = into.wrong_elements > 0 && errs_slightly(bound, actual);
  const Tally tally = tally_of(bound);
  into.tally += tally;
  if (into.verdict == Verdict::pass && tally.wide * 10 > tally.total()) {
    conclude(Verdict::inconclusive,
             fmt::format("the bounds on {} of {} elements of {} are too wide", tally.wide, tally.total(), value.name));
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
  interpret(graph, ops, leaves, contract_of, [&](ValueId id, const Bound& stored) -> const Tensor* {
    if (!graph.is_output(id) || is_fault(judgement.verdict)) return nullptr;
    const Tensor& actual = outputs[graph.output_slot(id)];
    detail::judge_output(graph, id, stored, actual, judgement);
    return is_fault(judgement.verdict) ? nullptr : &actual;
  });
  return judgement;
}

inline Judgement judge(const Graph& graph, const OpTable& ops, const std::vector<Tensor>& outputs,
                       const Contract& contract = {}) {
  return judge(graph, ops, leaf_tensors(graph), outputs, [&](Index) -> const Contract& { return contract; });
}

}  // namespace ulphound
