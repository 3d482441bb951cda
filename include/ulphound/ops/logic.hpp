// Comparisons and logic. Any number that is not zero counts as true.
#pragma once

#include <string_view>

#include "ulphound/graph/op.hpp"

namespace ulphound {

struct Predicate {
  static constexpr Arity arity{2, 2};

  static Type infer(Operands& in) { return {boolean, in.broadcast(in[0].shape, in[1].shape)}; }
};

struct Equal : Predicate {
  static constexpr std::string_view name = "equal";
  static constexpr std::string_view spec = "equal(a, b): a = b";
};

struct Less : Predicate {
  static constexpr std::string_view name = "less";
  static constexpr std::string_view spec = "less(a, b): a < b";
};

struct LessOrEqual : Predicate {
  static constexpr std::string_view name = "less_or_equal";
  static constexpr std::string_view spec = "less_or_equal(a, b): a <= b";
};

struct Greater : Predicate {
  static constexpr std::string_view name = "greater";
  static constexpr std::string_view spec = "greater(a, b): a > b";
};

struct GreaterOrEqual : Predicate {
  static constexpr std::string_view name = "greater_or_equal";
  static constexpr std::string_view spec = "greater_or_equal(a, b): a >= b";
};

struct And : Predicate {
  static constexpr std::string_view name = "and";
  static constexpr std::string_view spec = "and(a, b): both are true";
};

struct Or : Predicate {
  static constexpr std::string_view name = "or";
  static constexpr std::string_view spec = "or(a, b): either is true";
};

struct Xor : Predicate {
  static constexpr std::string_view name = "xor";
  static constexpr std::string_view spec = "xor(a, b): just one is true";
};

struct UnaryPredicate {
  static constexpr Arity arity{1, 1};

  static Type infer(Operands& in) { return {boolean, in[0].shape}; }
};

struct Not : UnaryPredicate {
  static constexpr std::string_view name = "not";
  static constexpr std::string_view spec = "not(x): x is false";
};

struct IsNan : UnaryPredicate {
  static constexpr std::string_view name = "is_nan";
  static constexpr std::string_view spec = "is_nan(x): x is NaN";
};

struct Where {
  static constexpr std::string_view name = "where";
  static constexpr std::string_view spec = "where(condition, a, b): a where the condition is true, else b";
  static constexpr Arity arity{3, 3};

  static Type infer(Operands& in) {
    return {promote(in[1].dtype, in[2].dtype), in.broadcast(in.broadcast(in[0].shape, in[1].shape), in[2].shape)};
  }
};

}  // namespace ulphound
