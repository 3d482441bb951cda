// What the rules of ops that gather many elements into one have in common: products, sums, means and maxima.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <vector>

#include "ulphound/numeric/integer_dot.hpp"
#include "ulphound/rules/rule.hpp"

namespace ulphound::detail {

/// The sums of products of the first two operands.
inline Bound contraction(const Bilinear& map, const Evaluation& in) {
  if (is_float(in.dtype(0)) || is_float(in.dtype(1))) {
    const auto factor = [&](std::size_t slot) {
      return map_each(in.reals(slot), [&](Interval x) { return in.arithmetic().narrowed(x); });
    };
    return real_dot(map, factor(0), factor(1), in.arithmetic());
  }
  const Wholes& a = in.bound(0).wholes();
  const Wholes& b = in.bound(1).wholes();
  Wholes y = integer_dot(map, a, b);
  if (size_of(in.dtype(0)) == 1 && size_of(in.dtype(1)) == 1) {
    allow_int8_shortcuts(map, a, in.dtype(0) == i8, b, in.contract(), y);
  }
  return y;
}

inline Bound plus(const Bound& a, const Bound& b, const Evaluation& in) {
  if (in.is_integer()) return map_each(a.wholes(), b.wholes(), std::plus());
  return joined_sum(a, b, in.arithmetic());
}

/// Which elements of the first operand each element of the result gathers.
struct Groups {
  Index count = 0;
  Index size = 0;
  Ints members;  ///< `size` positions for each group; a negative one is padding.
};

inline Bound group_sums(const Groups& groups, const Evaluation& in) {
  const auto add_up = [&](const Doubles& x, const Doubles& one) {
    Doubles sums(groups.count);
    for (Index i = 0; i < std::ssize(groups.members); ++i) {
      if (groups.members[i] >= 0) sums[i / groups.size] += x[groups.members[i]] * one[0];
    }
    return sums;
  };
  const Bilinear map{add_up, groups.size};
  if (in.is_integer()) return integer_dot(map, in.bound(0).wholes(), {Whole::point(1)});
  Bound sums = real_dot(map, in.reals(0), {Interval::point(1)}, in.arithmetic());
  if (!in.bound(0).is_whole()) return sums;
  // Integers that may be summed as floats may also be summed as integers, which can overflow.
  sums.values =
      map_each(sums.reals(), integer_dot(map, in.bound(0).wholes(), {Whole::point(1)}),
               [&](Interval sum, Whole exact) { return in.arithmetic().holds(exact) ? sum : Interval::undecided(); });
  return sums;
}

/// Each sum over its divisor. A kernel may multiply by a rounded reciprocal, and may do so to each term, after which
/// even an exact sum rounds. Neither matters if the divisor is a power of two.
inline Reals means(const Bound& sums, const Ints& divisors, const Arithmetic& arithmetic) {
  Reals y = arithmetic.read(sums);
  for (std::size_t i = 0; i < y.size(); ++i) {
    const auto divisor = static_cast<double>(divisors[i]);
    y[i] = y[i] / Interval::point(divisor);
    if (!y[i].is_finite() || std::has_single_bit(static_cast<std::uint64_t>(divisors[i]))) continue;
    const PartialSum sum = sums.open_sum.empty() ? PartialSum{y[i].magnitude() * divisor} : sums.open_sum[i];
    y[i] = widened(y[i], std::max(arithmetic.gamma(sum.terms + 2) * sum.magnitude - sum.allowed, 0.0) / divisor);
  }
  return y;
}

template <class Range>
std::vector<Range> fold_maxima(const Groups& groups, const std::vector<Range>& x, Range of_nothing) {
  std::vector<Range> y(groups.count, of_nothing);
  for (Index group = 0; group < groups.count; ++group) {
    bool first = true;
    for (Index k = 0; k < groups.size; ++k) {
      const Index member = groups.members[group * groups.size + k];
      if (member < 0) continue;
      y[group] = first ? x[member] : greater_of(y[group], x[member]);
      first = false;
    }
  }
  return y;
}

/// The maximum of nothing is -inf, or the least integer, for a backend that has special values.
inline Bound group_maxima(const Groups& groups, const Evaluation& in) {
  const bool defined = in.contract().special_values;
  if (!in.is_integer()) {
    return fold_maxima(groups, in.reals(0), defined ? Interval::point(-infinity) : Interval::undecided());
  }
  return fold_maxima(groups, in.bound(0).wholes(), defined ? Whole::point(min_of(in.dtype(0))) : Whole::undecided());
}

}  // namespace ulphound::detail
