// How sharp the bounds on an output are, and how far the backend's values lie from their middles.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "ulphound/core/tensor.hpp"
#include "ulphound/numeric/bound.hpp"

namespace ulphound {

/// How much the bounds could tell, in elements.
struct Tally {
  Index exact = 0;  ///< These have one legal value.
  Index tight = 0;
  Index wide = 0;  ///< These could be far off and still be legal, so they are not judged.

  Index total() const { return exact + tight + wide; }

  Tally& operator+=(const Tally& other) {
    exact += other.exact;
    tight += other.tight;
    wide += other.wide;
    return *this;
  }
};

/// The worst error of any element whose bound is finite or exact, by three measures.
struct ErrorStats {
  /// The error of a NaN or an infinity in place of a number, or the reverse. Unlike infinity, JSON can hold it.
  static constexpr double unbounded = std::numeric_limits<double>::max();

  double ulps = 0;   ///< From the middle of the bound, in steps of the output's dtype.
  double share = 0;  ///< Of what the bound allows. It is over 1 for a wrong element, and for no other.
  /// How far outside the bound, beyond one step of a float, as a share of the element's size or of 1 if that is more.
  /// It tells a fault of rounding from garbage, whatever the dtype.
  double excess = 0;

  ErrorStats& operator|=(const ErrorStats& other) {
    ulps = std::max(ulps, other.ulps);
    share = std::max(share, other.share);
    excess = std::max(excess, other.excess);
    return *this;
  }
};

namespace detail {

/// Measures the elements of one output. It refers to the bound.
class Accuracy {
 public:
  Accuracy(const Bound& bound, DType dtype) : bound_(bound), dtype_(dtype) {}

  bool is_exact(Index i) const { return bound_.is_point(i) || bound_.interval(i).is_either_infinity(); }

  /// A tight bound reaches no more than 1/32 of the element's size to each side. It may span one step of a float more,
  /// or reach to both neighbours of a rounded integer.
  bool is_tight(Index i) const {
    const Interval x = bound_.interval(i);
    // An index or a truth value is right or wrong: its neighbour is no nearer than any other.
    const bool is_decision = (dtype_ == i64 || dtype_ == boolean) && !bound_.is_rounded;
    if (!x.is_finite() || is_decision) return false;
    const double rounding = is_float(dtype_)    ? std::max(step_at(x.magnitude()), underflow())
                            : bound_.is_rounded ? 2
                                                : 0;
    return x.hi - x.lo <= size_of_element(x) / 16 + rounding;
  }

  ErrorStats error_of(const Tensor& actual, Index i) const {
    constexpr double unbounded = ErrorStats::unbounded;
    const Interval x = bound_.interval(i);
    const bool is_right = bound_.admits(actual, i);
    if (is_right && (bound_.is_point(i) || !x.is_finite())) return {};
    const double y = actual.real(i);
    if (!x.is_finite() || !std::isfinite(y)) return {unbounded, unbounded, unbounded};

    const double radius = x.hi / 2 - x.lo / 2;
    // Past 2^53, two integers may be one double.
    const double distance = std::max(std::fabs(y - x.middle()), is_right || is_float(dtype_) ? 0 : radius + 1);
    // A bound that holds zero fixes no digit of the element, whose own steps could then be as small as any.
    const double ulp =
        step_at(x.contains(0) ? std::max(size_of_element(x), x.is_point() ? std::fabs(y) : 0) : x.middle());
    // Every real within half a step of the bound's end is stored as that end.
    const double allowed = radius + step_at(std::min({std::fabs(x.lo), std::fabs(x.hi), std::fabs(y)})) / 2;
    const double beyond = is_right ? 0 : distance - radius - (is_float(dtype_) ? step_at(x.magnitude()) : 0);
    const double share = distance == 0 ? 0 : distance / allowed;
    return {std::min(distance / ulp, unbounded),
            is_right ? std::min(share, 1.0) : std::clamp(share, std::nextafter(1.0, 2.0), unbounded),
            std::clamp(beyond / std::max(size_of_element(x), 1.0), 0.0, unbounded)};
  }

 private:
  double step_at(double x) const { return is_float(dtype_) ? format_of(dtype_).spacing(x) : 1; }

  /// The width of a function's bound where its result underflows.
  double underflow() const { return 8 * format_of(promote(dtype_, f32)).min_normal(); }

  /// The size of the element's own terms. Its neighbours never add to that. They only limit it: where the terms cancel
  /// throughout an output, a bound that is tight beside them would admit zeros for all of it.
  double size_of_element(Interval x) const {
    const double own = std::fabs(x.middle());
    return x.size() <= own ? x.size() : std::min(x.size(), std::max(own, root_mean_square()));
  }

  double root_mean_square() const {
    if (rms_ >= 0) return rms_;
    double largest = 0;
    Index count = 0;
    const auto for_each_size = [&](const auto& visit) {
      for (Index i = 0; i < bound_.size(); ++i) {
        if (const Interval x = bound_.interval(i); x.is_finite() && x.middle() != 0) visit(std::fabs(x.middle()));
      }
    };
    for_each_size([&](double size) { largest = std::max(largest, size); });
    double squares = 0;
    for_each_size([&](double size) {
      squares += (size / largest) * (size / largest);
      ++count;
    });
    return rms_ = count == 0 ? 0 : largest * std::sqrt(squares / static_cast<double>(count));
  }

  const Bound& bound_;
  DType dtype_;
  mutable double rms_ = -1;  ///< Of the elements that are not zero. It is worked out when first needed.
};

}  // namespace detail
}  // namespace ulphound
