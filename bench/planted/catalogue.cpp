// Each kernel: its switches and, for a bug, what goes wrong and a witness. `--witness NAME` confirms one.
#include "catalogue.hpp"

namespace planted {
namespace {

void add_correct(std::vector<Entry>& all) {
  const auto add = [&](std::string_view name, Op op, Variant variant, std::string_view description) {
    all.push_back({name, op, variant, description});
  };
  add("gemm-serial", Op::gemm, {.order = Order::serial, .splits = false}, "Serial sums within each tile of K");
  add("gemm-blocked", Op::gemm, {.order = Order::blocked, .splits = false}, "Sums in blocks of 32");
  add("gemm-lanes", Op::gemm, {.splits = false}, "Sums in 16 lanes");
  add("gemm-pairwise", Op::gemm, {.order = Order::pairwise, .splits = false}, "Pairwise sums");
  add("gemm-split", Op::gemm, {}, "Split K, in 16 lanes");
  add("matmul-split", Op::matmul, {}, "A batch of products, with split K");
  add("attention-two-pass", Op::attention, {.order = Order::serial, .splits = false, .online = false},
      "All scores, and then their softmax");
  add("attention-online", Op::attention, {.splits = false}, "Online softmax over tiles of keys");
  add("attention-split", Op::attention, {}, "Online softmax, with split keys for decoding");
  add("softmax-serial", Op::softmax, {.order = Order::serial, .online = false}, "Two passes, with a serial sum");
  add("softmax-pairwise", Op::softmax, {.order = Order::pairwise, .online = false}, "Two passes, with a pairwise sum");
  add("softmax-online", Op::softmax, {}, "A running maximum and sum");
  add("layer-serial", Op::layer_norm, {.order = Order::serial, .online = false}, "Two passes, with serial sums");
  add("layer-lanes", Op::layer_norm, {.online = false}, "Two passes, in 16 lanes");
  add("layer-welford", Op::layer_norm, {}, "Welford's method in chunks, which are merged");
  add("rms-serial", Op::rms_norm, {.order = Order::serial}, "Serial sums under a tree");
  add("rms-lanes", Op::rms_norm, {}, "16 lanes under a tree");
  add("gelu", Op::gelu, {}, "By erf or by tanh");
  add("swish", Op::swish, {}, "x over 1 + e^-x");
  add("softplus", Op::softplus, {}, "log1p of e^x, or x past a threshold");
}

}  // namespace

std::vector<Entry> catalogue() {
  std::vector<Entry> all;
  add_correct(all);
  const auto add = [&](std::string_view name, Op op, Variant variant, std::string_view description, Problem witness) {
    all.push_back({name, op, variant, description, witness});
  };

  add("gemm-k-tail", Op::gemm, {Bug::gemm_k_tail},
      "A partial tile of K after the first loses what does not fill a vector", {.m = 2, .k = 257});
  add("gemm-odd-stage", Op::gemm, {Bug::gemm_odd_stage},
      "With an odd number of K tiles, the pipeline drains from the wrong buffer", {.m = 2, .k = 513});
  add("gemm-tile-bias", Op::gemm, {Bug::gemm_tile_bias}, "The bias is indexed by the column within the tile",
      {.m = 2, .n = 129});
  add("gemm-swizzle", Op::gemm, {Bug::gemm_swizzle}, "A short last group of block rows is swizzled as a full one",
      {.m = 513, .n = 129});
  add("gemm-column-16", Op::gemm, {Bug::gemm_column_16}, "The column of the weights is held in 16 bits", {.n = 65537});
  add("gemm-offset-32", Op::gemm, {Bug::gemm_offset_32}, "The byte offset into a is held in 32 bits",
      {.m = 2, .leading = 1 << 30});
  add("gemm-aligned-stride", Op::gemm, {Bug::gemm_aligned_stride},
      "The path for aligned shapes ignores a's leading dimension", {.m = 64, .n = 64, .k = 64, .leading = 65});
  add("gemm-aligned-alpha", Op::gemm, {Bug::gemm_aligned_alpha}, "The path for aligned shapes ignores alpha",
      {.m = 64, .n = 64, .k = 64, .alpha = 2});
  add("gemm-aligned-tf32", Op::gemm, {Bug::gemm_aligned_tf32}, "The path for aligned shapes cuts f32 operands to TF32",
      {.m = 64, .n = 64, .k = 64});
  add("gemm-split-remainder", Op::gemm, {Bug::gemm_split_remainder}, "Split K drops the remainder of K over the splits",
      {.m = 2, .k = 2049});
  add("gemm-split-bias", Op::gemm, {Bug::gemm_split_bias}, "Every split of K adds the bias", {.m = 2, .k = 2048});
  add("gemm-split-narrow", Op::gemm, {Bug::gemm_split_narrow}, "The splits of K are added up in the result's dtype",
      {.format = Format::bf16, .m = 2, .n = 64, .k = 2048});
  add("gemm-split-stale", Op::matmul, {Bug::gemm_split_stale},
      "The workspace of split K is not cleared between the matrices of a batch", {.batch = 2, .m = 2, .k = 2048});
  add("gemm-batch-grid", Op::matmul, {Bug::gemm_batch_grid},
      "The batch lies along an axis of the grid that ends at 65,535", {.batch = 65536});
  add("gemv-column-tail", Op::gemm, {Bug::gemv_column_tail},
      "A wide GEMV takes four columns at a time, and leaves out the rest", {.n = 1025});
  add("gemv-narrow-sum", Op::gemm, {Bug::gemv_narrow_sum}, "A long GEMV in f16 accumulates in f16",
      {.format = Format::f16, .n = 4, .k = 1024});
  add("gemv-staging", Op::gemm, {Bug::gemv_staging}, "The GEMV's vector wraps round its staging buffer", {.k = 8193});

  add("attention-wide-rescale", Op::attention, {Bug::attention_wide_rescale},
      "A new maximum rescales only the first 128 elements of the result", {.m = 16, .n = 80, .k = 129});
  add("attention-masked-tile", Op::attention, {Bug::attention_masked_tile},
      "A leading tile that is all masked gives -inf less -inf", {.n = 65, .mask = Mask::left_padding, .hidden = 64});
  add("attention-finite-floor", Op::attention, {Bug::attention_finite_floor}, "The running maximum starts at -50,000",
      {.mask = Mask::lowest});
  add("attention-finite-mask", Op::attention, {Bug::attention_finite_mask},
      "A boolean mask adds -10,000 in place of -inf", {.mask = Mask::left_padding, .hidden = 1});
  add("attention-mask-head", Op::attention, {Bug::attention_mask_head}, "The mask is indexed by the head of the keys",
      {.n = 2, .heads = 2, .mask = Mask::per_head});
  add("attention-mask-row", Op::attention, {Bug::attention_mask_row},
      "The mask is indexed by the query within its tile", {.m = 65, .n = 2, .mask = Mask::per_head});
  add("attention-mask-skip", Op::attention, {Bug::attention_mask_skip},
      "A later tile is skipped if the mask hides it from the block's first query",
      {.m = 2, .n = 65, .mask = Mask::window, .hidden = 64});
  add("attention-causal-skip", Op::attention, {Bug::attention_causal_skip},
      "A causal prefill skips tiles as if there were no past", {.m = 2, .n = 2, .past = 63, .causal = true});
  add("attention-causal-diagonal", Op::attention, {Bug::attention_causal_diagonal},
      "Only a block's last tile gets the causal mask, though a past shifts the diagonal",
      {.m = 3, .n = 3, .past = 62, .causal = true});
  add("attention-key-tail", Op::attention, {Bug::attention_key_tail},
      "With no mask, the padding of a later tile of keys scores 0", {.n = 65});
  add("attention-seam", Op::attention, {Bug::attention_seam},
      "In a prefill, a later tile that starts in the past has zeros for its new keys", {.m = 2, .n = 2, .past = 65});
  add("attention-position-16", Op::attention, {Bug::attention_position_16},
      "The causal mask holds a position in 16 signed bits", {.past = 32768, .causal = true});
  add("attention-padded-scale", Op::attention, {Bug::attention_padded_scale},
      "The default scale comes from the head size as padded to a multiple of 32", {.n = 2, .k = 33});
  add("attention-head-cap", Op::attention, {Bug::attention_head_cap},
      "Scores take only the first 256 elements of a head", {.n = 2, .k = 257});
  add("attention-narrow-scores", Op::attention, {Bug::attention_narrow_scores},
      "For large heads, q k is stored in the dtype before it is scaled",
      {.format = Format::f16, .n = 2, .k = 128, .deviation = 10000});
  add("attention-narrow-sum", Op::attention, {.bug = Bug::attention_narrow_sum, .splits = false},
      "Over many keys, the running sum is kept in the dtype", {.format = Format::bf16, .m = 4, .n = 4096, .k = 4});
  add("attention-lazy-rescale", Op::attention, {Bug::attention_lazy_rescale},
      "Rescaling is put off for longer than weights in f16 can bear",
      {.format = Format::f16, .m = 64, .n = 128, .k = 8, .deviation = 16});
  add("attention-softcap-overflow", Op::attention, {Bug::attention_softcap_overflow},
      "The softcap's tanh is a quotient of exponentials, which overflow", {.n = 8, .deviation = 10000, .softcap = 30});
  add("attention-split-masked", Op::attention, {Bug::attention_split_masked},
      "A split whose keys are all masked hands on 0 / 0", {.n = 1024, .mask = Mask::left_padding, .hidden = 512});
  add("attention-split-cap", Op::attention, {Bug::attention_split_cap}, "Splits past the 32nd are dropped",
      {.n = 16385});
  add("attention-split-narrow", Op::attention, {Bug::attention_split_narrow},
      "Each split's maximum is handed on in the dtype",
      {.format = Format::bf16, .m = 4, .n = 1024, .k = 8, .heads = 8, .deviation = 16});
  add("attention-split-softcap", Op::attention, {Bug::attention_split_softcap},
      "The path for split keys ignores the softcap", {.n = 1024, .softcap = 30});
  add("attention-split-group", Op::attention, {Bug::attention_split_group},
      "The path for split keys takes a group to have at most 8 heads", {.n = 1024, .heads = 18, .key_heads = 2});

  add("softmax-least-positive", Op::softmax, {Bug::softmax_least_positive},
      "The maximum starts at the least positive float", {.mean = -110});
  add("softmax-masked-tile", Op::softmax, {Bug::softmax_masked_tile}, "A leading tile of -inf gives -inf less -inf",
      {.n = 1025, .hidden = 1024});
  add("softmax-first-tile-max", Op::softmax, {Bug::softmax_first_tile_max}, "The maximum is that of the first tile",
      {.m = 8, .n = 2048, .deviation = 300});
  add("softmax-vector-tail", Op::softmax, {Bug::softmax_vector_tail},
      "The sum of a long row leaves out what does not fill a vector", {.n = 4097});
  add("softmax-length-16", Op::softmax, {Bug::softmax_length_16}, "The sum counts a row's elements in 16 bits",
      {.n = 65536});
  add("softmax-narrow-sum", Op::softmax, {Bug::softmax_narrow_sum},
      "The running sum of a long row is kept in the dtype", {.format = Format::bf16, .m = 4, .n = 8193});
  add("softmax-row-grid", Op::softmax, {Bug::softmax_row_grid},
      "The rows lie along an axis of the grid that ends at 65,535", {.m = 65536});
  add("softmax-exp-wraps", Op::softmax, {Bug::softmax_exp_wraps},
      "The exponential has no lower clamp, so its exponent wraps", {.n = 4, .deviation = 200});

  add("layer-one-pass", Op::layer_norm, {.bug = Bug::layer_one_pass, .online = false},
      "A long row's variance is the mean square less the squared mean", {.n = 1024, .mean = 1000});
  add("layer-equal-merge", Op::layer_norm, {Bug::layer_equal_merge},
      "Welford's merge counts a short last chunk as a full one", {.n = 257});
  add("layer-scale-cache", Op::layer_norm, {Bug::layer_scale_cache},
      "The scale wraps round its buffer in shared memory", {.n = 8193});
  add("layer-stale-sum", Op::layer_norm, {.bug = Bug::layer_stale_sum, .online = false},
      "A persistent block does not clear its sum for its next row", {.m = 2049, .n = 2});

  add("rms-odd-tree", Op::rms_norm, {Bug::rms_odd_tree}, "The tree over the warps drops the odd one out", {.n = 513});
  add("rms-narrow-squares", Op::rms_norm, {Bug::rms_narrow_squares}, "The vector path squares f16 in f16",
      {.format = Format::f16, .n = 512, .deviation = 100});
  add("rms-vector-stride", Op::rms_norm, {Bug::rms_vector_stride}, "The vector path ignores the leading dimension",
      {.m = 2, .n = 128, .leading = 129});
  add("rms-offset-32", Op::rms_norm, {Bug::rms_offset_32}, "The byte offset of a row is held in 32 bits",
      {.m = 2, .n = 2, .leading = 1 << 30});
  add("rms-wide-epsilon", Op::rms_norm, {Bug::rms_wide_epsilon},
      "The path for long rows has the default epsilon built in", {.n = 4097, .deviation = 0.02F, .epsilon = 1e-6F});

  add("gelu-tanh-overflow", Op::gelu, {Bug::gelu_tanh_overflow}, "tanh is a quotient of exponentials, which overflow",
      {.mean = 14});
  add("gelu-grid-cap", Op::gelu, {Bug::gelu_grid_cap},
      "The grid is capped at 4,096 blocks of 256, with no loop over the rest", {.n = (1 << 20) + 1});
  add("swish-overflow", Op::swish, {Bug::swish_overflow}, "The sigmoid is e^x over 1 + e^x", {.mean = 92});
  add("swish-thread-remainder", Op::swish, {Bug::swish_thread_remainder},
      "The remainder of the elements over the threads is left out", {.n = 32769});
  add("softplus-overflow", Op::softplus, {Bug::softplus_overflow}, "There is no threshold past which the result is x",
      {.mean = 92});
  return all;
}

}  // namespace planted
