// One interface over the APIs of oneDNN 2.x and 3.x.
#pragma once

#include <oneapi/dnnl/dnnl_debug.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <string>
#include <vector>

#include "call.hpp"
#include "ulphound/backend/backend.hpp"

/// 313 for oneDNN 3.13.
#define ULPHOUND_DNNL_VERSION (DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR)

namespace ulphound::onednn {

inline constexpr bool is_v3 = DNNL_VERSION_MAJOR >= 3;
/// Whether it has scales for groups of weights, with all the 4-bit dtypes and e8m0.
inline constexpr bool has_groups = ULPHOUND_DNNL_VERSION >= 307;

inline const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

inline std::optional<dnnl::memory::data_type> find_data_type(DType dtype) {
  using T = dnnl::memory::data_type;
  switch (dtype) {
    case f32: return T::f32;
    case f16: return T::f16;
    case bf16: return T::bf16;
    case i32: return T::s32;
    case i8: return T::s8;
    case u8:
    case boolean: return T::u8;
#if ULPHOUND_DNNL_VERSION >= 304
    case f8e4m3: return T::f8_e4m3;
    case f8e5m2: return T::f8_e5m2;
#endif
#if ULPHOUND_DNNL_VERSION >= 307
    case i4: return T::s4;
    case u4: return T::u4;
    case f4e2m1: return T::f4_e2m1;
    case f8e8m0: return T::e8m0;
#endif
    default: return std::nullopt;
  }
}

inline dnnl::memory::data_type data_type(DType dtype) {
  const auto found = find_data_type(dtype);
  if (!found) unsupported("oneDNN has no {} on the CPU", name_of(dtype));
  return *found;
}

/// In 2.x, next_impl reads the operation's descriptor again. So the descriptor is kept until the next one of its kind
/// is made.
template <class Primitive, class... Args>
const auto& lasting(const Args&... args) {
  static std::optional<typename Primitive::desc> latest;
  return latest.emplace(args...);
}

/// Throws dnnl::error if the library has no such primitive. The arguments are those of the 3.x constructor, between
/// the engine and the attributes.
template <class Primitive, class... Args>
Described describe(const Attr& attributes, const Args&... args) {
  const auto call = record<Primitive>(attributes, nullptr, args...);
#if DNNL_VERSION_MAJOR >= 3
  return {typename Primitive::primitive_desc(engine(), args..., attributes), call};
#else
  return {typename Primitive::primitive_desc(lasting<Primitive>(args...), attributes, engine()), call};
#endif
}

/// The same for a backward primitive, which takes the forward one as a hint.
template <class Primitive, class Forward, class... Args>
Described describe_backward(const Attr& attributes, const Recorded<Forward>& hint, const Args&... args) {
  const auto call = record<Primitive>(attributes, hint.call, args...);
#if DNNL_VERSION_MAJOR >= 3
  return {typename Primitive::primitive_desc(engine(), args..., hint, attributes), call};
#else
  return {typename Primitive::primitive_desc(lasting<Primitive>(args...), attributes, engine(), hint), call};
#endif
}

inline constexpr dnnl::prop_kind inference = dnnl::prop_kind::forward_inference;
inline constexpr dnnl::prop_kind training = dnnl::prop_kind::forward_training;

/// A forward primitive as a backward one wants it. It must outlive the walk through the backward implementations,
/// which keeps a bare pointer to it.
template <class Primitive>
using Hint = Recorded<typename Primitive::primitive_desc>;

template <class Primitive>
Hint<Primitive> as_hint(const Described& forward) {
  return {typename Primitive::primitive_desc(forward.get()), forward.call};
}

/// A copy that stays as it is when the original moves on to its next implementation. It has no next one itself.
inline dnnl::primitive_desc snapshot(const dnnl::primitive_desc_base& original) {
  dnnl_primitive_desc_t clone = nullptr;
  dnnl::error::wrap_c_api(dnnl_primitive_desc_clone(&clone, original.get()), "could not clone a primitive descriptor");
  dnnl::primitive_desc copy;
  copy.reset(clone);
  return copy;
}

/// Where a descriptor puts its elements, unless its format is `any`.
struct Placing {
  Ints strides;
  Ints blocks;
  Ints blocked_axes;
  Index offset = 0;
  bool operator==(const Placing&) const = default;
};

struct NormalizationFlag {
  dnnl::normalization_flags flag;
  const char* name;
  char letter;  ///< In verbose logs and benchdnn.
};

/// Those that the adapter sets.
inline const std::vector<NormalizationFlag> normalization_flag_names{
    {dnnl::normalization_flags::use_global_stats, "use_global_stats", 'G'},
    {dnnl::normalization_flags::use_scale, "use_scale", 'C'},
    {dnnl::normalization_flags::use_shift, "use_shift", 'H'},
#if ULPHOUND_DNNL_VERSION >= 309
    {dnnl::normalization_flags::rms_norm, "rms_norm", 'M'},
#endif
};

#if DNNL_VERSION_MAJOR >= 3

using PoolingForward = dnnl::pooling_forward;
using PoolingBackward = dnnl::pooling_backward;
using SoftmaxForwardPrimitive = dnnl::softmax_forward;
using SoftmaxBackwardPrimitive = dnnl::softmax_backward;

inline dnnl::memory::data_type data_type_of(const Desc& desc) { return desc.get_data_type(); }
inline Ints shape_of(const Desc& desc) { return desc.get_dims(); }
inline bool is_any(const Desc& desc) { return desc.get_format_kind() == dnnl::memory::format_kind::any; }

inline Placing placing_of(const Desc& desc) {
  return {desc.get_strides(), desc.get_inner_blks(), desc.get_inner_idxs(), desc.get_submemory_offset()};
}

inline void append_eltwise(dnnl::post_ops& ops, Function f) { ops.append_eltwise(f.kind, f.alpha, f.beta); }

/// For the primitives that in 2.x write their result in the layout and dtype of their source.
template <class Primitive, class... Args>
Described describe_alike(const Attr& attributes, dnnl::prop_kind kind, const Desc& src, const Desc& dst,
                         const Args&... args) {
  return describe<Primitive>(attributes, kind, src, dst, args...);
}

inline Described describe_concat(const Attr& attributes, const Descs& in, const Desc& out, int axis) {
  const auto call = record<dnnl::concat>(attributes, nullptr, out, axis, in);
  return {snapshot(dnnl::concat::primitive_desc(engine(), out, axis, {in.begin(), in.end()}, attributes)), call};
}

#else

using PoolingForward = dnnl::pooling_v2_forward;
using PoolingBackward = dnnl::pooling_v2_backward;
using SoftmaxForwardPrimitive = dnnl::softmax_v2_forward;
using SoftmaxBackwardPrimitive = dnnl::softmax_v2_backward;

inline dnnl::memory::data_type data_type_of(const Desc& desc) { return desc.data_type(); }
inline Ints shape_of(const Desc& desc) { return desc.dims(); }
inline bool is_any(const Desc& desc) { return desc.data.format_kind == dnnl_format_kind_any; }

inline Placing placing_of(const Desc& desc) {
  if (desc.data.format_kind != dnnl_blocked) return {};
  const dnnl_blocking_desc_t& blocking = desc.data.format_desc.blocking;
  const auto first = [](const dnnl_dim_t* list, int count) { return Ints(list, list + count); };
  return {first(blocking.strides, desc.data.ndims), first(blocking.inner_blks, blocking.inner_nblks),
          first(blocking.inner_idxs, blocking.inner_nblks), desc.data.offset0};
}

inline void append_eltwise(dnnl::post_ops& ops, Function f) { ops.append_eltwise(1, f.kind, f.alpha, f.beta); }

template <class Primitive, class... Args>
Described describe_alike(const Attr& attributes, dnnl::prop_kind kind, const Desc& src, const Desc& /*dst*/,
                         const Args&... args) {
  return describe<Primitive>(attributes, kind, src, args...);
}

inline Described describe_concat(const Attr& attributes, const Descs& in, const Desc& out, int axis) {
  const auto call = record<dnnl::concat>(attributes, nullptr, out, axis, in);
  return {snapshot(dnnl::concat::primitive_desc(out, axis, {in.begin(), in.end()}, engine(), attributes)), call};
}

#endif

inline Described describe_eltwise(const Attr& attributes, dnnl::prop_kind kind, Function f, const Desc& src,
                                  const Desc& dst) {
  if constexpr (is_v3) {
    return describe<dnnl::eltwise_forward>(attributes, kind, f.kind, src, dst, f.alpha, f.beta);
  } else {
    return describe<dnnl::eltwise_forward>(attributes, kind, f.kind, src, f.alpha, f.beta);
  }
}

/// It is empty if the library has no such reorder.
inline AnyDescribed describe_reorder(const Attr& attributes, const Desc& from, const Desc& to) {
  const auto call = record<dnnl::reorder>(attributes, nullptr, from, to);
  return {dnnl::reorder::primitive_desc(engine(), from, engine(), to, attributes, true), call};
}

inline void set_post_ops(Attr& attributes, const std::vector<PostOp>& post_ops) {
  dnnl::post_ops ops;
  for (const PostOp& op : post_ops) {
    if (op.is_sum()) {
      ops.append_sum();
#if ULPHOUND_DNNL_VERSION >= 309
    } else if (!op.condition.is_zero()) {
      ops.append_binary(op.function.kind, op.operand, op.condition);
#endif
    } else if (op.is_binary()) {
      ops.append_binary(op.function.kind, op.operand);
    } else {
      append_eltwise(ops, op.function);
    }
  }
  attributes.set_post_ops(ops);
  attributes.post_ops = post_ops;
}

/// The library's own `==` overlooks the strides of axes of size 1, which its kernels do not.
inline bool is_identical(const Desc& a, const Desc& b) { return a && b && a == b && placing_of(a) == placing_of(b); }

/// With the library's own scratchpad, an overrun would land in the heap and be blamed on some later kernel.
inline Attr with_our_scratchpad() {
  Attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

/// Whether the library said that it has no such primitive, and not that it failed.
inline bool is_refusal(const dnnl::error& error) {
  return error.status == dnnl_unimplemented || error.status == dnnl_invalid_arguments;
}

inline Desc desc_of_argument(const AnyDescribed& primitive, int argument) {
  return {primitive.query_md(dnnl::query::exec_arg_md, argument), {primitive.call, argument}};
}

}  // namespace ulphound::onednn
