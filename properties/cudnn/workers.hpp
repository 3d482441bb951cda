// The cudnn workers, and a case for each way in which the adapter reaches the libraries.
#pragma once

#include "support/support.hpp"
#include "ulphound/campaign/campaign.hpp"
#include "ulphound/run/isolated.hpp"

namespace ulphound::test::cudnn {

struct Worker {
  explicit Worker(const std::vector<std::string>& command) : executor({command}) {}

  /// The case on the kernels that the library picks by itself.
  Result first_choice(const std::string& statements) const {
    return checker.check_one(parse(statements), Placement::end);
  }

  Isolated executor;
  Checker checker{executor, ops(), Seconds(60)};
};

inline std::string built(const std::string& name) {
  if (!std::filesystem::exists(program(name))) skip_suite("the cudnn backends were not built");
  return program(name);
}

inline Worker& planner() {
  static Worker worker({built("ulphound-cudnn-plan")});
  return worker;
}

/// Null, with a warning, where the toolkit has no stub of the driver.
inline Worker* emulator() {
  try {
    static Worker worker({built("emulated-cudnn")});
    return &worker;
  } catch (const Unavailable&) {
    WARN("skipped: cuDNN generates no kernels without the toolkit's stubs/libcuda.so");
    return nullptr;
  }
}

inline std::vector<Step> main_steps(const Result& result) {
  std::vector<Step> steps;
  std::ranges::remove_copy_if(result.steps, std::back_inserter(steps), &Step::helper);
  return steps;
}

inline std::vector<std::string> primitives_of(const Result& result) {
  return map_each(main_steps(result), std::mem_fn(&Step::primitive));
}

inline const std::string dilated_convolution = R"(x: f32[2,8,9,9] = input(fill=small)
w: f32[8,8,3,3] = input(fill=small, seed=1)
y = conv(x, w, dilations=[2,2])
output y)";

struct Example {
  std::vector<std::string> primitives;
  std::string statements;
};

