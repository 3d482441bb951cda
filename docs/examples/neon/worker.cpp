// A NEON kernel as a worker for AArch64. ci/neon cross-compiles it, and the host's ulphound fuzzes it under qemu.
// Built WITH_THE_FAULT, it takes the tail of the tensor as a whole vector.
#include <ulphound/backend/kernels.hpp>
#include <ulphound/backend/worker.hpp>
#include <ulphound/ops/activation.hpp>

#include <arm_neon.h>

namespace {

void leaky_relu(const float* x, float* y, std::int64_t count, float alpha) {
#ifdef WITH_THE_FAULT
  const std::int64_t whole = count;
#else
  const std::int64_t whole = count - 3;
#endif
  std::int64_t i = 0;
  for (; i < whole; i += 4) {
    const float32x4_t v = vld1q_f32(x + i);
    vst1q_f32(y + i, vbslq_f32(vcltzq_f32(v), vmulq_n_f32(v, alpha), v));
  }
  for (; i < count; ++i) y[i] = x[i] < 0 ? alpha * x[i] : x[i];
}

struct NeonKernels : ulphound::Kernels {
  NeonKernels() : Kernels("neon") {
    const auto kernel = [](const auto& op, auto x, auto y) {
      leaky_relu(x.data(), y.data(), y.count(), static_cast<float>(op.alpha));
    };
    on<ulphound::LeakyRelu>({ulphound::f32}, kernel).dense();
  }
};

}  // namespace

ULPHOUND_WORKER(NeonKernels)
