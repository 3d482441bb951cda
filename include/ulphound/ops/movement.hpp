// Ops that move or convert elements, and compute nothing.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "ulphound/graph/op.hpp"

namespace ulphound {

struct Cast {
  static constexpr std::string_view name = "cast";
  static constexpr std::string_view spec =
      "y: dtype[...] = cast(x): x in the result's dtype; floats truncate to integers";
  static constexpr Arity arity{1, 1};

  static Type infer(Operands& in) { return in[0]; }
};

struct Transpose {
  static constexpr std::string_view name = "transpose";
  static constexpr std::string_view spec =
      "transpose(x): axis i of the result is axis perm[i] of x; reversed by default";
  static constexpr Arity arity{1, 1};

  Ints perm;

  void attributes(auto& visit) { visit("perm", perm, Role::axes); }

  Ints permutation(Index rank) const {
    Ints all = first_integers(rank);
    if (perm.empty()) return {all.rbegin(), all.rend()};
    require(std::ranges::is_permutation(perm, all), "perm must list each of the {} axes once", rank);
    return perm;
  }

  Type infer(Operands& in) const { return {in[0].dtype, take(in[0].shape, permutation(in[0].rank()))}; }
};

struct Reshape {
  static constexpr std::string_view name = "reshape";
  static constexpr std::string_view spec =
      "reshape(x): x in another shape, where -1 is inferred and 0 copies an extent";
  static constexpr Arity arity{1, 1};

  std::optional<Shape> shape;
  bool allowzero = false;

  void attributes(auto& visit) {
    visit("shape", shape, Role::extents);
    visit("allowzero", allowzero);
  }

  Type infer(Operands& in) const {
    if (!shape) reject("shape is required");
    Shape result = *shape;
    require(std::ranges::count(result, -1) <= 1, "shape can hold only one -1");
    for (std::size_t axis = 0; axis < result.size(); ++axis) {
      if (result[axis] != 0 || allowzero) continue;
      require(axis < in[0].shape.size(), "shape copies axis {}, which x lacks", axis);
      result[axis] = in[0].shape[axis];
    }
    const auto open = std::ranges::find(result, -1);
    if (open != result.end()) *open = 1;
    check_shape(result);
    if (open != result.end()) {
      require(element_count(result) > 0, "-1 cannot be inferred beside an empty axis");
      *open = in[0].count() / element_count(result);
    }
    in.same(in[0].count(), element_count(result), "the element counts of x and of shape");
    return {in[0].dtype, result};
  }
};

}  // namespace ulphound
