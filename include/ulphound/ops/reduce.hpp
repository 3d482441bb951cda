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

struct ReduceMin : Reduction {
  static constexpr std::string_view name = "reduce_min";
  static constexpr std::string_view spec = "reduce_min(x): the minimum over axes, or over all; inf of no elements";
};

struct ReduceProd : Reduction {
  static constexpr std::string_view name = "reduce_prod";
  static constexpr std::string_view spec = "reduce_prod(x): the product over axes, or over all";
};

struct ReduceL1 : Reduction {
  static constexpr std::string_view name = "reduce_l1";
  static constexpr std::string_view spec = "reduce_l1(x): the sum of absolute values";
};

struct ReduceL2 : Reduction {
  static constexpr std::string_view name = "reduce_l2";
  static constexpr std::string_view spec = "reduce_l2(x): the root of the sum of squares";
};

struct ReduceLogSumExp : Reduction {
  static constexpr std::string_view name = "reduce_log_sum_exp";
  static constexpr std::string_view spec = "reduce_log_sum_exp(x): the log of the sum of e^x";
};

struct GlobalPool {
  static constexpr Arity arity{1, 1};

  static Reduction as_reduction(Index rank) {
    Reduction reduction{first_integers(rank), true, true};
    reduction.axes.erase(reduction.axes.begin(), reduction.axes.begin() + 2);
    return reduction;
  }

  static Type infer(Operands& in) {
    require(in[0].rank() >= 2, "needs a batch and channels");
    return as_reduction(in[0].rank()).infer(in);
  }
};

struct GlobalAveragePool : GlobalPool {
  static constexpr std::string_view name = "global_average_pool";
  static constexpr std::string_view spec = "global_average_pool(x[N,C,...]): the mean of each channel";
};

struct GlobalMaxPool : GlobalPool {
  static constexpr std::string_view name = "global_max_pool";
  static constexpr std::string_view spec = "global_max_pool(x[N,C,...]): the maximum of each channel";
};

}  // namespace ulphound
