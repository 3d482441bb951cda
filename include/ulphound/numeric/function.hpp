// Bounds on a library's version of a real function.
#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <numbers>

#include "ulphound/numeric/arithmetic.hpp"

namespace ulphound {

/// The image of x under f, widened by the budget. `turns` are the places where f changes direction.
/// The result is not clipped to the range of f: a library's sigmoid may well exceed 1.
template <class F>
Interval image(Interval x, const F& f, const Budget& budget, const Arithmetic& arithmetic,
               std::initializer_list<double> turns = {}) {
  if (x.is_nan()) return x;
  if (!x.is_finite() && (!x.is_point() || budget.per_input != 0)) return Interval::undecided();
  Interval y = Interval::point(f(x.lo));
  if (!x.is_point()) y = hull(y, Interval::point(f(x.hi)));
  for (const double turn : turns) y = x.contains(turn) ? hull(y, Interval::point(f(turn))) : y;
  // An infinite result is exact at an infinite argument or a pole at 0. Anywhere else it is the reference overflowing.
  if (y.is_nan() || (!y.is_finite() && x.is_point() && (x.lo == 0 || !x.is_finite()))) return y;
  // A relative error leaves a root where it is, and nothing underflows on the way from 0.
  if (x.magnitude() == 0 && y.magnitude() == 0 && budget.absolute == 0) return y;
  // Each end has its own error: exp of a wide interval must not have its small end widened by its large one.
  const double size = x.is_finite() ? x.magnitude() : 0;
  const Interval allowed{widened(Interval::point(y.lo), arithmetic.error_of(budget, size, y.lo)).lo,
                         widened(Interval::point(y.hi), arithmetic.error_of(budget, size, y.hi)).hi};
  // Near overflow, libraries clamp the argument in their own ways.
  return y.is_finite() && allowed.magnitude() <= arithmetic.format().max / 2 ? allowed : Interval::undecided();
}

/// The first and the last k for which x may hold `start` + k pi. If there is none, the first is the greater.
inline Interval multiples_of_pi(Interval x, double start) {
  const double doubt = 0x1p-48 * (x.magnitude() + 4);
  return {std::ceil((x.lo - doubt - start) / std::numbers::pi), std::floor((x.hi + doubt - start) / std::numbers::pi)};
}

}  // namespace ulphound
