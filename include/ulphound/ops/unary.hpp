// Elementwise ops of one operand.
#pragma once

#include <string>
#include <string_view>

#include "ulphound/graph/op.hpp"

namespace ulphound {

struct Relu {
  static constexpr std::string_view name = "relu";
  static constexpr std::string_view spec = "relu(x): max(x, 0)";
  static constexpr Arity arity{1, 1};

  static Type infer(Operands& in) { return in[0]; }
};

/// A function of real numbers. An integer operand gives f32.
struct RealFunction {
  static constexpr Arity arity{1, 1};

  static Type infer(Operands& in) { return {float_result(in[0].dtype), in[0].shape}; }
};

struct Exp : RealFunction {
  static constexpr std::string_view name = "exp";
  static constexpr std::string_view spec = "exp(x): e^x";
};

struct Tanh : RealFunction {
  static constexpr std::string_view name = "tanh";
  static constexpr std::string_view spec = "tanh(x): the hyperbolic tangent";
};

struct Sigmoid : RealFunction {
  static constexpr std::string_view name = "sigmoid";
  static constexpr std::string_view spec = "sigmoid(x): 1 / (1 + e^-x)";
};

struct Gelu : RealFunction {
  static constexpr std::string_view name = "gelu";
  static constexpr std::string_view spec = R"(gelu(x): x (1 + erf(x / sqrt 2)) / 2, or its "tanh" approximation)";

  std::string approximate = "none";

  void attributes(auto& visit) { visit("approximate", approximate); }
  bool uses_tanh() const { return approximate == "tanh"; }

  Type infer(Operands& in) const {
    require(uses_tanh() || approximate == "none", R"(approximate must be "none" or "tanh")");
    return RealFunction::infer(in);
  }
};

}  // namespace ulphound
