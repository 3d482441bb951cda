// The kernels and their arguments. They know nothing of ulphound.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "numbers.hpp"
#include "variant.hpp"

namespace planted {

enum class Op : std::uint8_t { gemm, matmul, attention, softmax, layer_norm, rms_norm, gelu, swish, softplus };

struct Strides {
  Index batch = 0;
  Index row = 0;
  Index column = 1;
};

/// y[m,n] = alpha a[m,k] b[k,n] + beta c, for each of a batch. Strides express a transpose or a broadcast.
struct GemmArguments {
  Index batch = 1, m = 0, n = 0, k = 0;
  Source a{}, b{}, c{};
  Sink y{};
  Strides a_strides{}, b_strides{}, c_strides{}, y_strides{};
  float alpha = 1, beta = 1;
};

/// Tensors are dense, as [batch, heads, sequence, size].
struct AttentionArguments {
  Index batch = 1, heads = 1, key_heads = 1, queries = 0, new_keys = 0, past = 0, size = 0, value_size = 0;
  Source q{}, k{}, v{}, past_k{}, past_v{};
  Source added_mask{};
  const std::uint8_t* boolean_mask = nullptr;
  std::array<Index, 4> mask_strides{};
  Sink y{};
  bool causal = false;
  std::optional<float> scale{};
  float softcap = 0;

  Index keys() const { return past + new_keys; }
};

/// For softmax, the norms and the activations. Only RMS norm looks at the strides; the others' tensors are dense.
struct RowArguments {
  Index rows = 0, length = 0;
  Source x{}, scale{}, bias{};
  Sink y{};
  Index x_stride = 0, y_stride = 0;
  float epsilon = 1e-5F;
  float alpha = 1;        ///< Of swish.
  bool uses_tanh = true;  ///< Of GELU.
};

void gemm(const GemmArguments& in, const Variant& variant);
void attention(const AttentionArguments& in, const Variant& variant);
void softmax(const RowArguments& in, const Variant& variant);
void layer_norm(const RowArguments& in, const Variant& variant);
void rms_norm(const RowArguments& in, const Variant& variant);
void activation(Op op, const RowArguments& in, const Variant& variant);

/// The most blocks along the second or third axis of a CUDA grid.
inline constexpr Index grid_limit = 65535;

}  // namespace planted
