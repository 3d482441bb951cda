// The rule for softmax, which is bounded as one op: a bound on exp and then on the quotient would be far too wide.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "ulphound/ops/softmax.hpp"
#include "ulphound/rules/rule.hpp"

namespace ulphound {
namespace detail {

/// For each item, the sum of all the others. Subtracting it from the total would cancel.
inline std::vector<double> sums_of_others(const std::vector<double>& items) {
  std::vector<double> sums(items.size());
  double before = 0;
  double after = 0;
  for (std::size_t i = 0, j = items.size(); j-- > 0; ++i) {
    sums[i] += before;
    sums[j] += after;
    before += items[i];
    after += items[j];
  }
  return sums;
}

/// y_i is least when x_i is at its lowest and all the others are at their highest, and the other way round.
///
/// A kernel's exp(x_i - max) has the function's own error, plus 2.5 e (max - x_i) from the rounded difference and the
/// range reduction. In the sum these errors are weighted by y, under which max - x averages at most ln n.
/// Summing and dividing add g(n + 4).
inline Reals softmax_line(const Reals& x, const Budget& budget, const Arithmetic& arithmetic) {
  double top = -infinity;
  for (const Interval each : x) {
    if (each.is_nan()) return Reals(x.size(), each);
    top = std::max(top, each.hi);
  }
  const auto masked_or_finite = [](Interval each) { return each.is_finite() || each.hi == -infinity; };
  if (!std::isfinite(top) || !std::ranges::all_of(x, masked_or_finite)) return Reals(x.size(), Interval::undecided());

  const auto low = map_each(x, [&](Interval each) { return std::exp(each.lo - top); });
  const auto high = map_each(x, [&](Interval each) { return std::exp(each.hi - top); });
  const auto others_low = sums_of_others(low);
  const auto others_high = sums_of_others(high);
  const auto n = static_cast<double>(x.size());
  // An f64 kernel is no more precise than this reference, whose error then counts as much again.
  const double copies = arithmetic.format().bits == 64 ? 2 : 1;
  Reals y(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double depth = x[i].is_finite() ? top - x[i].lo : 0;
    const double steps = 2 * budget.relative + 2.5 * (depth + std::log(n));
    const double error = copies * (arithmetic.format().epsilon() * steps + arithmetic.gamma(n + 4));
    const double lo = low[i] == 0 ? 0 : low[i] / (low[i] + others_high[i]);
    const double hi = others_low[i] == 0 ? 1 : high[i] / (high[i] + others_low[i]);
    y[i] = widened({lo * (1 - std::min(error, 1.0)), hi * (1 + error)}, 2 * arithmetic.format().min_normal());
  }
  return y;
}

/// Applies `f` to each line of x along an axis.
template <class Range, class F>
auto map_lines(const std::vector<Range>& x, const Lines& lines, const F& f) {
  std::vector<Range> line(lines.length);
  decltype(f(line)) y(x.size());
  for (Index which = 0; which < lines.count() && lines.length > 0; ++which) {
    for (Index i = 0; i < lines.length; ++i) line[i] = x[lines.position(which, i)];
    const auto mapped = f(line);
    for (Index i = 0; i < lines.length; ++i) y[lines.position(which, i)] = mapped[i];
  }
  return y;
}

}  // namespace detail

template <>
struct Rule<Softmax> {
  static constexpr Traits traits{"softmax", 7, Growth::normalises};

  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> x = draw.first_operand(1, max_rank);
    if (!x) return std::nullopt;
    const Index rank = std::ssize(*x);
    Softmax op;
    if (draw.random.chance(0.6)) op.axis = draw.spelling_of(draw.random.between(0, rank - 1), rank);
    return Proposal{attributes_of(op), {*x}};
  }

  static Bound reference(const Softmax& op, const Evaluation& in) {
    const Budget budget = in.budget(Softmax::name, {.relative = 3});
    return detail::map_lines(in.reals(0), Lines::along(op.axis, in.shape(0)),
                             [&](const Reals& line) { return detail::softmax_line(line, budget, in.arithmetic()); });
  }
};

}  // namespace ulphound
