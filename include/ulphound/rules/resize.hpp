// Rules for resizing. A kernel computes each sample's place, its coordinate in the input, in floating point, so the
// place is an interval too.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "ulphound/ops/resize.hpp"
#include "ulphound/rules/gathering.hpp"
#include "ulphound/rules/slopes.hpp"
#include "ulphound/rules/window.hpp"

namespace ulphound {
namespace detail {

/// The error of a sample's place, in epsilons of f32. For "nearest", a contract may state its own under "resize", which
/// then holds on a tie as well.
inline constexpr Budget place_budget{.relative = 2};

/// Where each element of one axis of the result is sampled.
class Sampler {
 public:
  Sampler(const Resize& op, const Resize::Sampling& axis, Index extent, const std::optional<Budget>& stated)
      : op_(op),
        axis_(axis),
        last_(extent - 1),
        doubt_(stated.value_or(place_budget).relative * 0x1p-23),
        holds_to_ties_(op.mode == "nearest" && !stated) {}

  bool is_idle() const { return axis_.count == last_ + 1 && axis_.numerator == axis_.denominator; }

  /// Kernels compute the place in f32, whatever the data's dtype. It is exact if the ratio is a power of two, and
  /// the axis so short that a kernel may multiply by one extent before it divides by the other.
  Interval place(Index o) const {
    const double ratio = axis_.numerator / axis_.denominator;
    const bool exact =
        axis_.offset == 0 && (ratio == 0 || quantum_of(ratio) == ratio) && (last_ + 1) * (axis_.count + 1) < 1 << 22;
    const double at = axis_.place(o);
    const double doubt = exact || (at == 0 && axis_.shift == 0) || is_on_a_tie(o) ? 0 : doubt_ * (std::fabs(at) + 1);
    return {clamped(at - doubt), clamped(at + doubt)};
  }

  Index nearest(double at) const {
    if (op_.nearest_mode == "floor" || op_.nearest_mode == "ceil") {
      return static_cast<Index>(op_.nearest_mode == "floor" ? std::floor(at) : std::ceil(at));
    }
    return static_cast<Index>(op_.nearest_mode == "round_prefer_ceil" ? std::floor(at + 0.5) : std::ceil(at - 0.5));
  }

  /// Whether no rounding can change which neighbour is taken.
  bool is_decided() const {
    for (Index o = 0; o < axis_.count && op_.mode == "nearest"; ++o) {
      if (nearest(place(o).lo) != nearest(place(o).hi)) return false;
    }
    return true;
  }

  template <class Range>
  Range pick(const std::vector<Range>& line, Index o) const {
    return hull(line[nearest(place(o).lo)], line[nearest(place(o).hi)]);
  }

  /// The line is piecewise linear, so its extremes lie at the ends of the place or at an element between them.
  Interval interpolate(const Reals& line, Index o) const {
    const auto at = [&](double where) {
      const Interval weight = Interval::point(where - std::floor(where));
      const Interval below = line[static_cast<Index>(where)];
      const Interval above = line[std::min(static_cast<Index>(where) + 1, last_)];
      // A kernel may skip a neighbour of weight 0, or multiply it.
      return below.is_finite() && above.is_finite() ? below * (Interval::point(1) - weight) + above * weight
                                                    : Interval::undecided();
    };
    const Interval where = place(o);
    return hull(hull(at(where.lo), at(where.hi)), at(std::clamp(std::round(where.lo), where.lo, where.hi)));
  }

  /// The largest magnitude that goes into a sample.
  double size(const Doubles& line, Index o) const {
    const auto first = line.begin() + static_cast<Index>(place(o).lo);
    return *std::max_element(first, line.begin() + std::min(static_cast<Index>(place(o).hi) + 1, last_) + 1);
  }

  /// f(line, o) for each line of x and each sample.
  template <class Item, class F>
  std::vector<Item> resample(const std::vector<Item>& x, const Shape& shape, Index along, const F& f) const {
    const Lines from = Lines::along(along, shape);
    const Lines to{from.outer, axis_.count, from.inner};
    std::vector<Item> y(to.count() * to.length);
    std::vector<Item> line(from.length);
    for (Index which = 0; which < from.count(); ++which) {
      for (Index i = 0; i < from.length; ++i) line[i] = x[from.position(which, i)];
      for (Index o = 0; o < to.length; ++o) y[to.position(which, o)] = f(line, o);
    }
    return y;
  }

  Index count() const { return axis_.count; }

