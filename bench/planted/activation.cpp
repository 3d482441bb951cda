// GELU, swish and softplus, over a flat array that is shared among threads.
#include <algorithm>
#include <cmath>

#include "kernels.hpp"

namespace planted {
namespace {

float gelu(float x, bool uses_tanh, const Variant& variant) {
  if (!uses_tanh) return 0.5F * x * (1 + std::erf(x * 0.70710678F));
  const float inner = 0.79788456F * (x + 0.044715F * x * x * x);
  if (variant.has(Bug::gelu_tanh_overflow) && inner > 1)
    return 0.5F * x * (1 + (std::exp(2 * inner) - 1) / (std::exp(2 * inner) + 1));
  return 0.5F * x * (1 + std::tanh(inner));
}

float swish(float x, float alpha, const Variant& variant) {
  const float z = alpha * x;
  // Here e^z is near the subnormals of f32, though x e^z need not be.
  if (z < -80) return static_cast<float>(x * std::exp(static_cast<double>(z)));
  if (variant.has(Bug::swish_overflow)) return x * (std::exp(z) / (1 + std::exp(z)));
  return x / (1 + std::exp(-z));
}

float softplus(float x, const Variant& variant) {
  return x > 20 && !variant.has(Bug::softplus_overflow) ? x : std::log1p(std::exp(x));
}

template <class Function>
void apply(const RowArguments& in, const Variant& variant, const Function& function) {
  Index count = in.rows * in.length;
  if (variant.has(Bug::gelu_grid_cap)) count = std::min<Index>(count, 4096 * 256);
  const Index threads = count > 32768 ? 8 : 1;
  const Index share = variant.has(Bug::swish_thread_remainder) ? count / threads : tiles_of(count, threads);
  for (Index thread = 0; thread < threads; ++thread) {
    for (Index i = thread * share; i < std::min(count, (thread + 1) * share); ++i) in.y.set(i, function(in.x[i]));
  }
}

}  // namespace

void activation(Op op, const RowArguments& in, const Variant& variant) {
  switch (op) {
    case Op::gelu: return apply(in, variant, [&](float x) { return gelu(x, in.uses_tanh, variant); });
    case Op::swish: return apply(in, variant, [&](float x) { return swish(x, in.alpha, variant); });
    default: return apply(in, variant, [&](float x) { return softplus(x, variant); });
  }
}

}  // namespace planted
