// Kernels that move elements: by a fixed pattern, by indices, or to other sizes.
#include "ulphound/ops/movement.hpp"

#include "extremes.hpp"
#include "ulphound/ops/indexing.hpp"
#include "ulphound/ops/resize.hpp"
#include "ulphound/ops/slicing.hpp"
#include "ulphound/ops/softmax.hpp"
#include "ulphound/ops/unary.hpp"

namespace ulphound::eigen {
namespace {

void cast(const Call& call) {
  const DType to = call.result().dtype;
  call.in_numbers([&]<class T>(T) {
    const Array<T> x = call.operand<T>(0);
    if constexpr (std::is_floating_point_v<T>) {
      if (!is_float(to) && to != boolean) return call.give((x < 0).select(x.ceil(), x.floor()));
    }
    call.give(x);
  });
}

void transpose(const Call& call) {
  const Ints axes = call.attributes<Transpose>().permutation(call.result().rank());
  // Each element of x goes to its place in y: the inverse of what the reference does.
  const Ints y_strides = row_major_strides(call.result().shape);
  Ints strides(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) strides[axes[i]] = y_strides[i];
  const Ints places = strided_positions(call.shape(0), strides);
  call.in_numbers([&]<class T>(T) {
    const Array<T> x = call.operand<T>(0);
    Array<T> y(x.size());
    for (Index i = 0; i < x.size(); ++i) y[places[i]] = x[i];
    call.give(y);
  });
}

void copy(const Call& call) {
  call.in_numbers([&]<class T>(T) { call.give(call.operand<T>(0)); });
}

void expand(const Call& call) {
  call.in_numbers([&]<class T>(T) { call.give(call.broadcast<T>(0)); });
}

/// Each element of the result is the element of x at the coordinates that `move` makes of its own.
template <class Move>
Ints sources(const Shape& x, const Shape& y, const Move& move) {
  Ints positions(element_count(y));
  Ints at(y.size());
  for (Index i = 0; i < std::ssize(positions); ++i) {
    for (Index axis = 0; axis < std::ssize(x); ++axis) positions[i] = positions[i] * x[axis] + move(i, axis, at[axis]);
    for (Index axis = std::ssize(y) - 1; axis >= 0; --axis) {
      at[axis] = (at[axis] + 1) % y[axis];
      if (at[axis] != 0) break;
    }
  }
  return positions;
}

void give_elements(const Call& call, const Ints& positions) {
  call.in_numbers([&]<class T>(T) { call.give(gather(call.operand<T>(0), positions)); });
}

void slice(const Call& call) {
  const std::vector<Slice::Range> ranges = call.attributes<Slice>().ranges(call.shape(0));
  give_elements(call, sources(call.shape(0), call.result().shape,
                              [&](Index, Index axis, Index i) { return ranges[axis].start + i * ranges[axis].step; }));
}

void concat(const Call& call) {
  const Lines lines = Lines::along(call.attributes<Concat>().axis, call.result().shape);
  call.in_numbers([&]<class T>(T) {
    Array<T> y(call.result().count());
    Eigen::Map<Matrix<T>> rows(y.data(), lines.outer, lines.length * lines.inner);
    Index filled = 0;
    for (std::size_t slot = 0; slot < call.size() && y.size() > 0; ++slot) {
      const Array<T> part = call.operand<T>(slot);
      const Index width = part.size() / lines.outer;
      rows.middleCols(std::exchange(filled, filled + width), width) =
          Eigen::Map<const Matrix<T>>(part.data(), lines.outer, width);
    }
    call.give(y);
  });
}

/// Operand 1, counted from the front. An index out of range has no meaning, but must not reach outside.
Array<Integer> indices_into(const Call& call, Index extent) {
  return call.operand<Integer>(1).unaryExpr(
      [&](Integer i) { return std::clamp<Integer>(i < 0 ? i + extent : i, 0, extent - 1); });
}

void gather_slices(const Call& call) {
  const Lines x = Lines::along(call.attributes<Gather>().axis, call.shape(0));
  const Array<Integer> indices = indices_into(call, x.length);
  give_elements(call, sources({x.outer, x.length, x.inner}, {x.outer, indices.size(), x.inner},
                              [&](Index, Index axis, Index i) { return axis == 1 ? indices[i] : i; }));
}

Ints indexed_elements(const Call& call) {
  const Index along = resolve_axis(call.attributes<Gather>().axis, call.result().rank());
  const Array<Integer> indices = indices_into(call, call.shape(0)[along]);
  return sources(call.shape(0), call.shape(1),
                 [&](Index element, Index axis, Index i) { return axis == along ? indices[element] : i; });
}

template <class T>
T updated(std::string_view reduction, T old, T update) {
  if (reduction == "add") return static_cast<T>(Wrapping<T>(old) + Wrapping<T>(update));
  if (reduction == "mul") return static_cast<T>(Wrapping<T>(old) * Wrapping<T>(update));
  if (reduction == "none") return update;
  return std::isnan(old) || (reduction == "max" ? old > update : old < update) ? old : update;
}

void scatter_elements(const Call& call) {
  const std::string reduction = call.attributes<ScatterElements>().reduction;
  const Ints targets = indexed_elements(call);
  call.in_numbers([&]<class T>(T) {
    Array<T> y = call.operand<T>(0);
    const Array<T> updates = call.operand<T>(2);
    for (Index step = 0; step < updates.size(); ++step) {
      const Index i = call.style().order == Order::backward ? updates.size() - 1 - step : step;
      y[targets[i]] = updated(reduction, y[targets[i]], updates[i]);
    }
    call.give(y);
  });
}

/// One axis at a time, with each place computed in float.
template <class T>
Array<T> resized(const Resize& op, Array<T> x, Shape shape) {
  const std::vector<Resize::Sampling> samplings = op.samplings(shape);
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    const Resize::Sampling& how = samplings[axis];
    if (how.count == shape[axis] && how.numerator == how.denominator) continue;
    const Shape before = shape;
    shape[axis] = how.count;
    const auto place = [&](Index o) {
      const auto shift = static_cast<float>(how.shift);
      // A ratio that was rounded first would move a sample off a tie.
      const auto scaled = static_cast<float>((static_cast<double>(o) + how.shift) * how.numerator / how.denominator);
      const float at = scaled - shift;
      return std::clamp(at + static_cast<float>(how.offset), 0.0F, static_cast<float>(before[axis] - 1));
    };
    const auto neighbours = [&](const auto& choose) {
      return gather(x, sources(before, shape, [&](Index, Index other, Index o) {
                      return other == axis ? static_cast<Index>(choose(place(o))) : o;
                    }));
    };
    const auto below = [](float at) { return std::floor(at); };
    const auto above = [](float at) { return std::ceil(at); };
    if (op.mode == "nearest") {
      const bool up = op.nearest_mode == "ceil" || op.nearest_mode == "round_prefer_floor";
      const float half = op.nearest_mode.starts_with("round") ? 0.5F : 0;
      x = neighbours([&](float at) { return up ? above(at - half) : below(at + half); });
      continue;
    }
    const Index inner = Lines::along(axis, shape).inner;
    const auto weight = [&](Eigen::Index i) { return static_cast<T>(std::fmod(place(i / inner % how.count), 1.0F)); };
    const Array<T> weights = Array<T>::NullaryExpr(element_count(shape), weight);
    x = (neighbours(below) * (1 - weights) + neighbours(above) * weights).eval();
  }
  return x;
}

void resize(const Call& call) {
  const auto op = call.attributes<Resize>();
  const auto in = [&]<class T>(T) { call.give(resized(op, call.operand<T>(0), call.shape(0))); };
  op.mode == "nearest" ? call.in_numbers(in) : call.in_reals(in);
}

}  // namespace

void add_movement_kernels(Kernels& kernels) {
  kernels.insert({
      kernel<Copy>(copy, true),
      kernel<Cast>(cast),
      kernel<Reshape>(copy),
      kernel<Transpose>(transpose),
      kernel<Expand>(expand),
      kernel<Slice>(slice),
      kernel<Concat>(concat),
      kernel<Gather>(gather_slices),
      kernel<GatherElements>([](const Call& call) { give_elements(call, indexed_elements(call)); }),
      kernel<ScatterElements>(scatter_elements, true),
      kernel<Resize>(resize),
  });
}

}  // namespace ulphound::eigen
