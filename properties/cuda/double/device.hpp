// The state of a make-believe H100, which the doubles of the runtime, the driver and the loader share.
//
// The double holds callers to the rules in CUDA's reference manual. Where a card's behaviour is undefined, it fails.
// It is no run on a GPU, and says nothing of a card's arithmetic, memory model or speed.
#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "memory.hpp"

namespace ulphound::cuda::doubles {

struct Device {
  static constexpr int cache_bytes = 1 << 20;

  Memory memory;
  bool has_context = false;
  bool is_busy = false;               ///< Work has been queued since the host last waited.
  cudaError_t pending = cudaSuccess;  ///< A kernel's fault, of which the host learns only when it waits.
  cudaError_t sticky = cudaSuccess;
  cudaError_t last = cudaSuccess;

  /// A made-up clock: a kernel takes 1 ms, or 2 once something has filled the cache.
  float milliseconds = 0;
  bool is_cold = false;
  int waits = 0;

  /// Ends a call of the runtime, which makes the context and keeps its error for cudaGetLastError.
  cudaError_t outcome(bool is_good = true, cudaError_t otherwise = cudaErrorInvalidValue) {
    has_context = true;
    if (sticky != cudaSuccess) return last = sticky;
    return is_good ? cudaSuccess : last = otherwise;
  }

  cudaError_t wait() {
    is_busy = false;
    ++waits;
    sticky = pending;
    return outcome();
  }
};

Device& device();

/// For a misuse that a card might let pass. It ends the process.
[[noreturn]] void forbid(std::string_view misuse);

}  // namespace ulphound::cuda::doubles
