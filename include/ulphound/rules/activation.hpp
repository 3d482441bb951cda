// Rules for activation functions. Each is bounded as one function, so that a contract can give it a budget.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "ulphound/ops/activation.hpp"
#include "ulphound/ops/unary.hpp"
#include "ulphound/rules/unary.hpp"

namespace ulphound {
namespace detail {

inline double logistic(double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }
inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }

template <class Function, Growth growth, int weight>
struct ActivationRule : UnaryRule<growth, weight>, WithBackwardOp<Function> {
  static std::optional<Proposal> propose(Draw& draw) {
    Function op;
    if constexpr (requires { op.alpha; }) op.alpha = draw.random.pick({op.alpha, op.alpha, 0.125, 0.5, 2.0});
    if constexpr (requires { op.beta; }) op.beta = draw.random.pick({op.beta, 0.25, 0.0});
    if constexpr (requires { op.approximate; }) op.approximate = draw.random.pick({"none", "tanh"});
    return propose_any_operand(draw, attributes_of(op));
  }
};

/// x where it is positive, and else x times the slope.
template <class Range>
Range leak(Range x, Range slope) {
  const Range zero = Range::point(0);
  // A kernel may add 0 times the slope, which is NaN for an infinite one.
  if (x.lo >= 0) return may_be_nan(zero * slope) ? Range::undecided() : x;
  return x.hi <= 0 || may_be_nan(x) ? x * slope : hull(greater_of(x, zero), lesser_of(x, zero) * slope);
}

}  // namespace detail

template <>
struct Rule<Sigmoid> : detail::ActivationRule<Sigmoid, Growth::squashes, 25> {
  static Bound reference(const Sigmoid& /*op*/, const Evaluation& in) {
    return detail::images(in, in.budget(Sigmoid::name), detail::logistic);
  }
};

template <>
struct Rule<Gelu> : detail::ActivationRule<Gelu, Growth::gates, 30> {
  static Expr longhand(const Gelu& op, const Expansion& in, Random& random) {
    const Expr& x = in.operands[0];
    Expr bent;
    if (op.uses_tanh()) {
      const Expr cube = random.chance(0.5) ? emit("pow", {x, x.alike(3)}) : x * x * x;
      const Expr sum = x + cube * x.alike(0.044715);
      bent = emit("tanh", {sum * x.alike(std::sqrt(2 / std::numbers::pi))});
    } else {
      bent =
          emit("erf", {random.chance(0.7) ? x / x.alike(std::numbers::sqrt2) : x * x.alike(1 / std::numbers::sqrt2)});
    }
    const Expr gate = bent + x.alike(1);
    const Expr half = x.alike(0.5);
    return random.chance(0.5) ? x * gate * half : x * half * gate;
  }

