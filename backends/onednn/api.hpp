// One face for the APIs of oneDNN 2.x and 3.x.
#pragma once

#include <oneapi/dnnl/dnnl_debug.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <string>
#include <vector>

#include "ulphound/backend/backend.hpp"

namespace ulphound::onednn {

using Desc = dnnl::memory::desc;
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
    case u8: return T::u8;
#if DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 304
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
dnnl::primitive_desc describe(const dnnl::primitive_attr& attributes, const Args&... args) {
#if DNNL_VERSION_MAJOR >= 3
  return typename Primitive::primitive_desc(engine(), args..., attributes);
#else
  return typename Primitive::primitive_desc(lasting<Primitive>(args...), attributes, engine());
#endif
}

/// The same for a backward primitive, which takes the forward one as a hint.
template <class Primitive, class Hint, class... Args>
dnnl::primitive_desc describe_backward(const dnnl::primitive_attr& attributes, const Hint& hint, const Args&... args) {
#if DNNL_VERSION_MAJOR >= 3
  return typename Primitive::primitive_desc(engine(), args..., hint, attributes);
#else
  return typename Primitive::primitive_desc(lasting<Primitive>(args...), attributes, engine(), hint);
#endif
}

inline constexpr dnnl::prop_kind inference = dnnl::prop_kind::forward_inference;

#if DNNL_VERSION_MAJOR >= 3

using Pooling = dnnl::pooling_forward;

inline dnnl::memory::data_type data_type_of(const Desc& desc) { return desc.get_data_type(); }

inline void append_eltwise(dnnl::post_ops& ops, algorithm kind) { ops.append_eltwise(kind, 0, 0); }

inline dnnl::primitive_desc describe_eltwise(const dnnl::primitive_attr& attributes, algorithm kind, const Desc& src,
                                             const Desc& dst) {
  return describe<dnnl::eltwise_forward>(attributes, inference, kind, src, dst, 0.0F, 0.0F);
}

inline dnnl::primitive_desc describe_softmax(const dnnl::primitive_attr& attributes, const Desc& src, const Desc& dst,
                                             int axis) {
  return describe<dnnl::softmax_forward>(attributes, inference, algorithm::softmax_accurate, src, dst, axis);
}

#else

using Pooling = dnnl::pooling_v2_forward;

inline dnnl::memory::data_type data_type_of(const Desc& desc) { return desc.data_type(); }

inline void append_eltwise(dnnl::post_ops& ops, algorithm kind) { ops.append_eltwise(1, kind, 0, 0); }

// In 2.x these two write their result in the layout and dtype of their source.
inline dnnl::primitive_desc describe_eltwise(const dnnl::primitive_attr& attributes, algorithm kind, const Desc& src,
                                             const Desc& /*dst*/) {
  return describe<dnnl::eltwise_forward>(attributes, inference, kind, src, 0.0F, 0.0F);
}

inline dnnl::primitive_desc describe_softmax(const dnnl::primitive_attr& attributes, const Desc& src,
                                             const Desc& /*dst*/, int axis) {
  return describe<dnnl::softmax_forward>(attributes, inference, src, axis);
}

#endif

/// A copy that stays as it is when the original moves on to its next implementation.
inline dnnl::primitive_desc_base snapshot(const dnnl::primitive_desc_base& original) {
  dnnl_primitive_desc_t clone = nullptr;
  dnnl::error::wrap_c_api(dnnl_primitive_desc_clone(&clone, original.get()), "could not clone a primitive descriptor");
  dnnl::primitive_desc_base copy;
  copy.reset(clone);
  return copy;
}

inline Desc desc_of_argument(const dnnl::primitive_desc_base& primitive, int argument) {
  return primitive.query_md(dnnl::query::exec_arg_md, argument);
}

}  // namespace ulphound::onednn
