// Elementwise kernels that are exact, or round once: arithmetic, comparisons and logic.
#include <cmath>
#include <functional>

#include "convert.hpp"
#include "extremes.hpp"
#include "ulphound/ops/activation.hpp"
#include "ulphound/ops/binary.hpp"
#include "ulphound/ops/logic.hpp"

namespace ulphound::eigen {
namespace {

/// A product of floats is exact in a double, so a run that keeps it there has fused it into the next add.
template <class Operation>
void arithmetic(const Call& call) {
  const auto in = [&]<class T>(T) -> Array<T> { return Operation()(call.broadcast<T>(0), call.broadcast<T>(1)); };
  call.in_numbers([&]<class T>(T) {
    if constexpr (std::is_same_v<T, float>) {
      if (call.style().fma && std::is_same_v<Operation, std::multiplies<>>) return call.give(in(double{}));
      if (call.style().fma) return call.give(in(double{}).template cast<float>());
    }
    call.give(in(Wrapping<T>{}));
  });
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

/// `f` takes one element of each operand, all of one type.
template <class F>
void each(const Call& call, const F& f) {
  call.in_numbers([&]<class T>(T) {
    const Array<T> a = call.broadcast<T>(0);
    const Array<T> b = call.size() > 1 ? call.broadcast<T>(1) : a;
    Array<T> y(a.size());
    for (Index i = 0; i < y.size(); ++i) y[i] = static_cast<T>(f(a[i], b[i]));
    call.give(y);
  });
}

template <auto f>
void elementwise(const Call& call) {
  each(call, f);
}

template <class T>
Wrapping<T> negated(T x) {
  return Wrapping<T>{0} - static_cast<Wrapping<T>>(x);
}

/// Integers are already whole.
template <double (*round)(double)>
void rounding(const Call& call) {
  each(call, []<class T>(T x, T) { return std::is_integral_v<T> ? x : static_cast<T>(round(static_cast<double>(x))); });
}

void clip(const Call& call) {
  const auto op = call.attributes<Clip>();
  each(call, [&]<class T>(T x, T) {
    const double low = op.min.value_or(-infinity);
    const double high = op.max.value_or(infinity);
    if constexpr (std::is_integral_v<T>) {
      return std::min(std::max(x, convert<T>(std::ceil(low))), convert<T>(std::floor(high)));
    } else {
      return std::min(std::max(x, static_cast<T>(low)), static_cast<T>(high));
    }
  });
}

void mod(const Call& call) {
  const bool like_c = call.attributes<Mod>().fmod;
  each(call, [&]<class T>(T a, T b) {
    T rest = 0;
    if constexpr (std::is_integral_v<T>) {
      rest = b == 0 || b == -1 ? 0 : a % b;
    } else {
      rest = std::fmod(a, b);
    }
    return like_c || rest == 0 || (rest < 0) == (b < 0) ? rest : rest + b;
  });
}

void power(const Call& call) {
  each(call, []<class T>(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      Wrapping<T> y = 1;
      for (int bit = 62; bit >= 0; --bit) y = y * y * ((b >> bit & 1) != 0 ? static_cast<Wrapping<T>>(a) : 1);
      return y;
    } else {
      return std::pow(a, b);
    }
  });
}

void where(const Call& call) {
  Array<bool> condition;
  call.in_numbers([&]<class T>(T) { condition = call.broadcast<T>(0).unaryExpr([](T x) { return x != 0; }); });
  const auto select = [&]<class T>(T) { call.give(condition.select(call.broadcast<T>(1), call.broadcast<T>(2))); };
  is_float(call.dtype(1)) || is_float(call.dtype(2)) ? call.in_reals(select) : select(Integer{});
}

constexpr auto rectify = []<class T>(T x, T) { return x < 0 ? T{0} : x; };
constexpr auto negate = [](auto x, auto) { return negated(x); };
constexpr auto absolute = []<class T>(T x, T) { return x < 0 ? static_cast<T>(negated(x)) : x; };
constexpr auto sign = [](auto x, auto) { return (x > 0 ? 1 : 0) - (x < 0 ? 1 : 0); };
constexpr auto leak = []<class T>(T x, T slope) {
  return x < 0 ? static_cast<T>(Wrapping<T>(x) * Wrapping<T>(slope)) : x;
};
constexpr auto differ = [](auto a, auto b) { return (a != 0) != (b != 0); };
constexpr auto is_zero = [](auto x, auto) { return x == 0; };
constexpr auto is_nan = [](auto x, auto) { return std::isnan(x); };

}  // namespace

void add_arithmetic_kernels(Kernels& kernels) {
  kernels.insert({
      kernel<Add>(arithmetic<std::plus<>>, true),
      kernel<Sub>(arithmetic<std::minus<>>, true),
      kernel<Mul>(arithmetic<std::multiplies<>>, true),
      kernel<Div>(divide, true),
      kernel<Max>(extremum<true>, true),
      kernel<Min>(extremum<false>, true),
      kernel<Mod>(mod, true),
      kernel<Pow>(power, true),
      kernel<Relu>(elementwise<rectify>, true),
      kernel<Prelu>(elementwise<leak>, true),
      kernel<Neg>(elementwise<negate>, true),
      kernel<Abs>(elementwise<absolute>, true),
      kernel<Sign>(elementwise<sign>, true),
      kernel<Floor>(rounding<::floor>, true),
      kernel<Ceil>(rounding<::ceil>, true),
      kernel<Round>(rounding<::nearbyint>, true),
      kernel<Clip>(clip, true),
      kernel<Equal>(elementwise<std::equal_to<>{}>),
      kernel<Less>(elementwise<std::less<>{}>),
      kernel<LessOrEqual>(elementwise<std::less_equal<>{}>),
      kernel<Greater>(elementwise<std::greater<>{}>),
      kernel<GreaterOrEqual>(elementwise<std::greater_equal<>{}>),
      kernel<And>(elementwise<std::logical_and<>{}>),
      kernel<Or>(elementwise<std::logical_or<>{}>),
      kernel<Xor>(elementwise<differ>),
      kernel<Not>(elementwise<is_zero>),
      kernel<IsNan>(elementwise<is_nan>),
      kernel<Where>(where),
  });
}

}  // namespace ulphound::eigen
