// Rules for elementwise ops of one operand.
#pragma once

#include <cmath>
#include <initializer_list>
#include <numbers>
#include <optional>

#include "ulphound/numeric/function.hpp"
#include "ulphound/ops/unary.hpp"
#include "ulphound/rules/rule.hpp"

namespace ulphound {
namespace detail {

inline std::optional<Proposal> propose_any_operand(Draw& draw, Attributes attributes = {}) {
  const std::optional<Shape> x = draw.first_operand(0, max_rank);
  if (!x) return std::nullopt;
  return Proposal{std::move(attributes), {*x}};
}

template <Growth growth, int weight = 3>
struct UnaryRule {
  static constexpr Traits traits{.kind = "unary", .weight = weight, .growth = growth, .elementwise = true};

  static std::optional<Proposal> propose(Draw& draw) { return propose_any_operand(draw); }
};

template <class F>
Reals images(const Evaluation& in, const Budget& budget, const F& f, std::initializer_list<double> turns = {}) {
  return map_each(in.reals(0), [&](Interval x) { return image(x, f, budget, in.arithmetic(), turns); });
}

inline double logistic(double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }

}  // namespace detail

template <>
struct Rule<Relu> : detail::UnaryRule<Growth::selects, 7> {
  static Bound reference(const Relu& /*op*/, const Evaluation& in) {
    const auto rectify = [](auto x) { return greater_of(x, decltype(x)::point(0)); };
    return in.is_integer() ? Bound(map_each(in.bound(0).wholes(), rectify)) : Bound(map_each(in.reals(0), rectify));
  }
};

template <>
struct Rule<Exp> : detail::UnaryRule<Growth::exponential> {
  static Bound reference(const Exp& /*op*/, const Evaluation& in) {
    return detail::images(in, in.budget(Exp::name), [](double x) { return std::exp(x); });
  }
};

template <>
struct Rule<Tanh> : detail::UnaryRule<Growth::squashes> {
  static Bound reference(const Tanh& /*op*/, const Evaluation& in) {
    return detail::images(in, in.budget(Tanh::name), [](double x) { return std::tanh(x); });
  }
};

template <>
struct Rule<Sigmoid> : detail::UnaryRule<Growth::squashes> {
  static Bound reference(const Sigmoid& /*op*/, const Evaluation& in) {
    return detail::images(in, in.budget(Sigmoid::name), detail::logistic);
  }
};

template <>
struct Rule<Gelu> : detail::UnaryRule<Growth::selects> {
  static std::optional<Proposal> propose(Draw& draw) {
    Gelu op;
    if (draw.random.chance(0.5)) op.approximate = "tanh";
    return detail::propose_any_operand(draw, attributes_of(op));
  }

  /// For negative x the usual formulas cancel in 1 + erf, so their error follows |x|, not the result.
  static Bound reference(const Gelu& op, const Evaluation& in) {
    const Budget budget = in.budget(Gelu::name, {.per_input = 2});
    const auto by_erf = [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; };
    const auto by_tanh = [](double x) {
      return x * detail::logistic(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    };
    return op.uses_tanh() ? detail::images(in, budget, by_tanh, {-0.7524614220710163})
                          : detail::images(in, budget, by_erf, {-0.7517915246935645});
  }
};

}  // namespace ulphound
