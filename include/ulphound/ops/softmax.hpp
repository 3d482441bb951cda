// Softmax.
#pragma once

#include <string_view>

#include "ulphound/graph/op.hpp"

namespace ulphound {

/// A shape seen from one axis. Element i of line (o, k) is at (o * length + i) * inner + k.
struct Lines {
  Index outer = 1;
  Index length = 1;
  Index inner = 1;

  static Lines along(Index axis, const Shape& shape) {
    const auto at = static_cast<std::size_t>(resolve_axis(axis, std::ssize(shape)));
    const std::span all(shape);
    return {element_count(all.first(at)), shape[at], element_count(all.subspan(at + 1))};
  }

  Index count() const { return outer * inner; }
  Index position(Index line, Index i) const { return (line / inner * length + i) * inner + line % inner; }
};

struct Softmax {
  static constexpr std::string_view name = "softmax";
  static constexpr std::string_view spec = "softmax(x): e^x over the sum of e^x along an axis";
  static constexpr Arity arity{1, 1};

  Index axis = -1;

  void attributes(auto& visit) { visit("axis", axis, Role::axes); }

  Type infer(Operands& in) const {
    resolve_axis(axis, in[0].rank());
    return {float_result(in[0].dtype), in[0].shape};
  }
};

}  // namespace ulphound
