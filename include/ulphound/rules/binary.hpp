// Rules for elementwise ops of two operands.
#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "ulphound/ops/binary.hpp"
#include "ulphound/rules/gathering.hpp"

namespace ulphound {
namespace detail {

template <Growth growth, int weight>
struct BinaryRule {
  static constexpr Traits traits{.kind = "binary", .weight = weight, .growth = growth, .elementwise = true};

  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> given = draw.first_operand(0, max_rank);
    if (!given) return std::nullopt;
    Shape other = draw.now("broadcast", 0.7, 0.8) ? draw.broadcast_to(*given) : *given;
    if (other.size() == given->size() && draw.now("broadcast both ways", 0.15)) {
      for (std::size_t axis = 0; axis < other.size(); ++axis) {
        if ((*given)[axis] == 1) other[axis] = draw.random.between(1, 3);
      }
    }
    return draw.random.chance(0.15) ? Proposal{{}, {other, *given}, 1} : Proposal{{}, {*given, other}, 0};
  }
};

/// Folds `combine` over the broadcast operands, in integers or in reals.
template <class Combine>
Bound fold_operands(const Evaluation& in, bool integer, const Combine& combine) {
  const auto fold = [&](const auto& read) {
    auto y = read(in.broadcast(0));
    for (std::size_t slot = 1; slot < in.size(); ++slot) y = map_each(y, read(in.broadcast(slot)), combine);
    return Bound(std::move(y));
  };
  if (integer) return fold([](const Bound& x) { return x.wholes(); });
  return fold([&](const Bound& x) { return in.arithmetic().read(x); });
}

}  // namespace detail

template <>
struct Rule<Add> : detail::BinaryRule<Growth::adds, 12> {
  static Bound reference(const Add& /*op*/, const Evaluation& in) {
    return detail::plus(in.broadcast(0), in.broadcast(1), in);
  }
};

template <>
struct Rule<Sub> : detail::BinaryRule<Growth::adds, 4> {
  static Bound reference(const Sub& /*op*/, const Evaluation& in) {
    Bound negated = in.broadcast(1);
    std::visit([](auto& values) { values = map_each(values, std::negate()); }, negated.values);
    return detail::plus(in.broadcast(0), negated, in);
  }
};

template <>
struct Rule<Mul> : detail::BinaryRule<Growth::multiplies, 6> {
  static Bound reference(const Mul& /*op*/, const Evaluation& in) {
    return detail::fold_operands(in, in.is_integer(), std::multiplies());
  }
};

template <>
struct Rule<Div> : detail::BinaryRule<Growth::divides, 4> {
  /// Correctly rounded, unless the contract gives div a budget.
  static Bound reference(const Div& /*op*/, const Evaluation& in) {
    const bool truncates = Div::truncates(in.dtype(0), in.dtype(1), in.result().dtype);
    Bound y = detail::fold_operands(in, truncates, std::divides());
    const double error = in.budget(Div::name, {.relative = 0}).relative * in.arithmetic().format().epsilon();
    if (truncates || error == 0) return y;
    return map_each(y.reals(), [&](Interval x) { return x.is_finite() ? widened(x, error * x.magnitude()) : x; });
  }
};

template <>
struct Rule<Max> : detail::BinaryRule<Growth::selects, 3> {
  static Bound reference(const Max& /*op*/, const Evaluation& in) {
    return detail::fold_operands(in, in.is_integer(), [](auto a, auto b) { return greater_of(a, b); });
  }
};

template <>
struct Rule<Min> : detail::BinaryRule<Growth::selects, 3> {
  static Bound reference(const Min& /*op*/, const Evaluation& in) {
    return detail::fold_operands(in, in.is_integer(), [](auto a, auto b) { return lesser_of(a, b); });
  }
};

}  // namespace ulphound
