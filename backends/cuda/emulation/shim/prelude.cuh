// What nvcc gives a .cu file unasked, for a C++ compiler.
#ifndef ULPHOUND_PRELUDE
#define ULPHOUND_PRELUDE

// libstdc++'s special functions would be instantiated anew in each module, at a third of its cost.
#define _GLIBCXX_BITS_SPECFUN_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A call that support.cu lacks must fail to link, and not reach the real runtime.
#pragma GCC visibility push(hidden)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "bridge.hpp"

// One block runs at a time, on one thread of the host. Being thread-local only gathers the shared variables in one
// place, where the emulator can poison them.
#undef __shared__
#define __shared__ thread_local
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __grid_constant__
#define __grid_constant__

// NVIDIA's headers above have taken their host paths. The kernel's text takes its device path.
#define __CUDACC__ 1
#define __CUDA_ARCH__ 900
#define __DEVICE_LAUNCH_PARAMETERS_H__

// A launch deduces its arguments' types, and would take NULL for an integer.
#undef NULL
#define NULL nullptr

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
constexpr int warpSize = ulphound_host::warp_size;

namespace ulphound_host {

extern Bridge* bridge;
extern DynamicShared dynamic_shared;

/// Checks the configuration as a device would, and runs the grid.
void launch(dim3 blocks, dim3 threads, size_t shared_bytes, void (*body)(void*), void* closure);

/// What `kernel<<<...>>>` becomes. The arguments are evaluated once, and each thread gets its own copy.
template <class Kernel>
auto launcher(Kernel kernel, dim3 blocks, dim3 threads, size_t shared_bytes = 0, cudaStream_t = nullptr) {
  return [=](auto... arguments) {
    auto body = [&] { kernel(arguments...); };
    launch(blocks, threads, shared_bytes, [](void* closure) { (*static_cast<decltype(body)*>(closure))(); }, &body);
  };
}

/// The bytes of one type as another, cut short or filled with zeros.
template <class To, class From>
To bits_as(const From& from) {
  To to{};
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

}  // namespace ulphound_host

// clang-format off
#include "threads.cuh"
#include "intrinsics.cuh"
#include "halves.cuh"
#include "atomics.cuh"
// clang-format on

#endif
