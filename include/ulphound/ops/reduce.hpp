// Reductions over a set of axes.
#pragma once

#include <string_view>
#include <vector>

#include "ulphound/graph/op.hpp"

namespace ulphound {

struct Reduction {
  static constexpr Arity arity{1, 1};

  Ints axes;
  bool keepdims = true;
  bool noop_with_empty_axes = false;

  void attributes(auto& visit) {
    visit("axes", axes, Role::axes);
    visit("keepdims", keepdims);
    visit("noop_with_empty_axes", noop_with_empty_axes);
  }

  /// For each axis, whether it is reduced.
  std::vector<bool> reduced(Index rank) const {
    std::vector<bool> flags(rank, axes.empty() && !noop_with_empty_axes);
    for (const Index axis : axes) {
      require(!flags[resolve_axis(axis, rank)], "axis {} is listed twice", axis);
      flags[resolve_axis(axis, rank)] = true;
    }
    return flags;
  }

  /// The result's shape, with each reduced axis kept as 1.
  Shape kept_shape(Shape x) const {
    const std::vector<bool> flags = reduced(std::ssize(x));
    for (std::size_t axis = 0; axis < x.size(); ++axis) x[axis] = flags[axis] ? 1 : x[axis];
    return x;
  }

  /// How many elements each result gathers.
  Index terms(const Shape& x) const {
    const std::vector<bool> flags = reduced(std::ssize(x));
    Index count = 1;
    for (std::size_t axis = 0; axis < x.size(); ++axis) count *= flags[axis] ? x[axis] : 1;
    return count;
  }

  Type infer(Operands& in) const {
    const Shape& x = in[0].shape;
    in.gathers(terms(x));
    if (keepdims) return {in[0].dtype, kept_shape(x)};
    const std::vector<bool> flags = reduced(in[0].rank());
    Type result{in[0].dtype, {}};
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      if (!flags[axis]) result.shape.push_back(x[axis]);
    }
    return result;
  }
};

struct ReduceSum : Reduction {
  static constexpr std::string_view name = "reduce_sum";
  static constexpr std::string_view spec = "reduce_sum(x): the sum over axes, or over all";
};

struct ReduceMean : Reduction {
  static constexpr std::string_view name = "reduce_mean";
  static constexpr std::string_view spec = "reduce_mean(x): the mean over axes, or over all; undefined of no elements";
};

struct ReduceMax : Reduction {
  static constexpr std::string_view name = "reduce_max";
  static constexpr std::string_view spec = "reduce_max(x): the maximum over axes, or over all; -inf of no elements";
};

}  // namespace ulphound
