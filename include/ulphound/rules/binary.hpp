// Rules for elementwise ops of two operands.
#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "ulphound/ops/binary.hpp"
#include "ulphound/rules/gathering.hpp"

namespace ulphound {
namespace detail {

template <Growth growth, int weight, Chain chain = Chain::none>
struct BinaryRule : ElementwiseRule {
  static constexpr Traits traits{
      .kind = "binary", .weight = weight, .growth = growth, .elementwise = true, .chain = chain};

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

/// The share of dy that goes to an operand of min or max. Operands that tie share it evenly.
inline Expr share_of_extreme(const Backward& in, std::string_view beats_or_ties) {
  // Compare the operand with the other operands, not with the result: intervals cannot show that an uncertain operand
  // equals the result, even when it does.
  Expr share = as_float(in.dy);
  Expr winners = share.number(1);
  for (std::size_t slot = 0; slot < in.x.size(); ++slot) {
    if (slot == in.slot) continue;
    share = only_where(emit(beats_or_ties, {in.x[in.slot], in.x[slot]}), share);
    winners = winners + emit("equal", {in.x[in.slot], in.x[slot]}, {}, f32);
  }
  return share / winners;
}

}  // namespace detail

template <>
struct Rule<Add> : detail::BinaryRule<Growth::adds, 120, Chain::sum> {
  static Bound reference(const Add& /*op*/, const Evaluation& in) {
    return detail::plus(in.broadcast(0), in.broadcast(1), in);
  }

  static Expr gradient(const Add& /*op*/, const Backward& in) { return in.dy; }
};

template <>
struct Rule<Sub> : detail::BinaryRule<Growth::adds, 40, Chain::sum> {
  static Bound reference(const Sub& /*op*/, const Evaluation& in) {
    Bound negated = in.broadcast(1);
    std::visit([](auto& values) { values = map_each(values, std::negate()); }, negated.values);
    return detail::plus(in.broadcast(0), negated, in);
  }

  static Expr gradient(const Sub& /*op*/, const Backward& in) { return in.slot == 0 ? in.dy : in.dy * -1; }
};

template <>
struct Rule<Mul> : detail::BinaryRule<Growth::multiplies, 60, Chain::product> {
  static Bound reference(const Mul& /*op*/, const Evaluation& in) {
    for (const std::size_t slot : {0, 1}) {
      if (in.bound(slot).open_sum.empty()) continue;
      return scaled_sum(in.broadcast(slot), in.arithmetic().read(in.broadcast(1 - slot)), in.arithmetic());
    }
    return detail::fold_operands(in, in.is_integer(), std::multiplies());
  }

  static Expr gradient(const Mul& /*op*/, const Backward& in) { return in.dy * in.x[1 - in.slot]; }
};

template <>
struct Rule<Div> : detail::BinaryRule<Growth::divides, 40, Chain::product> {
  /// Correctly rounded, unless the contract gives div a budget.
  static Bound reference(const Div& /*op*/, const Evaluation& in) {
    const bool truncates = Div::truncates(in.dtype(0), in.dtype(1), in.result().dtype);
    if (truncates) return detail::fold_operands(in, true, std::divides());
    const Arithmetic& arithmetic = in.arithmetic();
    const double error = in.budget(Div::name, {.relative = 0}).relative * arithmetic.format().epsilon();
    return map_each(arithmetic.read(in.broadcast(0)), arithmetic.read(in.broadcast(1)), [&](Interval a, Interval b) {
      const Interval y = in.quotient(a, b, 1);
      return y.is_finite() ? widened(y, error * y.magnitude()) : y;
    });
  }

  static Expr gradient(const Div& /*op*/, const Backward& in) {
    return in.slot == 0 ? in.dy / in.x[1] : in.dy * in.y / in.x[1] * -1;
  }
};

template <>
struct Rule<Max> : detail::BinaryRule<Growth::selects, 25> {
  static Bound reference(const Max& /*op*/, const Evaluation& in) {
    return detail::fold_operands(in, in.is_integer(), [](auto a, auto b) { return greater_of(a, b); });
  }

  static Expr gradient(const Max& /*op*/, const Backward& in) {
    return detail::share_of_extreme(in, "greater_or_equal");
  }
};

template <>
struct Rule<Min> : detail::BinaryRule<Growth::selects, 25> {
  static Bound reference(const Min& /*op*/, const Evaluation& in) {
    return detail::fold_operands(in, in.is_integer(), [](auto a, auto b) { return lesser_of(a, b); });
  }

  static Expr gradient(const Min& /*op*/, const Backward& in) { return detail::share_of_extreme(in, "less_or_equal"); }
};

template <>
struct Rule<Mod> : detail::BinaryRule<Growth::divides, 6, Chain::product> {
  static std::optional<Proposal> propose(Draw& draw) {
    std::optional<Proposal> proposal = BinaryRule::propose(draw);
    if (!proposal) return std::nullopt;
    proposal->attributes = attributes_of(Mod{{}, draw.random.chance(0.5)});
    // Use fills, which are exact: where the quotient is uncertain, the remainder is undecided.
    proposal->requirements[0].fill = Fill{draw.random.pick({Fill::Kind::normal, Fill::Kind::wide}), 0, 4};
    proposal->requirements[1].fill = draw.random.pick<Fill>(
        {{Fill::Kind::small}, {Fill::Kind::positive}, {.kind = Fill::Kind::wide, .bits = draw.random.between(3, 30)}});
    if (draw.random.chance(0.3)) proposal->requirements[0].fill = Fill{Fill::Kind::full};
    return proposal;
  }

  static Bound reference(const Mod& op, const Evaluation& in) {
    return detail::fold_operands(in, in.is_integer(), [&](auto a, auto b) { return remainder_of(a, b, op.fmod); });
  }

  static Expr gradient(const Mod& /*op*/, const Backward& in) {
    return in.slot == 0 ? in.dy : in.dy * emit("round", {(in.y - in.x[0]) / in.x[1]});
  }
};

template <>
struct Rule<Pow> : detail::BinaryRule<Growth::exponential, 8> {
  static std::optional<Proposal> propose(Draw& draw) {
    std::optional<Proposal> proposal = BinaryRule::propose(draw);
    if (!proposal) return std::nullopt;
    const bool whole_exponent = draw.random.chance(0.5);
    proposal->requirements[0] = {.dtypes = whole_exponent ? real_dtypes | index_dtypes : real_dtypes,
                                 .positive = !whole_exponent};
    proposal->requirements[1].fill = whole_exponent ? Fill{Fill::Kind::index, 0, 4} : Fill{Fill::Kind::normal};
    if (!whole_exponent) proposal->requirements[1].dtypes = real_dtypes;
    return proposal;
  }

  static Bound reference(const Pow& /*op*/, const Evaluation& in) {
    const Budget budget = in.budget(Pow::name);
    return detail::fold_operands(in, in.is_integer(),
                                 [&](auto a, auto b) { return power_of(a, b, budget, in.arithmetic()); });
  }

  static Expr gradient(const Pow& /*op*/, const Backward& in) {
    const Expr& a = in.x[0];
    const Expr b = as_float(in.x[1]);
    // The local slope comes first, as in autograd. In 16 bits it may underflow before dy scales it.
    if (in.slot == 1) return in.dy * (in.y * emit("log", {a}));
    // The slope of a^0 is 0 at a = 0 too.
    return in.dy * b * emit("pow", {a, where(b, b + -1, b)});
  }
};

}  // namespace ulphound
