// Times launches by the device's own clock, with its L2 cache warm or cold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>

#include "ulphound/cuda/device_memory.hpp"

namespace ulphound::cuda {

enum class Streams : std::uint8_t {
  default_only,
  any,  ///< An event does not wait for every stream, so the host waits for the device first. That adds to each batch.
};

namespace detail {

class Event {
 public:
  Event() {
    cudaEvent_t made = nullptr;
    check(cudaEventCreate(&made), "cudaEventCreate");
    event_.reset(made);
  }

  void record() const { check(cudaEventRecord(event_.get(), nullptr), "cudaEventRecord"); }

  /// Both must have happened.
  double seconds_since(const Event& start) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.event_.get(), event_.get()), "cudaEventElapsedTime");
    return milliseconds * 1e-3;
  }

 private:
  struct Destroy {
    /// This fails only once the context is lost.
    void operator()(cudaEvent_t event) const { static_cast<void>(cudaEventDestroy(event)); }
  };

  std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, Destroy> event_;
};

inline std::size_t l2_cache_bytes() {
  int device = 0;
  int bytes = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrL2CacheSize, device), "cudaDeviceGetAttribute");
  return bytes;
}

}  // namespace detail

/// Call it after the kernels have run once in the ordinary way. It does nothing unless the run is timed.
/// `launch_all` starts them again, and does not wait.
inline void time_on_device(Run& run, Streams streams, const std::function<void()>& launch_all) {
  if (!run.is_timed()) return;
  const detail::Event start;
  const detail::Event stop;
  const auto clock = [&](const std::function<void()>& launches) {
    await("what came before the timed kernels");
    start.record();
    launches();
    if (streams == Streams::any) await("the timed kernels");
    stop.record();
    await("the timed kernels");
    return stop.seconds_since(start);
  };
  DeviceMemory memory(run);
  const std::size_t size = 2 * detail::l2_cache_bytes();
  void* filler = nullptr;
  const auto evict = [&] {
    if (filler == nullptr) filler = memory.scratch("what fills the L2 cache", size);
    check(cudaMemset(filler, 0, size), "cudaMemset");
  };
  run.timed(launch_all, {.clock = clock, .evict = evict});
}

}  // namespace ulphound::cuda