 private:
  /// The place is exactly on an element or halfway between two, and f32 holds it. The op's `nearest_mode` exists to say
  /// which neighbour is taken then.
  bool is_on_a_tie(Index o) const {
    const double at = axis_.place(o);
    if (!holds_to_ties_ || 2 * at != std::round(2 * at) || std::fabs(at) >= 0x1p22) return false;
    const double dividend = (static_cast<double>(o) + axis_.shift) * axis_.numerator;
    return std::fma(at + axis_.shift - axis_.offset, axis_.denominator, -dividend) == 0;
  }

  double clamped(double at) const { return std::clamp(at, 0.0, static_cast<double>(last_)); }

  const Resize& op_;
  Resize::Sampling axis_;
  Index last_;
  double doubt_;
  bool holds_to_ties_;
};

/// Calls f(sampler, axis, shape so far) for each axis that changes.
template <class F>
void for_each_resized_axis(const Resize& op, Shape shape, const F& f, const std::optional<Budget>& budget = {}) {
  const std::vector<Resize::Sampling> samplings = op.samplings(shape);
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    const Sampler sampler(op, samplings[axis], shape[axis], budget);
    if (sampler.is_idle()) continue;
    f(sampler, axis, shape);
    shape[axis] = sampler.count();
  }
}

}  // namespace detail

template <>
struct Rule<Resize> {
  static constexpr Traits traits{"resize", 22, Growth::averages};

  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> x = detail::draw_image(draw);
    if (!x) return std::nullopt;
    Random& random = draw.random;
    Resize op{random.pick({"nearest", "linear"})};
    op.sizes = *x;
    for (std::size_t axis = 2; axis < x->size(); ++axis) {
      const Index extent = (*x)[axis];
      op.sizes[axis] = random.pick({extent, 2 * extent, 3 * extent, (extent + 1) / 2, random.between(1, extent + 4),
                                    random.between(1, extent + 4)});
    }
    if (random.chance(0.3)) {
      op.scales.assign(std::exchange(op.sizes, {}).size(), 1);
      for (std::size_t axis = 2; axis < x->size(); ++axis)
        op.scales[axis] = random.pick({1.0, 2.0, 2.0, 3.0, 0.5, 1.5, 0.75});
    }
    if (random.chance(0.4))
      op.coordinate_transformation_mode = random.pick({"asymmetric", "align_corners", "pytorch_half_pixel"});
    if (op.mode == "nearest")
      op.nearest_mode = random.pick(
          {"round_prefer_ceil", "round_prefer_ceil", "round_prefer_floor", "round_prefer_floor", "floor", "ceil"});
    bool decided = true;
    detail::for_each_resized_axis(op, *x, [&](const detail::Sampler& sampler, Index, const Shape&) {
      decided = decided && sampler.is_decided();
    });
    // Halfway between two integers, either is right.
    const Requirement source{op.mode == "linear" && random.chance(0.8) ? float_dtypes : Requirement().dtypes};
    return decided ? std::optional(Proposal{attributes_of(op), {*x}, 0, {{0, source}}}) : std::nullopt;
  }

  /// Makes an element undecided if it, or the next along an axis that keeps its size, is not finite: a bilinear kernel
  /// reads that neighbour too, and may multiply it by 0.
  static Reals with_idle_neighbours(const Resize& op, Reals x, const Shape& shape) {
    if (std::ranges::all_of(x, &Interval::is_finite)) return x;
    const std::vector<Resize::Sampling> samplings = op.samplings(shape);
    for (Index axis = 0; axis < std::ssize(shape); ++axis) {
      const detail::Sampler sampler(op, samplings[axis], shape[axis], {});
      // No kernel interpolates between the images of a batch, or between channels.
      if (!sampler.is_idle() || (axis < 2 && std::ssize(shape) > 3)) continue;
      x = sampler.resample(x, shape, axis, [](const Reals& line, Index o) {
        const bool is_clear = line[o].is_finite() && line[std::min(o + 1, std::ssize(line) - 1)].is_finite();
        return is_clear ? line[o] : Interval::undecided();
      });
    }
    return x;
  }

  /// Over d axes, a linear kernel sums 2^d products of d weights, each with two roundings.
  static Bound reference(const Resize& op, const Evaluation& in) {
    if (op.mode == "nearest") {
      return detail::with_ranges(in.bound(0), in, [&](auto y) {
        const auto pick = [&](const detail::Sampler& sampler, Index axis, const Shape& shape) {
          y = sampler.resample(y, shape, axis, [&](const auto& line, Index o) { return sampler.pick(line, o); });
        };
        detail::for_each_resized_axis(op, in.shape(0), pick, in.stated_budget(Resize::name));
        return y;
      });
    }
    Reals y = with_idle_neighbours(op, in.reals(0), in.shape(0));
    Doubles sizes = map_each(y, std::mem_fn(&Interval::magnitude));
    int axes = 0;
    detail::for_each_resized_axis(op, in.shape(0), [&](const detail::Sampler& sampler, Index axis, const Shape& shape) {
      y = sampler.resample(y, shape, axis, [&](const Reals& line, Index o) { return sampler.interpolate(line, o); });
      sizes = sampler.resample(sizes, shape, axis, [&](const Doubles& line, Index o) { return sampler.size(line, o); });
      ++axes;
    });
    const double steps = axes == 0 ? 0 : 3 * axes + std::ldexp(1.0, axes);
    return map_each(y, sizes, [&](Interval each, double size) {
      return each.is_finite() && size > 0
                 ? widened(each, in.arithmetic().gamma(steps) * size + steps * in.arithmetic().tiny())
                       .with_scale(std::max(size, each.scale))
                 : each;
    });
  }

  static Expr gradient(const Resize& op, const Backward& in) {
    return emit(ResizeGrad::name, {in.x[0], in.dy}, attributes_of(op));
  }
};

