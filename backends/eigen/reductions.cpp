// Kernels that gather many elements into one: pools, reductions and softmax.
#include "extremes.hpp"
#include "sliding.hpp"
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

void max_pool(const Call& call) {
  const Window window = call.attributes<MaxPool>().window(call.shape(0));
  call.in_numbers([&]<class T>(T) {
    call.give(pool(call, window, lowest<T>(call.dtype(0)), [](auto y, auto x) { y = larger<T>(y, x); }));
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
Array<T> reduce(const Call& call, const Fold& fold) {
  Shape shape = call.shape(0);
  const std::vector<bool> reduced = call.attributes<Reduction>().reduced(std::ssize(shape));
  Array<T> x = call.operand<T>(0);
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
Array<Wrapping<T>> sums(const Call& call) {
  return reduce<Wrapping<T>>(call, [](const auto& block) { return block.colwise().sum().transpose().array().eval(); });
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

void reduce_max(const Call& call) {
  call.in_numbers([&]<class T>(T) {
    call.give(reduce<T>(call, [&](const auto& block) {
      Array<T> best = Array<T>::Constant(block.cols(), lowest<T>(call.dtype(0)));
      for (Index row = 0; row < block.rows(); ++row) best = larger<T>(best, block.row(row).transpose().array());
      return best;
    }));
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
      {MaxPool::name, max_pool},
      {AveragePool::name, average_pool},
      {ReduceSum::name, reduce_sum},
      {ReduceMean::name, reduce_mean},
      {ReduceMax::name, reduce_max},
      {Softmax::name, softmax},
  });
}

}  // namespace ulphound::eigen
