// Rules for ops that move or convert elements.
#pragma once

#include <optional>

#include "ulphound/ops/movement.hpp"
#include "ulphound/rules/unary.hpp"

namespace ulphound {

template <>
struct Rule<Cast> {
  static constexpr Traits traits{.kind = "cast", .weight = 7, .converts = true};

  static std::optional<Proposal> propose(Draw& draw) { return detail::propose_any_operand(draw); }
  static Bound reference(const Cast& /*op*/, const Evaluation& in) { return in.bound(0); }
};

template <>
struct Rule<Transpose> {
  static constexpr Traits traits{"transpose", 5};

  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> x = draw.first_operand(0, max_rank);
    if (!x) return std::nullopt;
    Transpose op;
    if (draw.random.chance(0.85)) op.perm = first_integers(std::ssize(*x));
    if (op.perm.size() > 2 && draw.random.chance(0.4)) {
      std::swap(op.perm[op.perm.size() - 2], op.perm.back());
    } else {
      draw.random.shuffle(op.perm);
    }
    return Proposal{attributes_of(op), {*x}};
  }

  static Bound reference(const Transpose& op, const Evaluation& in) {
    const Ints strides = take(row_major_strides(in.shape(0)), op.permutation(in.result().rank()));
    return take(in.bound(0), strided_positions(in.result().shape, strides));
  }
};

template <>
struct Rule<Reshape> {
  static constexpr Traits traits{"reshape", 4};

  /// Deals the prime factors of the extents out to new axes.
  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> x = draw.first_operand(0, max_rank);
    if (!x) return std::nullopt;
    const Index count = element_count(*x);
    Shape shape(draw.random.between(count == 1 ? 0 : 1, 5), 1);
    const auto any_extent = [&]() -> Index& { return shape[draw.random.between(0, std::ssize(shape) - 1)]; };
    for (Index left = count, factor = 2; left > 1; ++factor) {
      for (; left % factor == 0; left /= factor) any_extent() *= factor;
    }
    if (count == 0) any_extent() = 0;
    if (count > 1 && draw.random.chance(0.25)) any_extent() = -1;
    return Proposal{attributes_of(Reshape{shape, count == 0}), {*x}};
  }

  static Bound reference(const Reshape& /*op*/, const Evaluation& in) { return in.bound(0); }
};

}  // namespace ulphound
