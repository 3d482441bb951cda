// Softmax, its logarithm and their backward ops.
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

struct AlongAxis {
  static constexpr Arity arity{1, 1};

  Index axis = -1;

  void attributes(auto& visit) { visit("axis", axis, Role::axes); }

  Type infer(Operands& in) const {
    in.gathers(Lines::along(axis, in[0].shape).length, true);
    return {float_result(in[0].dtype), in[0].shape};
  }
};

struct Softmax : AlongAxis {
  static constexpr std::string_view name = "softmax";
  static constexpr std::string_view spec = "softmax(x): e^x over the sum of e^x along an axis";
};

struct LogSoftmax : AlongAxis {
  static constexpr std::string_view name = "log_softmax";
  static constexpr std::string_view spec = "log_softmax(x): the logarithm of softmax";
};

struct SoftmaxBackward : AlongAxis {
  static constexpr Arity arity{2, 2};

  Type infer(Operands& in) const {
    in.same_shape(1, AlongAxis::infer(in).shape);

    return {float_result(promote(in[0].dtype, in[1].dtype)), in[0].shape};
  }
};

struct SoftmaxGrad : SoftmaxBackward {
  static constexpr std::string_view name = "softmax_grad";
  static constexpr std::string_view spec = "softmax_grad(dy, y): the gradient of softmax, from its result";
};

struct LogSoftmaxGrad : SoftmaxBackward {
  static constexpr std::string_view name = "log_softmax_grad";
  static constexpr std::string_view spec = "log_softmax_grad(dy, y): the gradient of log_softmax, from its result";
};

}  // namespace ulphound