  /// For negative x the usual formulas cancel in 1 + erf, so their error follows |x|, not the result.
  static Bound reference(const Gelu& op, const Evaluation& in) {
    const Budget budget = in.budget(Gelu::name, {.per_input = 2});
    const auto by_erf = [](double x) { return x * (std::erfc(-x / std::numbers::sqrt2) / 2); };
    const auto by_tanh = [](double x) {
      return x * detail::logistic(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    };
    return op.uses_tanh() ? detail::images(in, budget, by_tanh, {-0.7524614220710163})
                          : detail::images(in, budget, by_erf, {-0.7517915246935645});
  }
};

template <>
struct Rule<LeakyRelu> : detail::ActivationRule<LeakyRelu, Growth::selects, 10> {
  static Bound reference(const LeakyRelu& op, const Evaluation& in) {
    const Interval slope = in.arithmetic().rounded(Interval::point(op.alpha));
    return map_each(in.reals(0), [&](Interval x) { return detail::leak(x, slope); });
  }
};

template <>
struct Rule<Elu> : detail::ActivationRule<Elu, Growth::selects, 8> {
  /// e^x - 1 cancels near 0, and keeps the absolute error of e^x.
  static Bound reference(const Elu& op, const Evaluation& in) {
    Budget budget = in.budget(Elu::name, {.absolute = 1});
    budget.absolute *= std::fabs(op.alpha);
    const auto elu = [&](double x) { return x > 0 ? x : op.alpha * std::expm1(x); };
    return map_each(in.reals(0),
                    [&](Interval x) { return x.lo > 0 ? x : image(x, elu, budget, in.arithmetic(), {0}); });
  }
};

template <>
struct Rule<Softplus> : detail::ActivationRule<Softplus, Growth::gates, 8> {
  /// Rounding 1 + e^x leaves an absolute error.
  static Bound reference(const Softplus& /*op*/, const Evaluation& in) {
    return detail::images(in, in.budget(Softplus::name, {.absolute = 1}), detail::softplus);
  }
};

template <>
struct Rule<HardSigmoid> : detail::ActivationRule<HardSigmoid, Growth::squashes, 8> {
  /// The error is that of the line, whose two terms may cancel. The limits themselves are exact.
  static Bound reference(const HardSigmoid& op, const Evaluation& in) {
    const Budget budget = in.budget(HardSigmoid::name, {.relative = 2, .absolute = 2 * std::fabs(op.beta)});
    const Reals line = detail::images(in, budget, [&](double x) { return std::fma(op.alpha, x, op.beta); });
    return map_each(line, [](Interval y) { return lesser_of(greater_of(y, Interval::point(0)), Interval::point(1)); });
  }
};

template <>
struct Rule<HardSwish> : detail::ActivationRule<HardSwish, Growth::gates, 8> {
  static Bound reference(const HardSwish& /*op*/, const Evaluation& in) {
    const auto hard_swish = [](double x) { return x * (std::clamp(x + 3, 0.0, 6.0) / 6); };
    const Budget budget = in.budget(HardSwish::name, {.per_input = 1});
    return map_each(in.reals(0), [&](Interval x) {
      return x.is_finite() && x.hi < -3.01 ? Interval::point(0) : image(x, hard_swish, budget, in.arithmetic(), {-1.5});
    });
  }
};

template <>
struct Rule<Mish> : detail::ActivationRule<Mish, Growth::gates, 8> {
  /// x multiplies the absolute error of softplus.
  static Bound reference(const Mish& /*op*/, const Evaluation& in) {
    const auto mish = [](double x) { return x * std::tanh(detail::softplus(x)); };
    return detail::images(in, in.budget(Mish::name, {.per_input = 2}), mish, {-1.1924312145154952});
  }
};

template <>
struct Rule<Swish> : detail::ActivationRule<Swish, Growth::gates, 12> {
  /// Rounding alpha x moves the exponential by |alpha x| / 2 of its ULPs. A sigmoid that underflows is off by up to the
  /// smallest normal number, which x multiplies.
  static Bound reference(const Swish& op, const Evaluation& in) {
    Budget budget = in.budget(Swish::name, {.relative = 5, .growth = 1});
    budget.growth *= std::fabs(op.alpha);
    budget.per_input += 2 * in.arithmetic().format().min_normal() / in.arithmetic().format().epsilon();
    const auto swish = [&](double x) { return x * detail::logistic(op.alpha * x); };
    return map_each(in.reals(0), [&](Interval x) {
      // Where alpha x > 0, the sigmoid's flat slope damps the exponential's error by more than that error grows.
      Budget here = budget;
      if (std::min(op.alpha * x.lo, op.alpha * x.hi) > 0) here.growth = 0;
      return image(x, swish, here, in.arithmetic(), {op.alpha == 0 ? 0 : -1.2784645427610738 / op.alpha});
    });
  }
};

template <>
struct Rule<Prelu> : detail::ElementwiseRule {
  static constexpr Traits traits{
      .kind = "prelu", .weight = 12, .growth = Growth::multiplies, .elementwise = true, .chain = Chain::product};

  static std::optional<Proposal> propose(Draw& draw) {
    const Shape x = draw.any_operand();
    return Proposal{{}, {x, draw.broadcast_to(x)}};
  }

  static Bound reference(const Prelu& /*op*/, const Evaluation& in) {
    return detail::fold_operands(in, in.is_integer(), [](auto x, auto slope) { return detail::leak(x, slope); });
  }

  static Expr gradient(const Prelu& /*op*/, const Backward& in) {
    return emit_all(PreluGrad::name, {in.x[0], in.x[1], in.dy}, {}, in.slot + 1).back();
  }
};

template <>
struct Rule<GatedActivation> {
  static constexpr Traits traits{"gated_activation", 8, Growth::multiplies};

  static std::optional<Proposal> propose(Draw& draw) {
    Random& random = draw.random;
    const std::optional<Shape> gate = draw.first_operand(1, 4);
    if (!gate) return std::nullopt;
    GatedActivation op{random.pick<std::string>({"swish", "swish", "swish", "gelu", "gelu_tanh", "relu", "sigmoid"})};
    if (op.activation == "swish" && random.chance(0.3)) op = {"swish", 1.702F, random.pick({1.0, 7.0}), 1};
    Proposal proposal{attributes_of(op), {*gate, *gate}, 0, {{0, {real_dtypes}}, {1, {.typed_like = 0}}}};
    if (random.chance(0.5)) return proposal;
    proposal.operands.pop_back();
    if (!draw.subject) proposal.operands[0].back() *= 2;
    return proposal;
  }

  /// A kernel may round each step to the dtype of its operands.
  static Expr expand(const GatedActivation& op, const Expansion& in) {
    const Index half = in.results[0].shape.empty() ? 0 : in.results[0].shape.back();
    const DType dtype = float_result(in[0].dtype());
    Expr gate = in[1] ? in[0] : sliced(in[0], -1, 0, half);
    Expr up = in[1] ? in[1] : sliced(in[0], -1, half, 2 * half);
    if (op.limit) {
      gate = emit("clip", {gate}, {{"max", *op.limit}}, dtype);
      up = emit("clip", {up}, {{"min", -*op.limit}, {"max", *op.limit}}, dtype);
    }
    if (op.shift != 0) up = emit("add", {up, up.number(op.shift)}, {}, dtype);
    const Expr open = op.activation == "gelu_tanh" ? emit(Gelu{{}, "tanh"}, {gate}, dtype)
                      : op.activation == "swish"   ? emit(Swish{{}, op.alpha}, {gate}, dtype)
                                                   : emit(op.activation, {gate}, {}, dtype);
    return open * up;
  }
};

}  // namespace ulphound
