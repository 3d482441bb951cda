// The operations that the front end builds attention from. Which it uses depends on the version of cuDNN.
#include <cudnn_version.h>

#include <cmath>

#include "functions.hpp"
#include "tensors.hpp"

namespace ulphound::emulator {
namespace {

Array with_last_axes_swapped(Array& x) {
  Array y{{x.shape[0], x.shape[1], x.shape[3], x.shape[2]}};
  for_each_place(x.shape, [&](const Ints& at) { y[{at[0], at[1], at[3], at[2]}] = x[at]; });
  return y;
}

/// The first `tokens` of each sequence, as [sequences, heads, tokens, size]. Those past its length are 0.
Array from_pages(Array& pages, Array& table, Array& lengths, Index tokens) {
  const Index page = pages.shape[2];
  Array y{{table.shape[0], pages.shape[1], tokens, pages.shape[3]}};
  for_each_place(y.shape, [&](const Ints& at) {
    if (at[2] < std::lround(lengths[at]))
      y[at] = pages[{std::lround(table[{at[0], 0, at[2] / page, 0}]), at[1], at[2] % page, at[3]}];
  });
  return y;
}

/// Keys come out transposed, which the strides of the result tell.
void load_pages(const Record& op, Tensors& all) {
  const Record& result = op[CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_YDESC];
  const bool transposes = result.list(CUDNN_ATTR_TENSOR_STRIDES)[2] == 1;
  Array loaded = from_pages(all.input(op[CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_CONTAINER_DESC]),
                            all.input(op[CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_PAGE_TABLE_DESC]),
                            all.input(op[CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_SEQUENCE_DESC]),
                            result.list(CUDNN_ATTR_TENSOR_DIMENSIONS)[transposes ? 3 : 2]);
  all.output(result) = transposes ? with_last_axes_swapped(loaded) : loaded;
}

/// Along the last axis.
[[maybe_unused]] Array softmax(Array x) {
  Array top{{x.shape[0], x.shape[1], x.shape[2], 1}};
  Array total = top;
  for_each_place(top.shape, [&](const Ints& at) { top[at] = -infinity; });
  for_each_place(x.shape, [&](const Ints& at) { top[at] = std::max(top[at], x[at]); });
  for_each_place(x.shape, [&](const Ints& at) { total[at] += x[at] = std::exp(x[at] - top[at]); });
  for_each_place(x.shape, [&](const Ints& at) { x[at] /= total[at]; });
  return x;
}

#if CUDNN_VERSION >= 92100
/// One edge of a band around the diagonal, which the lengths move to the bottom right.
void mask_band(const Record& op, Tensors& all) {
  Array& x = all.input(op[CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_XDESC]);
  Array& y = all.output(op[CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_YDESC]);
  const auto mode = op.one<cudnnPointwiseMode_t>(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_COMPARISON_MODE);
  for_each_place(x.shape, [&](const Ints& at) {
    const auto port = [&](Record::Name name) { return op.has(name) ? all.input(op[name])[at] : 0; };
    const double behind = static_cast<double>(at[2] - at[3]) +
                          port(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_SEQ_LEN_KVDESC) -
                          port(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_SEQ_LEN_QDESC);
    const double room = op.has(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_LEFT_BOUND_DESC)
                            ? port(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_LEFT_BOUND_DESC) - behind
                            : port(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_SHIFT_RIGHT_BOUND_DESC) + behind;
    y[at] = compare(mode, room, 0) ? x[at] : port(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_BDESC);
  });
}
#endif

#if CUDNN_VERSION >= 91301
/// The whole of attention as one operation.
void attend(const Record& op, Tensors& all) {
  Array& q = all.input(op[CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC]);
  Array k = all.input(op[CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC]);
  Array v = all.input(op[CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC]);
  Array* lengths = nullptr;
#if CUDNN_VERSION >= 91500
  if (op.has(CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_KVDESC))
    lengths = &all.input(op[CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_KVDESC]);
  if (op.has(CUDNN_ATTR_OPERATION_SDPA_FWD_PAGE_TABLE_KDESC)) {
    Array& table = all.input(op[CUDNN_ATTR_OPERATION_SDPA_FWD_PAGE_TABLE_KDESC]);
    const Index tokens = table.shape[2] * k.shape[2];
    k = from_pages(k, table, *lengths, tokens);
    v = from_pages(v, all.input(op[CUDNN_ATTR_OPERATION_SDPA_FWD_PAGE_TABLE_VDESC]), *lengths, tokens);
  }
#endif
  k = with_last_axes_swapped(k);
  Array scores{{q.shape[0], q.shape[1], q.shape[2], k.shape[3]}};
  multiply(q, k, scores);
  for (double& score : scores.values) score *= all.input(op[CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC]).values[0];
#if CUDNN_VERSION >= 92100
  if (op.has(CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH)) {
    all[op.one<Index>(CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH_INPUT_UID)] = scores;
    perform_all(op[CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH], all);
    scores = all[op.one<Index>(CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH_OUTPUT_UID)];
  }
#endif
  for_each_place(scores.shape, [&](const Ints& at) {
    if (lengths != nullptr && at[3] >= std::lround((*lengths)[at])) scores[at] = -infinity;
  });
  Array weights = softmax(scores);
  multiply(weights, v, all.output(op[CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC]));
}
#endif

}  // namespace

bool perform_for_attention(const Record& op, Tensors& all) {
  switch (op.kind) {
    case CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR: load_pages(op, all); return true;
#if CUDNN_VERSION >= 91301
    case CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR: attend(op, all); return true;
#endif
#if CUDNN_VERSION >= 92100
    case CUDNN_BACKEND_OPERATION_DIAGONAL_BAND_MASK_DESCRIPTOR: mask_band(op, all); return true;
    case CUDNN_BACKEND_OPERATION_SOFTMAX_DESCRIPTOR:
      all.output(op[CUDNN_ATTR_OPERATION_SOFTMAX_YDESC]) = softmax(all.input(op[CUDNN_ATTR_OPERATION_SOFTMAX_XDESC]));
      return true;
#endif
    default: return false;
  }
}

}  // namespace ulphound::emulator
