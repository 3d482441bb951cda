// How each kernel is called and what it requires, as its author would write it.
#include "bindings.hpp"

#include <string>
#include <ulphound/ops/activation.hpp>
#include <ulphound/ops/attention.hpp>
#include <ulphound/ops/matmul.hpp>
#include <ulphound/ops/norm.hpp>
#include <ulphound/ops/softmax.hpp>

namespace planted {
namespace {

using ulphound::bf16, ulphound::f16, ulphound::f32;
using ulphound::InputView, ulphound::Kernels, ulphound::OutputView;

const ulphound::DTypeSet floats{f32, f16, bf16};

Format storage_of(ulphound::DType dtype) {
  if (dtype == f32) return Format::f32;
  return dtype == f16 ? Format::f16 : Format::bf16;
}

Source source(InputView x) { return x ? Source{x.data(), storage_of(x.dtype())} : Source{}; }
Sink sink(OutputView y) { return {y.data(), storage_of(y.dtype())}; }

/// The stride along an axis that counts from the back, or 0 where the tensor broadcasts.
Index step(auto x, Index axis) { return x && x.rank() >= -axis && x.extent(axis) != 1 ? x.stride(axis) : 0; }

Strides strides_of(auto x, bool transposed = false) {
  return {step(x, -3), step(x, transposed ? -1 : -2), step(x, transposed ? -2 : -1)};
}

GemmArguments product_of(InputView a, InputView b, OutputView y, bool trans_a = false, bool trans_b = false) {
  return {.batch = y.rank() == 3 ? y.extent(0) : 1,
          .m = y.extent(-2),
          .n = y.extent(-1),
          .k = a.extent(trans_a ? -2 : -1),
          .a = source(a),
          .b = source(b),
          .y = sink(y),
          .a_strides = strides_of(a, trans_a),
          .b_strides = strides_of(b, trans_b),
          .y_strides = strides_of(y)};
}

void add_gemm(Kernels& kernels, Variant variant) {
  const auto compute = [variant](const ulphound::Gemm& op, InputView a, InputView b, InputView c, OutputView y) {
    GemmArguments in = product_of(a, b, y, op.trans_a, op.trans_b);
    if (op.beta != 0) in.c = source(c);
    in.c_strides = strides_of(c);
    in.alpha = static_cast<float>(op.alpha);
    in.beta = static_cast<float>(op.beta);
    gemm(in, variant);
  };
  kernels.on<ulphound::Gemm>(floats, compute).contiguous_rows();
}

void add_matmul(Kernels& kernels, Variant variant) {
  const auto compute = [variant](const ulphound::Matmul&, InputView a, InputView b, OutputView y) {
    gemm(product_of(a, b, y), variant);
  };
  kernels.on<ulphound::Matmul>(floats, compute).contiguous_rows().only_if([](const auto&, InputView a, InputView b) {
    return a.rank() >= 2 && a.rank() <= 3 && b.rank() >= 2 && b.rank() <= 3;
  });
}

void add_attention(Kernels& kernels, Variant variant) {
  const auto compute = [variant](const ulphound::Attention& op, InputView q, InputView k, InputView v, InputView mask,
                                 InputView past_k, InputView past_v, OutputView y) {
    AttentionArguments in{.batch = q.extent(0),
                          .heads = q.extent(1),
                          .key_heads = k.extent(1),
                          .queries = q.extent(2),
                          .new_keys = k.extent(2),
                          .past = past_k ? past_k.extent(2) : 0,
                          .size = q.extent(3),
                          .value_size = v.extent(3),
                          .q = source(q),
                          .k = source(k),
                          .v = source(v),
                          .past_k = source(past_k),
                          .past_v = source(past_v),
                          .mask_strides = {step(mask, -4), step(mask, -3), step(mask, -2), step(mask, -1)},
                          .y = sink(y),
                          .causal = op.is_causal,
                          .softcap = static_cast<float>(op.softcap)};
    if (op.scale) in.scale = static_cast<float>(*op.scale);
    if (mask && mask.dtype() == ulphound::boolean) {
      in.boolean_mask = mask.data();
    } else {
      in.added_mask = source(mask);
    }
    attention(in, variant);
  };
  // The mask may be boolean, so the form with one dtype for all tensors will not do.
  for (const ulphound::DType t : {f32, f16, bf16}) {
    kernels.on<ulphound::Attention>({{t}, {t}, {t}, {t, ulphound::boolean}, {t}, {t}}, {t}, compute)
        .dense()
        .only_if([](const auto&, InputView q) { return q.rank() == 4; })
        .named("attention_" + std::string(ulphound::name_of(t)));
  }
}

RowArguments rows_of(InputView x, OutputView y) {
  const Index length = x.extent(-1);
  return {.rows = length == 0 ? 0 : x.count() / length,
          .length = length,
          .x = source(x),
          .y = sink(y),
          .x_stride = step(x, -2),
          .y_stride = step(y, -2)};
}

/// At most [batch, tokens, features].
bool is_rows(InputView x) { return x.rank() >= 1 && x.rank() <= 3; }
bool is_last(Index axis, InputView x) { return axis == -1 || axis == x.rank() - 1; }
bool is_per_feature(InputView weights, InputView x) { return weights.shape() == ulphound::Shape{x.extent(-1)}; }

void add_softmax(Kernels& kernels, Variant variant) {
  const auto compute = [variant](const auto&, InputView x, OutputView y) { softmax(rows_of(x, y), variant); };
  kernels.on<ulphound::Softmax>(floats, compute).dense().only_if([](const auto& op, InputView x) {
    return is_rows(x) && is_last(op.axis, x);
  });
}

void add_layer_norm(Kernels& kernels, Variant variant) {
  const auto compute = [variant](const auto& op, InputView x, InputView scale, InputView bias, OutputView y) {
    RowArguments in = rows_of(x, y);
    in.scale = source(scale);
    in.bias = source(bias);
    in.epsilon = static_cast<float>(op.epsilon);
    layer_norm(in, variant);
  };
  const auto takes = [](const auto& op, InputView x, InputView scale, InputView bias) {
    return is_rows(x) && is_last(op.axis, x) && is_per_feature(scale, x) && (!bias || is_per_feature(bias, x));
  };
  kernels.on<ulphound::LayerNorm>(floats, compute).dense().only_if(takes);
}

void add_rms_norm(Kernels& kernels, Variant variant) {
  const auto compute = [variant](const auto& op, InputView x, InputView scale, OutputView y) {
    RowArguments in = rows_of(x, y);
    in.scale = source(scale);
    in.epsilon = static_cast<float>(op.epsilon);
    rms_norm(in, variant);
  };
  const auto takes = [](const auto& op, InputView x, InputView scale) {
    return x.rank() == 2 && is_last(op.axis, x) && is_per_feature(scale, x);
  };
  kernels.on<ulphound::RmsNorm>(floats, compute).contiguous_rows().only_if(takes);
}

template <class Function>
void add_activation(Kernels& kernels, Op which, Variant variant) {
  const auto compute = [which, variant]([[maybe_unused]] const Function& op, InputView x, OutputView y) {
    RowArguments in = rows_of(x, y);
    if constexpr (std::is_same_v<Function, ulphound::Gelu>) in.uses_tanh = op.uses_tanh();
    if constexpr (std::is_same_v<Function, ulphound::Swish>) in.alpha = static_cast<float>(op.alpha);
    activation(which, in, variant);
  };
  kernels.on<Function>(floats, compute).dense().only_if([](const auto&, InputView x) { return is_rows(x); });
}

}  // namespace

void add_kernel(Kernels& kernels, Op op, const Variant& variant) {
  switch (op) {
    case Op::gemm: return add_gemm(kernels, variant);
    case Op::matmul: return add_matmul(kernels, variant);
    case Op::attention: return add_attention(kernels, variant);
    case Op::softmax: return add_softmax(kernels, variant);
    case Op::layer_norm: return add_layer_norm(kernels, variant);
    case Op::rms_norm: return add_rms_norm(kernels, variant);
    case Op::gelu: return add_activation<ulphound::Gelu>(kernels, op, variant);
    case Op::swish: return add_activation<ulphound::Swish>(kernels, op, variant);
    case Op::softplus: return add_activation<ulphound::Softplus>(kernels, op, variant);
  }
}

}  // namespace planted