template <>
struct Rule<ResizeGrad> {
  static constexpr Traits traits{"resize gradient", 8, Growth::selects};

  static std::optional<Proposal> propose(Draw& draw) {
    std::optional<Proposal> proposal = Rule<Resize>::propose(draw);
    if (!proposal) return std::nullopt;
    proposal->operands.push_back(attributes_as<Resize>(proposal->attributes).sizes);
    proposal->requirements = {{0, {real_dtypes}}, {1, {.typed_like = 0}}};
    return proposal;
  }

  static Expr expand(const Resize& op, const Expansion& in) {
    Expr dx = as_float(in[1]);
    Index summed_axes = 0;
    detail::for_each_resized_axis(op, in[0].shape(), [&](const detail::Sampler& sampler, Index axis, const Shape& x) {
      // A kernel may make one sum over all axes, which can round where the sums along each axis are exact.
      if (sampler.count() > x[axis] && ++summed_axes > 1) dx = dx * detail::about_one(dx);
      dx = sent_back(along_alone(op, axis, std::ssize(x)), sampler, dx, axis, x[axis]);
    });
    return dx;
  }

 private:
  /// What the op does to one axis, as a resize of the rows of a matrix.
  static Resize along_alone(Resize op, Index axis, Index rank) {
    const Ints axes = resolve_axes(op.axes.empty() ? first_integers(rank) : op.axes, rank);
    const Index listed = std::ranges::find(axes, axis) - axes.begin();
    op.axes = {1};
    if (!op.sizes.empty()) op.sizes = {op.sizes[listed]};
    if (!op.scales.empty()) op.scales = {op.scales[listed]};
    return op;
  }

  /// The gradient along one axis. A sample reads at most three neighbours, whose indices differ modulo 3. So resizing
  /// three combs, each 1 at every third index, gives each neighbour's weight, with the uncertainty of the sample's
  /// place. dy times those weights is then scattered to the neighbours.
  static Expr sent_back(const Resize& op, const detail::Sampler& sampler, const Expr& dy, Index axis, Index extent) {
    const Lines lines = Lines::along(axis, dy.shape());
    std::vector<double> combs(3 * extent);
    for (Index i = 0; i < extent; ++i) combs[i % 3 * extent + i] = 1;
    Ints sources(3 * lines.length);
    for (Index o = 0; o < lines.length; ++o) {
      const Index centre = std::llround(sampler.place(o).middle());
      for (Index i = centre - 1; i <= centre + 1; ++i)
        sources[(i + 3) % 3 * lines.length + o] = std::clamp<Index>(i, 0, extent - 1);
    }
    const Expr weights = reshaped(emit(Resize::name, {dy.constant(dy.dtype(), {3, extent}, combs)}, attributes_of(op)),
                                  {3, lines.length, 1});
    const Expr samples = reshaped(dy, {lines.outer, 1, lines.length, lines.inner});
    // A neighbour of weight 0 gets nothing, even of a NaN. A linear kernel may multiply by that 0 all the same.
    const Expr nothing = op.mode == "nearest" ? dy.number(0) : detail::unless_finite(samples);
    const Expr parts = where(weights > 0, samples * weights, nothing);
    const Shape all{lines.outer, 3 * lines.length, lines.inner};
    const Expr targets = expanded(dy.indices(sources, {3 * lines.length, 1}), all);
    Shape shape = dy.shape();
    shape[axis] = extent;
    return reshaped(scattered(dy.number(0, {lines.outer, extent, lines.inner}), 1, targets, reshaped(parts, all)),
                    shape);
  }
};

}  // namespace ulphound
