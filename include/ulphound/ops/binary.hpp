// Elementwise ops of two operands, which broadcast.
#pragma once

#include <string_view>

#include "ulphound/graph/op.hpp"

namespace ulphound {

struct Binary {
  static constexpr Arity arity{2, 2};

  static Type infer(Operands& in) {
    return {promote(in[0].dtype, in[1].dtype), in.broadcast(in[0].shape, in[1].shape)};
  }
};

struct Add : Binary {
  static constexpr std::string_view name = "add";
  static constexpr std::string_view spec = "add(a, b): a + b";
};

struct Sub : Binary {
  static constexpr std::string_view name = "sub";
  static constexpr std::string_view spec = "sub(a, b): a - b";
};

struct Mul : Binary {
  static constexpr std::string_view name = "mul";
  static constexpr std::string_view spec = "mul(a, b): a * b";
};

struct Div : Binary {
  static constexpr std::string_view name = "div";
  static constexpr std::string_view spec = "div(a, b): a / b, truncated if a, b and the result are all integers";

  static constexpr bool truncates(DType a, DType b, DType result) {
    return !is_float(a) && !is_float(b) && !is_float(result);
  }
};

/// As in ONNX, min and max take any number of operands.
struct Extremum {
  static constexpr Arity arity{1, 64};

  static Type infer(Operands& in) {
    Type result = in[0];
    for (std::size_t slot = 1; slot < in.size(); ++slot) {
      require(in.has(slot), "operand {} cannot be omitted", slot + 1);
      result = {promote(result.dtype, in[slot].dtype), in.broadcast(result.shape, in[slot].shape)};
    }
    return result;
  }
};

struct Min : Extremum {
  static constexpr std::string_view name = "min";
  static constexpr std::string_view spec = "min(a, b, ...): the least operand";
};

struct Max : Extremum {
  static constexpr std::string_view name = "max";
  static constexpr std::string_view spec = "max(a, b, ...): the greatest operand";
};

struct Mod : Binary {
  static constexpr std::string_view name = "mod";
  static constexpr std::string_view spec = "mod(a, b): the remainder, with the sign of b, or of a with fmod";

  bool fmod = false;

  void attributes(auto& visit) { visit("fmod", fmod); }
};

struct Pow : Binary {
  static constexpr std::string_view name = "pow";
  static constexpr std::string_view spec = "pow(a, b): a to the power b, in the dtype of a";

  static Type infer(Operands& in) { return {in[0].dtype, Binary::infer(in).shape}; }
};

}  // namespace ulphound
