// One face for the APIs of oneDNN 2.x and 3.x.
#pragma once

#include <oneapi/dnnl/dnnl_debug.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <string>
#include <vector>

#include "ulphound/backend/backend.hpp"

/// 313 for oneDNN 3.13.
#define ULPHOUND_DNNL_VERSION (DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR)

namespace ulphound::onednn {

using Desc = dnnl::memory::desc;
using Descs = std::vector<Desc>;
using Attr = dnnl::primitive_attr;
using dnnl::algorithm;

inline constexpr bool is_v3 = DNNL_VERSION_MAJOR >= 3;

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
    default: return std::nullopt;
  }
}

inline dnnl::memory::data_type data_type(DType dtype) {
  const auto found = find_data_type(dtype);
  if (!found) unsupported("oneDNN has no {} on the CPU", name_of(dtype));
  return *found;
}

/// In 2.x, next_impl reads the operation's descriptor again, so it lasts until the next one of its kind is made.
template <class Primitive, class... Args>
const auto& lasting(const Args&... args) {
  static std::optional<typename Primitive::desc> latest;
  return latest.emplace(args...);
}

/// Throws dnnl::error if the library has no such primitive. The arguments are those of the 3.x constructor, between
/// the engine and the attributes.
template <class Primitive, class... Args>
dnnl::primitive_desc describe(const Attr& attributes, const Args&... args) {
#if DNNL_VERSION_MAJOR >= 3
  return typename Primitive::primitive_desc(engine(), args..., attributes);
#else
  return typename Primitive::primitive_desc(lasting<Primitive>(args...), attributes, engine());
#endif
}

/// The same for a backward primitive, which takes the forward one as a hint.
template <class Primitive, class Hint, class... Args>
dnnl::primitive_desc describe_backward(const Attr& attributes, const Hint& hint, const Args&... args) {
#if DNNL_VERSION_MAJOR >= 3
  return typename Primitive::primitive_desc(engine(), args..., hint, attributes);
#else
  return typename Primitive::primitive_desc(lasting<Primitive>(args...), attributes, engine(), hint);
#endif
}

inline constexpr dnnl::prop_kind inference = dnnl::prop_kind::forward_inference;
inline constexpr dnnl::prop_kind training = dnnl::prop_kind::forward_training;

/// A forward primitive as a backward one wants it. It must outlive the walk through the backward implementations,
/// which keeps a bare pointer to it.
template <class Primitive>
Primitive::primitive_desc as_hint(const dnnl::primitive_desc& forward) {
  return {forward.get()};
}

/// A copy that stays as it is when the original moves on to its next implementation. It has no next one itself.
inline dnnl::primitive_desc snapshot(const dnnl::primitive_desc_base& original) {
  dnnl_primitive_desc_t clone = nullptr;
  dnnl::error::wrap_c_api(dnnl_primitive_desc_clone(&clone, original.get()), "could not clone a primitive descriptor");
  dnnl::primitive_desc copy;
  copy.reset(clone);
  return copy;
}

/// An eltwise algorithm with its parameters.
struct Function {
  algorithm kind = algorithm::undef;
  float alpha = 0;
  float beta = 0;
};

#if DNNL_VERSION_MAJOR >= 3

using PoolingForward = dnnl::pooling_forward;
using PoolingBackward = dnnl::pooling_backward;
using SoftmaxForwardPrimitive = dnnl::softmax_forward;
using SoftmaxBackwardPrimitive = dnnl::softmax_backward;

inline dnnl::memory::data_type data_type_of(const Desc& desc) { return desc.get_data_type(); }

inline void append_eltwise(dnnl::post_ops& ops, Function f) { ops.append_eltwise(f.kind, f.alpha, f.beta); }

/// For the primitives that in 2.x write their result in the layout and dtype of their source.
template <class Primitive, class... Args>
dnnl::primitive_desc describe_alike(const Attr& attributes, dnnl::prop_kind kind, const Desc& src, const Desc& dst,
                                    const Args&... args) {
  return describe<Primitive>(attributes, kind, src, dst, args...);
}

inline dnnl::primitive_desc describe_concat(const Attr& attributes, const Descs& in, const Desc& out, int axis) {
  return snapshot(dnnl::concat::primitive_desc(engine(), out, axis, in, attributes));
}

/// Each of these returns the argument under which the primitive then takes the numbers.
inline int set_scales(Attr& attributes, int argument, int mask) {
  attributes.set_scales_mask(argument, mask);
  return DNNL_ARG_ATTR_SCALES | argument;
}

inline int set_zero_points(Attr& attributes, int argument, int mask) {
  attributes.set_zero_points_mask(argument, mask);
  return DNNL_ARG_ATTR_ZERO_POINTS | argument;
}

#else

using PoolingForward = dnnl::pooling_v2_forward;
using PoolingBackward = dnnl::pooling_v2_backward;
using SoftmaxForwardPrimitive = dnnl::softmax_v2_forward;
using SoftmaxBackwardPrimitive = dnnl::softmax_v2_backward;

inline dnnl::memory::data_type data_type_of(const Desc& desc) { return desc.data_type(); }

inline void append_eltwise(dnnl::post_ops& ops, Function f) { ops.append_eltwise(1, f.kind, f.alpha, f.beta); }

template <class Primitive, class... Args>
dnnl::primitive_desc describe_alike(const Attr& attributes, dnnl::prop_kind kind, const Desc& src, const Desc& /*dst*/,
                                    const Args&... args) {
  return describe<Primitive>(attributes, kind, src, args...);
}

inline dnnl::primitive_desc describe_concat(const Attr& attributes, const Descs& in, const Desc& out, int axis) {
  return snapshot(dnnl::concat::primitive_desc(out, axis, in, engine(), attributes));
}

inline int set_scales(Attr& /*attributes*/, int /*argument*/, int /*mask*/) {
  unsupported("oneDNN 2 has no scales for each argument");
}

inline int set_zero_points(Attr& /*attributes*/, int /*argument*/, int /*mask*/) {
  unsupported("the adapter sets zero points only in oneDNN 3");
}

#endif

inline dnnl::primitive_desc describe_eltwise(const Attr& attributes, dnnl::prop_kind kind, Function f, const Desc& src,
                                             const Desc& dst) {
  if constexpr (is_v3) {
    return describe<dnnl::eltwise_forward>(attributes, kind, f.kind, src, dst, f.alpha, f.beta);
  } else {
    return describe<dnnl::eltwise_forward>(attributes, kind, f.kind, src, f.alpha, f.beta);
  }
}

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

inline Desc desc_of_argument(const dnnl::primitive_desc_base& primitive, int argument) {
  return primitive.query_md(dnnl::query::exec_arg_md, argument);
}

}  // namespace ulphound::onednn
