// Rules for reductions.
#pragma once

#include <optional>

#include "ulphound/ops/reduce.hpp"
#include "ulphound/rules/gathering.hpp"

namespace ulphound {
namespace detail {

inline Groups reduction_groups(const Reduction& op, const Shape& x) {
  const std::vector<bool> reduced = op.reduced(std::ssize(x));
  Ints order = first_integers(std::ssize(x));
  std::ranges::stable_partition(order, [&](Index axis) { return !reduced[axis]; });
  return {element_count(op.kept_shape(x)), op.terms(x),
          strided_positions(take(x, order), take(row_major_strides(x), order))};
}

template <Growth growth, int weight>
struct ReductionRule {
  static constexpr Traits traits{"reduction", weight, growth};

  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> x = draw.first_operand(0, max_rank);
    if (!x) return std::nullopt;
    const Index rank = std::ssize(*x);
    Reduction op;
    op.keepdims = draw.random.chance(0.7);
    const Index trailing = draw.random.chance(0.4) ? draw.random.between(1, 2) : 0;
    for (Index axis = 0; axis < rank; ++axis) {
      const bool reduced = trailing > 0 ? axis >= rank - trailing : draw.random.chance(0.4);
      if (reduced) op.axes.push_back(draw.spelling_of(axis, rank));
    }
    op.noop_with_empty_axes = op.axes.empty() && draw.random.chance(0.2);
    if (growth == Growth::averages && op.terms(*x) == 0) return std::nullopt;
    return Proposal{attributes_of(op), {*x}};
  }
};

}  // namespace detail

template <>
struct Rule<ReduceSum> : detail::ReductionRule<Growth::adds, 6> {
  static Bound reference(const ReduceSum& op, const Evaluation& in) {
    return detail::group_sums(detail::reduction_groups(op, in.shape(0)), in);
  }
};

template <>
struct Rule<ReduceMax> : detail::ReductionRule<Growth::selects, 4> {
  static Bound reference(const ReduceMax& op, const Evaluation& in) {
    return detail::group_maxima(detail::reduction_groups(op, in.shape(0)), in);
  }
};

template <>
struct Rule<ReduceMean> : detail::ReductionRule<Growth::averages, 4> {
  static Bound reference(const ReduceMean& op, const Evaluation& in) {
    const detail::Groups groups = detail::reduction_groups(op, in.shape(0));
    return detail::means(detail::group_sums(groups, in), Ints(groups.count, groups.size), in.arithmetic());
  }
};

}  // namespace ulphound
