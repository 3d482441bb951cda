// Kernels for real functions of one operand.
#include <cmath>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "call.hpp"
#include "ulphound/ops/activation.hpp"

namespace ulphound::eigen {
namespace {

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
    // Eigen 5.0's erf of a double gives NaN once the square of its argument overflows.
    if (!by_tanh) return x / 2 * (1 + (x * root_half).max(T{-30}).min(T{30}).erf());
    return x / 2 * (1 + (2 * root_half * std::numbers::inv_sqrtpi_v<T> * (x + T(0.044715) * x.cube())).tanh());
  });
}

template <class T>
Array<T> logistic(const Array<T>& x) {
  const Array<T> small = (-x.abs()).exp();
  return (x < 0).select(small, 1) / (1 + small);
}

/// For the functions that Eigen has no vector form of, or only one that flushes subnormals or loses digits at a root.
template <class F>
void one_by_one(const Call& call, const F& f) {
  call.in_reals(
      [&]<class T>(T) { call.give(call.operand<T>(0).unaryExpr([&](T x) { return static_cast<T>(f(x)); })); });
}

template <auto f>
void scalar(const Call& call) {
  one_by_one(call, f);
}

template <auto f>
void vectorised(const Call& call) {
  apply(call, f);
}

constexpr auto softplus = []<class T>(T x) { return x > 40 ? x : std::log1p(std::exp(x)); };
constexpr auto hard_swish = []<class T>(T x) { return x * std::clamp(x * (T{1} / 6) + T{0.5}, T{0}, T{1}); };

void leaky_relu(const Call& call) {
  one_by_one(call,
             [op = call.attributes<LeakyRelu>()]<class T>(T x) { return x < 0 ? x * static_cast<T>(op.alpha) : x; });
}

void elu(const Call& call) {
  apply(call, [op = call.attributes<Elu>()]<class T>(const Array<T>& x) -> Array<T> {
    return (x > 0).select(x, static_cast<T>(op.alpha) * (x.exp() - 1));
  });
}

void hard_sigmoid(const Call& call) {
  one_by_one(call, [op = call.attributes<HardSigmoid>()]<class T>(T x) {
    return std::clamp(x * static_cast<T>(op.alpha) + static_cast<T>(op.beta), T{0}, T{1});
  });
}

void swish(const Call& call) {
  apply(call, [op = call.attributes<Swish>()]<class T>(const Array<T>& x) -> Array<T> {
    return x * logistic<T>(x * static_cast<T>(op.alpha));
  });
}

}  // namespace

void add_function_kernels(Kernels& kernels) {
  kernels.insert({
      kernel<Exp>(vectorised<[](const auto& x) { return x.exp(); }>, true),
      kernel<Tanh>(vectorised<[](const auto& x) { return x.tanh(); }>, true),
      kernel<Sigmoid>(vectorised<[](const auto& x) { return logistic(x); }>, true),
      kernel<Reciprocal>(scalar<[](auto x) { return 1 / x; }>, true),
      kernel<Sqrt>(scalar<[](auto x) { return std::sqrt(x); }>, true),
      kernel<Log>(scalar<[](auto x) { return std::log(x); }>, true),
      kernel<Erf>(scalar<[](auto x) { return std::erf(x); }>, true),
      kernel<Sin>(scalar<[](auto x) { return std::sin(x); }>, true),
      kernel<Cos>(scalar<[](auto x) { return std::cos(x); }>, true),
      kernel<Tan>(scalar<[](auto x) { return std::tan(x); }>, true),
      kernel<Atan>(scalar<[](auto x) { return std::atan(x); }>, true),
      kernel<Mish>(scalar<[](auto x) { return x * std::tanh(softplus(x)); }>, true),
      kernel<Softplus>(scalar<softplus>, true),
      kernel<HardSwish>(scalar<hard_swish>, true),
      kernel<HardSigmoid>(hard_sigmoid, true),
      kernel<LeakyRelu>(leaky_relu, true),
      kernel<Elu>(elu, true),
      kernel<Swish>(swish, true),
      kernel<Gelu>(gelu, true),
  });
}

}  // namespace ulphound::eigen