inline const std::vector<Example> examples{
    {{"convolution"}, dilated_convolution},
    {{"convolution"}, R"(x: f16[2,8,5,5][200,1,40,8] = input(fill=small)
w: f16[8,8,3,3][72,1,24,8] = input(fill=small, seed=1)
b: f16[8] = input(fill=small, seed=2)
t = conv(x, w, b, pads=[1,0,0,1])
y: f16[2,8,4,4][128,1,32,8] = relu(t)
output y)"},
    {{"convolution_backward_data", "pointwise"}, R"(x: f32[2,4,3,3] = input(fill=small)
w: f32[4,3,3,2] = input(fill=small, seed=1)
b: f32[6] = input(fill=small, seed=2)
y = conv_transpose(x, w, b, strides=[2,2], output_padding=[1,0], group=2)
output y)"},
    {{"convolution_backward_filter"}, R"(x: f32[2,3,7][60,20,2]+1 = input(fill=small)
dy: f32[2,4,3] = input(fill=small, seed=1)
dw = conv_grad_weight(x, dy, kernel_shape=[3], strides=[2])
output dw)"},
    {{"pointwise"}, R"(x: f32[2,3,4,5] = input(fill=normal)
b: bf16[3,1,1] = input(fill=normal, seed=1)
t = sub(b, x)
u = gelu(t)
y = clip(u, min=0.25, max=1.5)
output y)"},
    {{"pooling", "pooling_backward"}, R"(x: f32[2,3,6,7] = input(fill=ramp)
y = max_pool(x, kernel_shape=[3,2], strides=[2,2], ceil_mode=1)
dx = average_pool_grad(x, y, kernel_shape=[3,2], strides=[2,2], ceil_mode=1)
output y, dx)"},
    {{"pooling_backward"}, R"(x: f32[2,8,4,4][128,1,32,8] = input(fill=ramp)
dy: f32[2,8,2,2][32,1,16,8] = input(fill=small)
dx: f32[2,8,4,4][128,1,32,8] = max_pool_grad(x, dy, kernel_shape=[2,2], strides=[2,2])
output dx)"},
    {{"layer_norm", "rms_norm", "layer_norm_backward"}, R"(x: f32[2,3,16] = input(fill=normal)
s: f32[16] = input(fill=normal, seed=1)
b: f32[16] = input(fill=normal, seed=2)
y, mean, inverse = layer_norm(x, s, b)
z = rms_norm(x, s)
dx, ds, db = layer_norm_grad(x, s, z)
output y, mean, inverse, z, dx, ds, db)"},
    {{"instance_norm", "batch_norm", "pointwise", "batch_norm_backward"}, R"(x: f32[2,8,3,3] = input(fill=normal)
dy: f32[2,8,3,3] = input(fill=normal, seed=1)
s: f32[8] = input(fill=normal, seed=2)
b: f32[8] = input(fill=normal, seed=3)
v: f32[8] = input(fill=positive)
i = instance_norm(x, s, b)
t = batch_norm(x, s, b, b, v, training_mode=1)
y = batch_norm(x, s, b, b, v)
dx, ds, db = batch_norm_grad(x, s, dy, training_mode=1)
output i, t, y, dx, ds, db)"},
    {{"attention"}, R"(q: f16[2,4,5,16] = input(fill=normal)
k: f16[2,2,7,16] = input(fill=normal, seed=1)
v: f16[2,2,7,16] = input(fill=normal, seed=2)
y = attention(q, k, v, is_causal=1)
output y)"},
    {{"attention"}, R"(q: bf16[2,8,32] = input(fill=normal)
v: bf16[2,8,32] = input(fill=normal, seed=1)
m: bf16[8,8] = input(fill=normal, seed=2)
y = attention(q, q, v, m, q_num_heads=2, kv_num_heads=2, scale=0.125, softcap=2)
output y)"},
    {{"cublasLtMatmul"}, R"(a: f32[2,3,5][24,1,4] = input(fill=small)
b: f32[5,8] = input(fill=small, seed=1)
c: f32[8] = input(fill=small, seed=2)
t = matmul(a, b)
u = add(t, c)
y = relu(u)
output y)"},
    {{"cublasLtMatmul"}, R"(a: f64[5,3] = input(fill=small)
b: f64[5,4] = input(fill=small, seed=1)
c: f64[3,4][1,3] = input(fill=small, seed=2)
y: f64[3,4][1,3] = gemm(a, b, c, alpha=0.5, beta=2, trans_a=1)
output y)"},
    {{"matmul"}, R"(option matmul=cudnn
a: f16[2,8,16] = input(fill=small)
b: f16[2,16,8] = input(fill=small, seed=1)
t = matmul(a, b)
y = abs(t)
output y)"},
    {{"reduction", "reduction", "reduction", "reduction", "reduction", "reduction"},
     R"(x: f16[3,4,5] = input(fill=normal, offset=8)
n: f32[3,4,5] = input(fill=normal, offset=-8)
a = reduce_sum(x, axes=[2])
b = reduce_mean(x, axes=[0], keepdims=0)
c = reduce_max(n, axes=[1])
d = reduce_min(x)
e = reduce_l1(n, axes=[1,2])
f = reduce_l2(x, axes=[0,1])
output a, b, c, d, e, f)"},
    {{"layer_norm", "pointwise"}, R"(x: f16[2,6,3,5] = input(fill=normal)
s: f32[6] = input(fill=normal, seed=1)
b: f32[6] = input(fill=normal, seed=2)
y = group_norm(x, s, b, num_groups=3)
output y)"},
    {{"matmul"}, R"(a: f8e4m3[3,16] = input(fill=index, scale=2)
b: f8e5m2[8,16] = input(fill=positive, seed=1)
s: f32[3,1] = input(data=[1,2,0.5])
t: f32[8,1] = input(data=[1,2,4,1,0.5,1,2,1])
c: f32[8] = input(fill=positive, seed=2)
y = scaled_matmul(a, b, s, t, c)
output y)"},
    {{"paged_attention", "paged_attention"}, R"(q: f16[4,4,16] = input(fill=normal)
k: f16[5,4,2,16] = input(fill=normal, seed=1)
v: f16[5,4,2,16] = input(fill=normal, seed=2)
table: i32[2,3] = input(data=[4,0,2,1,3,0])
y = paged_attention(q, k, v, table, k_lengths=[10,5], q_lengths=[3,1])
z = paged_attention(q, k, v, table, k_lengths=[10,5], q_lengths=[3,1], is_causal=1, window=4)
output y, z)"},
    {{"varlen_attention", "varlen_attention"}, R"(q: bf16[5,2,8] = input(fill=normal)
k: bf16[9,2,8] = input(fill=normal, seed=1)
v: bf16[9,2,8] = input(fill=normal, seed=2)
y = varlen_attention(q, k, v, k_lengths=[3,6], q_lengths=[3,2])
z = varlen_attention(q, k, v, k_lengths=[3,6], q_lengths=[3,2], is_causal=1, scale=0.25)
output y, z)"},
    {{"attention"}, R"(q: f16[1,2,6,8] = input(fill=normal)
v: f16[1,2,6,8] = input(fill=normal, seed=1)
y = attention(q, q, v, is_causal=1, softcap=2)
output y)"}};

/// Cases that cuDNN accepts as they are stated, though its manual does not. The adapter presents each in another form.
inline const std::vector<std::string> restated_cases{
    "x: f32[2,2] = input(fill=ramp)\ny = relu(x)\noutput y",
    "x: f32[2,3,4,5] = input(fill=ramp)\ny = neg(x)\noutput y",
    "x: f32[3,4][8,1] = input(fill=ramp)\ny = neg(x)\noutput y",
    "a: f32[2] = input(data=[1,2])\nb: f32[2,1,1] = input(data=[10,20])\ny = sub(a, b)\noutput y",
    "x: f32[2,3,4] = input(fill=ramp)\nb: f32[3,1] = input(fill=small)\ny = mul(b, x)\noutput y",
    "x: f16[8,8,1] = input(fill=small)\nb: f16[8] = input(fill=ramp)\ny = conv(x, x, b)\noutput y",
    "x: f32[2,3,4] = input(fill=ramp)\ny = max_pool(x, kernel_shape=[2])\noutput y",
    "x: f32[2,3,4,4] = input(fill=ramp)\ny = max_pool(x, kernel_shape=[2,2], pads=[0,0,0,1])\noutput y",
    "x: f32[2,3,4,4] = input(fill=ramp)\ny = average_pool_grad(x, x, kernel_shape=[1,1])\noutput y"};

}  // namespace ulphound::test::cudnn
