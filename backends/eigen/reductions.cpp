// Kernels that gather many elements into one: pools, reductions, norms and softmax.
#include "extremes.hpp"
#include "sliding.hpp"
#include "ulphound/ops/norm.hpp"
#include "ulphound/ops/pool.hpp"
#include "ulphound/ops/reduce.hpp"
#include "ulphound/ops/softmax.hpp"

namespace ulphound::eigen {
namespace {

/// Folds each window of x into a channels-last result that starts at `start`.
template <class T, class Fold>
Array<T> pool(const Call& call, const Window& window, T start, const Fold& fold) {
  const Shape& shape = call.shape(0);
  const Index channels = shape[1];
  const Array<T> x = to_channels_last(call.operand<T>(0), shape);
  Array<T> y = Array<T>::Constant(call.result().count(), start);
  slide(window, shape[0], [&](Index out, Index /*tap*/, Index in) {
    fold(y.segment(out * channels, channels), x.segment(in * channels, channels));
  });
  return to_channels_first(y, call.result().shape);
}

/// The position in x of each window's first maximum.
template <class T>
Array<Integer> places_of_maxima(const Call& call, const MaxPool& op, const Window& window) {
  const Shape& shape = call.shape(0);
  const Array<T> x = call.operand<T>(0);
  Array<Integer> places = Array<Integer>::Constant(call.result().count(), -1);
  slide(window, shape[0] * shape[1], [&](Index out, Index /*tap*/, Index in) {
    if (places[out] < 0 || x[in] > x[places[out]]) places[out] = in;
  });
  for (Integer& place : places) {
    if (!op.storage_order || place < 0) continue;
    const Ints at = coordinates_of(place, shape);
    place = at[0] * shape[1] + at[1];
    for (std::size_t axis = shape.size() - 1; axis >= 2; --axis) place = place * shape[axis] + at[axis];
  }
  return places;
}

void max_pool(const Call& call) {
  const auto op = call.attributes<MaxPool>();
  const Window window = op.window(call.shape(0));
  call.in_numbers([&]<class T>(T) {
    call.give(pool(call, window, lowest<T>(call.dtype(0)), [](auto y, auto x) { y = larger<T>(y, x); }));
    if (call.results() > 1) call.give(places_of_maxima<T>(call, op, window), 1);
  });
}

/// Integers are summed exactly, and divided as doubles.
template <class T>
void give_means(const Call& call, const Array<Wrapping<T>>& sums, const Array<Integer>& counts) {
  using Real = std::conditional_t<std::is_integral_v<T>, double, T>;
  call.give(sums.template cast<T>().template cast<Real>() / counts.cast<Real>());
}

void average_pool(const Call& call) {
  const auto op = call.attributes<AveragePool>();
  const Window window = op.window(call.shape(0));
  // To count the padding, slide over an input that includes it.
  Window counted = window;
  for (WindowAxis& axis : counted.axes) {
    if (op.count_include_pad) axis.input += std::exchange(axis.pad_begin, 0) + axis.pad_end;
  }
  Array<Integer> counts = Array<Integer>::Zero(call.result().count());
  slide(counted, call.shape(0)[0] * call.shape(0)[1], [&](Index out, Index /*tap*/, Index /*in*/) { ++counts[out]; });
  call.in_numbers([&]<class T>(T) {
    give_means<T>(call, pool(call, window, Wrapping<T>{}, [](auto y, auto x) { y += x; }), counts);
  });
}

/// Reduces one axis at a time, last first. `fold` takes a matrix to the row of its columns' results.
template <class T, class Fold>
Array<T> reduce(Array<T> x, Shape shape, const Reduction& op, const Fold& fold) {
  if (x.size() == 0) {
    // Reducing the empty axis alone would make an element for each place along all the others.
    const Index count = element_count(op.kept_shape(shape));
    return count == 0 ? x : Array<T>(fold(Eigen::Map<const Matrix<T>>(x.data(), 0, count)));
  }
  const std::vector<bool> reduced = op.reduced(std::ssize(shape));
  for (Index axis = std::ssize(shape); axis-- > 0;) {
    if (!reduced[axis]) continue;
    const Lines lines = Lines::along(axis, shape);
    Array<T> y(lines.count());
    for (Index outer = 0; outer < lines.outer; ++outer) {
      const Eigen::Map<const Matrix<T>> block(x.data() + outer * lines.length * lines.inner, lines.length, lines.inner);
      y.segment(outer * lines.inner, lines.inner) = fold(block);
    }
    x = std::move(y);
    shape[axis] = 1;
  }
  return x;
}

template <class T>
Array<T> sums(const Call& call, const Array<T>& x, const Reduction& op) {
  return reduce(x, call.shape(0), op, [&](const auto& block) -> Array<T> {
    if (call.style().is_plain()) return block.colwise().sum().transpose().array();
    return Array<T>::NullaryExpr(block.cols(), [&](Eigen::Index column) {
      return call.style().sum(block.rows(), T{0}, [&](Index row) { return std::pair(block(row, column), T{1}); });
    });
  });
}

template <class T>
Array<Wrapping<T>> sums(const Call& call) {
  return sums(call, call.operand<Wrapping<T>>(0), call.attributes<Reduction>());
}

void reduce_sum(const Call& call) {
  call.in_numbers([&]<class T>(T) { call.give(sums<T>(call)); });
}

void reduce_mean(const Call& call) {
  const Index count = call.result().count();
  const Array<Integer> terms =
      Array<Integer>::Constant(count, element_count(call.shape(0)) / std::max<Index>(count, 1));
  call.in_numbers([&]<class T>(T) { give_means<T>(call, sums<T>(call), terms); });
}

/// Folds the rows of each block, starting from one number.
template <class T, class Combine>
void give_folded(const Call& call, T start, const Combine& combine) {
  call.give(reduce(call.operand<T>(0), call.shape(0), call.attributes<Reduction>(), [&](const auto& block) {
    Array<T> y = Array<T>::Constant(block.cols(), start);
    for (Index row = 0; row < block.rows(); ++row) y = combine(y, block.row(row).transpose().array());
    return y;
  }));
}

void reduce_max(const Call& call) {
  call.in_numbers([&]<class T>(T) { give_folded(call, lowest<T>(call.dtype(0)), larger<T>); });
}

void reduce_min(const Call& call) {
  call.in_numbers([&]<class T>(T) { give_folded(call, highest<T>(call.dtype(0)), smaller<T>); });
}

void reduce_prod(const Call& call) {
  call.in_numbers([&]<class T>(T) { give_folded(call, Wrapping<T>{1}, std::multiplies()); });
}

/// In two passes.
void normalize(const Call& call) {
  const auto op = call.attributes<Normalize>();
  const Shape& shape = call.shape(0);
  const Ints group = broadcast_positions(op.reduction().kept_shape(shape), shape);
  call.in_reals([&]<class T>(T) {
    const auto mean_of = [&](const Array<T>& x) -> Array<T> {
      return sums(call, x, op.reduction()) / static_cast<T>(op.reduction().terms(shape));
    };
    Array<T> x = call.operand<T>(0);
    Array<T> mean = mean_of(x);
    if (!op.centered) mean.setZero();
    x -= gather(mean, group);
    const Array<T> variance = mean_of(x.square());
    const Array<T> inverse =
        variance.unaryExpr([&](T each) { return 1 / std::sqrt(each + static_cast<T>(op.epsilon)); });
    const std::array<Array<T>, 4> results{x * gather(inverse, group), mean, inverse, variance};
    for (std::size_t i = 0; i < call.results(); ++i) call.give(results[i], i);
  });
}

void softmax(const Call& call) {
  const Lines lines = Lines::along(call.attributes<Softmax>().axis, call.shape(0));
  call.in_reals([&]<class T>(T) {
    Array<T> x = swap_last_axes(call.operand<T>(0), lines.length, lines.inner);
    for (Index start = 0; start < x.size(); start += lines.length) {
      auto line = x.segment(start, lines.length);
      line = (line - line.maxCoeff()).exp();
      line /= line.sum();
    }
    call.give(swap_last_axes(x, lines.inner, lines.length));
  });
}

}  // namespace

void add_reduction_kernels(Kernels& kernels) {
  kernels.insert({
      kernel<MaxPool>(max_pool),
      kernel<AveragePool>(average_pool),
      kernel<ReduceSum>(reduce_sum),
      kernel<ReduceMean>(reduce_mean),
      kernel<ReduceMax>(reduce_max),
      kernel<ReduceMin>(reduce_min),
      kernel<ReduceProd>(reduce_prod),
      kernel<Normalize>(normalize, true),
      kernel<Softmax>(softmax, true),
  });
}

}  // namespace ulphound::eigen
