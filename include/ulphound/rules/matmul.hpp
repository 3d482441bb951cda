// The rule for matmul.
#pragma once

#include <optional>
#include <utility>

#include "ulphound/numeric/products.hpp"
#include "ulphound/ops/matmul.hpp"
#include "ulphound/rules/gathering.hpp"

namespace ulphound {

template <>
struct Rule<Matmul> {
  static constexpr Traits traits{"matmul", 26, Growth::multiplies};

  static std::optional<Proposal> propose(Draw& draw) {
    const bool vectors = draw.now("vector operands", 0.08);
    const std::optional<Shape> given = draw.first_operand(vectors ? 1 : 2, 5);
    if (!given) return std::nullopt;
    const bool on_right = draw.random.chance(0.25);
    const Matmul::Matrices first = on_right ? Matmul::right(*given) : Matmul::left(*given);
    const Index inner = on_right ? first.rows : first.columns;
    const Index outer = draw.extent();

    Shape other = draw.now("broadcast") ? draw.broadcast_to(first.batch) : first.batch;
    for (std::size_t axis = 0; axis < other.size() && other.size() == first.batch.size(); ++axis) {
      if (first.batch[axis] == 1 && draw.now("broadcast")) other[axis] = draw.random.between(2, 3);
    }
    other.insert(other.end(), {on_right ? outer : inner, on_right ? inner : outer});
    if (vectors && draw.random.chance(0.5)) other = {inner};
    return on_right ? Proposal{{}, {other, *given}, 1} : Proposal{{}, {*given, other}, 0};
  }

  static Bound reference(const Matmul& /*op*/, const Evaluation& in) {
    const Matmul::Matrices a = Matmul::left(in.shape(0));
    const Matmul::Matrices b = Matmul::right(in.shape(1));
    const Shape batch = Matmul::batch_of(in.result().shape, in.shape(0), in.shape(1));
    const Ints from_a = broadcast_positions(a.batch, batch);
    const Ints from_b = broadcast_positions(b.batch, batch);
    const auto multiply = [&](const Doubles& left, const Doubles& right) {
      Doubles y(in.result().count());
      for (Index i = 0; i < std::ssize(from_a); ++i) {
        detail::add_product({left.data() + from_a[i] * a.rows * a.columns, a.rows, a.columns},
                            {right.data() + from_b[i] * b.rows * b.columns, b.rows, b.columns},
                            y.data() + i * a.rows * b.columns);
      }
      return y;
    };
    return detail::contraction({multiply, a.columns}, in);
  }
};

}  // namespace ulphound
