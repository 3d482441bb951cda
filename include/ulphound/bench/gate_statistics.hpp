// An interval for a median that assumes no distribution, and that holds however often it is looked at.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "ulphound/bench/statistics.hpp"
#include "ulphound/core/shape.hpp"

namespace ulphound {

struct MedianInterval {
  double low = 0;
  double middle = std::numeric_limits<double>::quiet_NaN();
  double high = std::numeric_limits<double>::infinity();

  /// False while there are too few values to exclude anything.
  bool is_bounded() const { return std::isfinite(high); }
};

namespace detail {

/// A sequential sign test, as a bet. A gambler who thinks that a value lies over some level with chance p multiplies a
/// stake of 1 by 2p when one does, and by 2(1 - p) when one does not. This is the mean wealth of five such gamblers.
/// If the median is not over the level, no bet is favourable, and by Ville's inequality the chance that the wealth
/// ever reaches 1 / risk is at most `risk`.
inline double wealth(Index over, Index under) {
  constexpr std::array beliefs{0.6, 0.7, 0.8, 0.9, 0.97};
  double sum = 0;
  for (const double p : beliefs)
    sum += std::exp(static_cast<double>(over) * std::log(2 * p) + static_cast<double>(under) * std::log(2 * (1 - p)));
  return sum / beliefs.size();
}

}  // namespace detail

/// The levels that the sign test does not reject, for independent positive values. Over a whole growing series, the
/// chance that `low` is ever over the true median is at most `risk`, and so is the chance that `high` is ever under it.
inline MedianInterval median_interval(std::vector<double> values, double risk) {
  std::ranges::sort(values);
  MedianInterval interval{.middle = median(values)};
  const Index count = std::ssize(values);
  for (Index outside = 0; detail::wealth(count - outside, outside) * risk >= 1 && 2 * outside < count; ++outside) {
    interval.low = values[outside];
    interval.high = values[count - 1 - outside];
  }
  return interval;
}

}  // namespace ulphound
