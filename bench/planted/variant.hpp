// The switches of the kernels: a choice among right algorithms, and at most one bug. catalogue.cpp describes each.
#pragma once

#include <cstdint>

namespace planted {

enum class Bug : std::uint8_t {
  none,

  gemm_k_tail,
  gemm_odd_stage,
  gemm_tile_bias,
  gemm_swizzle,
  gemm_column_16,
  gemm_offset_32,
  gemm_aligned_stride,
  gemm_aligned_alpha,
  gemm_aligned_tf32,
  gemm_split_remainder,
  gemm_split_bias,
  gemm_split_narrow,
  gemm_split_stale,
  gemm_batch_grid,
  gemv_column_tail,
  gemv_narrow_sum,
  gemv_staging,

  attention_wide_rescale,
  attention_masked_tile,
  attention_finite_floor,
  attention_finite_mask,
  attention_mask_head,
  attention_mask_row,
  attention_mask_skip,
  attention_causal_skip,
  attention_causal_diagonal,
  attention_key_tail,
  attention_seam,
  attention_position_16,
  attention_padded_scale,
  attention_head_cap,
  attention_narrow_scores,
  attention_narrow_sum,
  attention_lazy_rescale,
  attention_softcap_overflow,
  attention_split_masked,
  attention_split_cap,
  attention_split_narrow,
  attention_split_softcap,
  attention_split_group,

  softmax_least_positive,
  softmax_masked_tile,
  softmax_first_tile_max,
  softmax_vector_tail,
  softmax_length_16,
  softmax_narrow_sum,
  softmax_row_grid,
  softmax_exp_wraps,

  layer_one_pass,
  layer_equal_merge,
  layer_scale_cache,
  layer_stale_sum,
  rms_odd_tree,
  rms_narrow_squares,
  rms_vector_stride,
  rms_offset_32,
  rms_wide_epsilon,

  gelu_tanh_overflow,
  gelu_grid_cap,
  swish_overflow,
  swish_thread_remainder,
  softplus_overflow,
};

enum class Order : std::uint8_t { serial, blocked, lanes, pairwise };

struct Variant {
  Bug bug = Bug::none;
  Order order = Order::lanes;
  bool splits = true;  ///< Splits K, or the keys, where a few rows have long sums.
  bool online = true;  ///< Online softmax and Welford's variance, in place of two passes.

  bool has(Bug which) const { return bug == which; }
};

}  // namespace planted
