// Kernels that give one element for each that they read: arithmetic, functions and movement.
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "extremes.hpp"
#include "ulphound/ops/binary.hpp"
#include "ulphound/ops/movement.hpp"
#include "ulphound/ops/unary.hpp"

namespace ulphound::eigen {
namespace {

template <class Operation>
void arithmetic(const Call& call) {
  call.in_numbers(
      [&]<class T>(T) { call.give(Operation()(call.broadcast<Wrapping<T>>(0), call.broadcast<Wrapping<T>>(1))); });
}

void divide(const Call& call) {
  if (!Div::truncates(call.dtype(0), call.dtype(1), call.result().dtype)) {
    return call.in_reals([&]<class T>(T) { call.give(call.broadcast<T>(0) / call.broadcast<T>(1)); });
  }
  // The processor traps on a zero divisor, and on the least integer over -1.
  const auto quotient = [](Integer a, Integer b) {
    return b == 0 ? 0 : b == -1 ? static_cast<Integer>(0 - static_cast<std::uint64_t>(a)) : a / b;
  };
  call.give(call.broadcast<Integer>(0).binaryExpr(call.broadcast<Integer>(1), quotient));
}

template <bool greatest>
void extremum(const Call& call) {
  call.in_numbers([&]<class T>(T) {
    Array<T> y = call.broadcast<T>(0);
    for (std::size_t slot = 1; slot < call.size(); ++slot) {
      y = greatest ? larger(y, call.broadcast<T>(slot)) : smaller(y, call.broadcast<T>(slot));
    }
    call.give(y);
  });
}

void relu(const Call& call) {
  call.in_numbers([&]<class T>(T) { call.give(larger<T>(call.operand<T>(0), Array<T>::Zero(call.result().count()))); });
}

/// Eigen's vectorised functions do not all pass NaN on, so that is done here.
template <class F>
void apply(const Call& call, const F& f) {
  call.in_reals([&]<class T>(T) {
    const Array<T> x = call.operand<T>(0);
    const Array<T> y = f(x);
    call.give(x.isNaN().select(x, y));
  });
}

void gelu(const Call& call) {
  const bool by_tanh = call.attributes<Gelu>().uses_tanh();
  apply(call, [&]<class T>(const Array<T>& x) -> Array<T> {
    const T root_half = 1 / std::numbers::sqrt2_v<T>;
    if (!by_tanh) return x / 2 * (1 + (x * root_half).erf());
    return x / 2 * (1 + (2 * root_half * std::numbers::inv_sqrtpi_v<T> * (x + T(0.044715) * x.cube())).tanh());
  });
}

void sigmoid(const Call& call) {
  apply(call, []<class T>(const Array<T>& x) -> Array<T> {
    const Array<T> small = (-x.abs()).exp();
    return (x < 0).select(small, 1) / (1 + small);
  });
}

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

}  // namespace

void add_elementwise_kernels(Kernels& kernels) {
  kernels.insert({
      {Add::name, arithmetic<std::plus<>>},
      {Sub::name, arithmetic<std::minus<>>},
      {Mul::name, arithmetic<std::multiplies<>>},
      {Div::name, divide},
      {Max::name, extremum<true>},
      {Min::name, extremum<false>},
      {Relu::name, relu},
      {Exp::name, [](const Call& call) { apply(call, [](const auto& x) { return x.exp(); }); }},
      {Tanh::name, [](const Call& call) { apply(call, [](const auto& x) { return x.tanh(); }); }},
      {Sigmoid::name, sigmoid},
      {Gelu::name, gelu},
      {Cast::name, cast},
      {Transpose::name, transpose},
      {Reshape::name, [](const Call& call) { call.in_numbers([&]<class T>(T) { call.give(call.operand<T>(0)); }); }},
  });
}

}  // namespace ulphound::eigen
