// How sharp the bounds on an output are, and how far the backend's values lie from their middles.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "ulphound/core/tensor.hpp"
#include "ulphound/numeric/bound.hpp"

namespace ulphound {

/// How many elements had exact, tight and wide bounds.
struct Tally {
  Index exact = 0;  ///< These have one legal value.
  Index tight = 0;
  Index wide = 0;  ///< These could be far off and still be legal, so they are not judged.
  /// The largest half-width of a tight element, as a share of its size.
  double coarsest = 0;

  Index total() const { return exact + tight + wide; }

  Tally& operator+=(const Tally& other) {
    exact += other.exact;
    tight += other.tight;
    wide += other.wide;
    coarsest = std::max(coarsest, other.coarsest);
    return *this;
  }
};

/// The worst error of any element whose bound is finite or exact, by three measures.
struct ErrorStats {
  /// The error of a NaN or an infinity in place of a number, or the reverse. Unlike infinity, JSON can hold it.
  static constexpr double unbounded = std::numeric_limits<double>::max();

  double ulps = 0;   ///< The distance from the middle of the bound, in ULPs of the output's dtype.
  double share = 0;  ///< That distance as a share of what the bound allows: over 1 exactly for a wrong element.
  /// The distance outside the bound, less one ULP for a float, relative to the element's size. If the output's largest
  /// element, capped at 1, is larger, it is relative to that. It tells a rounding fault from garbage in any dtype.
  double excess = 0;

  ErrorStats& operator|=(const ErrorStats& other) {
    ulps = std::max(ulps, other.ulps);
    share = std::max(share, other.share);
    excess = std::max(excess, other.excess);
    return *this;
  }
};

namespace detail {

/// Measures the bound's tightness and the backend's error for each element of one output. `bound` must outlive it.
class Accuracy {
 public:
  Accuracy(const Bound& bound, DType dtype) : bound_(bound), dtype_(dtype) {}

  bool is_exact(Index i) const { return bound_.is_point(i) || bound_.interval(i).is_either_infinity(); }

  /// A tight bound reaches no more than 1/32 of the element's size to each side. It may span one step of a float more,
  /// or reach to both neighbours of a rounded integer.
  [[gnu::always_inline]] bool is_tight(Index i) const {
    const Interval x = bound_.interval(i);
    // An index or a truth value is right or wrong: its neighbour is no nearer than any other.
    const bool is_decision = (dtype_ == i64 || dtype_ == boolean) && !bound_.is_rounded;
    if (!x.is_finite() || is_decision) return false;
    const double rounding = is_float_ ? std::max(step_at(x.magnitude()), underflow_) : bound_.is_rounded ? 2 : 0;
    return x.hi - x.lo <= size_of_element(x) / 16 + rounding;
  }

  /// The half-width of a tight element's bound, as a share of its size.
  [[gnu::always_inline]] double coarseness(Index i) const {
    const Interval x = bound_.interval(i);
    return (x.hi - x.lo) / 2 / std::max(size_of_element(x), x.hi - x.lo);
  }

  [[gnu::always_inline]] ErrorStats error_of(const Tensor& actual, Index i) const {
    constexpr double unbounded = ErrorStats::unbounded;
    const Interval x = bound_.interval(i);
    const bool is_right = bound_.admits(actual, i);
    if (is_right && (bound_.is_point(i) || !x.is_finite())) return {};
    const double y = actual.real(i);
    if (!x.is_finite() || !std::isfinite(y)) return {unbounded, unbounded, unbounded};

    const double radius = x.hi / 2 - x.lo / 2;
    // Past 2^53, two integers may round to one double, so a wrong integer counts as at least 1 outside its bound.
    const double distance = std::max(std::fabs(y - x.middle()), is_right || is_float_ ? 0 : radius + 1);
    // Take the ULP at the size of the terms: where they cancel, the result's own ULP can be arbitrarily small.
    const double ulp = step_at(std::max(size_of_element(x), x.magnitude() == 0 ? std::fabs(y) : std::fabs(x.middle())));
    // Every real within half a step of the bound's end is stored as that end.
    const double allowed = radius + step_at(std::min({std::fabs(x.lo), std::fabs(x.hi), std::fabs(y)})) / 2;
    const double beyond = is_right ? 0 : distance - radius - (is_float_ ? step_at(x.magnitude()) : 0);
    const double share = distance == 0 ? 0 : distance / allowed;
    return {std::min(distance / ulp, unbounded),
            is_right ? std::min(share, 1.0) : std::clamp(share, std::nextafter(1.0, 2.0), unbounded),
            std::clamp(is_right ? 0 : beyond / std::max(size_of_element(x), std::min(sizes().largest, 1.0)), 0.0,
                       unbounded)};
  }

 private:
  [[gnu::always_inline]] double step_at(double x) const { return is_float_ ? format_.spacing(x) : 1; }

  /// The size against which an element's bound is judged: that of the terms that made it, capped at twice the output's
  /// median unless the element itself is larger. Without the cap, where the terms cancel in most of an output, a bound
  /// could count as tight and still admit zero for all those elements.
  [[gnu::always_inline]] double size_of_element(Interval x) const {
    const double own = std::fabs(x.middle());
    return x.size() <= own ? x.size() : std::min(x.size(), std::max(own, 2 * sizes().median));
  }

  /// The median and the largest magnitude of the nonzero elements, or of a sample of them.
  struct Sizes {
    double median;
    double largest;
  };

  const Sizes& sizes() const { return sizes_ ? *sizes_ : sizes_.emplace(sampled_sizes()); }

  [[gnu::noinline]] Sizes sampled_sizes() const {
    std::vector<double> found;
    found.reserve(std::min<std::size_t>(bound_.size(), 4096));
    // An odd step keeps the sample from falling in only a few columns.
    for (Index i = 0, step = bound_.size() / 4096 * 2 + 1; i < bound_.size(); i += step) {
      if (const Interval x = bound_.interval(i); x.is_finite() && x.middle() != 0)
        found.push_back(std::fabs(x.middle()));
    }
    if (found.empty()) return {0, 1};
    const auto middle = found.begin() + std::ssize(found) / 2;
    std::ranges::nth_element(found, middle);
    return {*middle, *std::max_element(middle, found.end())};
  }

  const Bound& bound_;
  DType dtype_;
  bool is_float_ = is_float(dtype_);
  FloatFormat format_ = format_of(is_float_ ? dtype_ : f32);
  /// The width of a function's bound where its result underflows.
  double underflow_ = 8 * format_of(dtype_ == f64 ? f64 : f32).min_normal();
  mutable std::optional<Sizes> sizes_;  ///< They are worked out when first needed.
};

}  // namespace detail
}  // namespace ulphound
