// Kernels that go through the elements along an axis in order.
#include "ulphound/ops/ordering.hpp"

#include <cmath>

#include "call.hpp"
#include "ulphound/ops/softmax.hpp"

namespace ulphound::eigen {
namespace {

/// The places of one line, best first. Ties keep their order, and NaN is the best.
template <class T>
Ints ranked(const Array<T>& x, const Lines& lines, Index line, bool largest, bool last_first, Index wanted) {
  Ints places = first_integers(lines.length);
  std::ranges::partial_sort(places, places.begin() + wanted, [&](Index i, Index j) {
    const T a = x[lines.position(line, i)];
    const T b = x[lines.position(line, j)];
    if (std::isnan(a) != std::isnan(b)) return std::isnan(a);
    return a < b || a > b ? (a > b) == largest : i != j && (i > j) == last_first;
  });
  return places;
}

template <bool largest>
void arg_extreme(const Call& call) {
  const auto op = call.attributes<ArgExtreme>();
  const Lines lines = Lines::along(op.axis, call.shape(0));
  call.in_numbers([&]<class T>(T) {
    const Array<T> x = call.operand<T>(0);
    Array<Integer> y(lines.count());
    for (Index line = 0; line < y.size(); ++line) y[line] = ranked(x, lines, line, largest, op.select_last_index, 1)[0];
    call.give(y);
  });
}

void top_k(const Call& call) {
  const auto op = call.attributes<TopK>();
  const Lines from = Lines::along(op.axis, call.shape(0));
  const Lines to{from.outer, op.k, from.inner};
  call.in_numbers([&]<class T>(T) {
    const Array<T> x = call.operand<T>(0);
    Array<T> values(call.result().count());
    Array<Integer> indices(values.size());
    for (Index line = 0; line < from.count(); ++line) {
      const Ints places = ranked(x, from, line, op.largest, false, op.k);
      for (Index i = 0; i < op.k; ++i) {
        values[to.position(line, i)] = x[from.position(line, places[i])];
        indices[to.position(line, i)] = places[i];
      }
    }
    call.give(values);
    if (call.results() > 1) call.give(indices, 1);
  });
}

void cum_sum(const Call& call) {
  const auto op = call.attributes<CumSum>();
  const Lines lines = Lines::along(op.axis, call.shape(0));
  call.in_numbers([&]<class Number>(Number) {
    using T = Wrapping<Number>;
    Array<T> x = call.operand<T>(0);
    for (Index outer = 0; outer < lines.outer; ++outer) {
      Array<T> sum = Array<T>::Zero(lines.inner);
      for (Index step = 0; step < lines.length; ++step) {
        auto row = x.segment((outer * lines.length + (op.reverse ? lines.length - 1 - step : step)) * lines.inner,
                             lines.inner);
        const Array<T> before = std::exchange(sum, (sum + row).eval());
        row = op.exclusive ? before : sum;
      }
    }
    call.give(x);
  });
}

}  // namespace

void add_ordering_kernels(Kernels& kernels) {
  kernels.insert({
      kernel<ArgMax>(arg_extreme<true>),
      kernel<ArgMin>(arg_extreme<false>),
      kernel<TopK>(top_k),
      kernel<CumSum>(cum_sum, true),
  });
}

}  // namespace ulphound::eigen
