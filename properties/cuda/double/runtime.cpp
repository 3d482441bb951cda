// The runtime's calls for the device, its memory and its events.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "device.hpp"

namespace ulphound::cuda::doubles {

Device& device() {
  // A worker's static objects may give memory back as the process ends.
  static auto* const only = new Device;
  return *only;
}

void forbid(std::string_view misuse) {
  static_cast<void>(std::fprintf(stderr, "misuse of CUDA: %.*s\n", static_cast<int>(misuse.size()), misuse.data()));
  std::abort();
}

}  // namespace ulphound::cuda::doubles

using ulphound::cuda::doubles::device;
using ulphound::cuda::doubles::Device;
using ulphound::cuda::doubles::Memory;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

struct CUevent_st {
  float milliseconds = 0;
  int waits = -1;  ///< Those of the host before it was recorded.
};

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* number) {
  *number = 0;
  return device().sticky;
}

cudaError_t cudaSetDevice(int number) { return device().outcome(number == 0, cudaErrorInvalidDevice); }
cudaError_t cudaDeviceSynchronize() { return device().wait(); }
cudaError_t cudaGetLastError() { return std::exchange(device().last, device().sticky); }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int number) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: *value = 9; break;
    case cudaDevAttrComputeCapabilityMinor: *value = 0; break;
    case cudaDevAttrL2CacheSize: *value = Device::cache_bytes; break;
    default: return device().outcome(false);
  }
  return device().outcome(number == 0, cudaErrorInvalidDevice);
}

cudaError_t cudaMalloc(void** memory, size_t size) {
  *memory =
      reinterpret_cast<void*>(size == 0 ? 0 : device().memory.allocate(size));  // NOLINT(performance-no-int-to-ptr)
  return device().outcome(size == 0 || *memory != nullptr, cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void* memory) {
  device().wait();
  return device().outcome(memory == nullptr || device().memory.free(reinterpret_cast<Memory::Address>(memory)));
}

cudaError_t cudaMemset(void* to, int value, size_t size) {
  if (size == 0) return device().outcome();
  if (const cudaError_t status = device().outcome(device().memory.is_accessible(to, size)); status != cudaSuccess)
    return status;
  const Memory::Opened opened(device().memory);
  std::memset(to, value, size);
  device().is_busy = true;
  device().is_cold = device().is_cold || size >= Device::cache_bytes;
  device().milliseconds += 100;
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  if (size == 0) return device().outcome();
  const Memory& memory = device().memory;
  const auto suits = [&](const void* address, cudaMemcpyKind with_host) {
    const bool is_device =
        kind == cudaMemcpyDefault ? memory.is_reserved(address) : kind == with_host || kind == cudaMemcpyDeviceToDevice;
    return is_device ? memory.is_accessible(address, size) : address != nullptr && !memory.is_reserved(address);
  };
  // A copy to the device may return before it is done, and so before a kernel's fault is known.
  if (kind == cudaMemcpyDeviceToHost) device().wait();
  const cudaError_t status = device().outcome(suits(to, cudaMemcpyHostToDevice) && suits(from, cudaMemcpyDeviceToHost));
  if (status != cudaSuccess) return status;
  const Memory::Opened opened(memory);
  std::memcpy(to, from, size);
  device().is_busy = kind != cudaMemcpyDeviceToHost;
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return device().outcome();
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return device().outcome();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {device().milliseconds, device().waits};
  return device().outcome(stream == nullptr, cudaErrorInvalidResourceHandle);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (start->waits < 0 || end->waits < 0) return device().outcome(false, cudaErrorInvalidResourceHandle);
  *milliseconds = end->milliseconds - start->milliseconds;
  return device().outcome(start->waits < device().waits && end->waits < device().waits, cudaErrorNotReady);
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
