// Ops that depend on the order of the elements along an axis.
#pragma once

#include <string_view>
#include <vector>

#include "ulphound/graph/op.hpp"

namespace ulphound {

struct ArgExtreme {
  static constexpr Arity arity{1, 1};

  Index axis = 0;
  bool keepdims = true;
  bool select_last_index = false;

  void attributes(auto& visit) {
    visit("axis", axis, Role::axes);
    visit("keepdims", keepdims);
    visit("select_last_index", select_last_index);
  }

  Type infer(Operands& in) const {
    Type y{i64, in[0].shape};
    const Index at = resolve_axis(axis, y.rank());
    require(y.shape[at] > 0, "the axis is empty");
    in.gathers(std::exchange(y.shape[at], 1));
    if (!keepdims) y.shape.erase(y.shape.begin() + at);
    return y;
  }
};

struct ArgMax : ArgExtreme {
  static constexpr std::string_view name = "arg_max";
  static constexpr std::string_view spec = "arg_max(x): the index of the first maximum along an axis";
};

struct ArgMin : ArgExtreme {
  static constexpr std::string_view name = "arg_min";
  static constexpr std::string_view spec = "arg_min(x): the index of the first minimum along an axis";
};

struct TopK {
  static constexpr std::string_view name = "top_k";
  static constexpr std::string_view spec =
      "y, indices = top_k(x): the k largest along an axis, in order; ties go by index";
  static constexpr Arity arity{1, 1};

  Index k = 1;
  Index axis = -1;
  bool largest = true;
  bool sorted = true;

  void attributes(auto& visit) {
    visit("k", k);
    visit("axis", axis, Role::axes);
    visit("largest", largest);
    visit("sorted", sorted);
  }

  std::vector<Type> infer(Operands& in) const {
    require(sorted, "sorted=0 leaves the order open, so no result could be judged");
    Type y = in[0];
    Index& extent = y.shape[resolve_axis(axis, y.rank())];
    require(k >= 0 && k <= extent, "k must be between 0 and {}", extent);
    in.gathers(std::exchange(extent, k), true);
    return {y, {i64, y.shape}};
  }
};

struct CumSum {
  static constexpr std::string_view name = "cum_sum";
  static constexpr std::string_view spec = "cum_sum(x): the running sum along an axis";
  static constexpr Arity arity{1, 1};

  Index axis = 0;
  bool exclusive = false;
  bool reverse = false;

  void attributes(auto& visit) {
    visit("axis", axis, Role::axes);
    visit("exclusive", exclusive);
    visit("reverse", reverse);
  }

  Type infer(Operands& in) const {
    in.gathers(in[0].shape[resolve_axis(axis, in[0].rank())], true);
    return in[0];
  }
};

}  // namespace ulphound
