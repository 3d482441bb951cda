// Whether there is a device, and what the status of a CUDA call means for a case.
#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <string_view>

#include "ulphound/backend/backend.hpp"

namespace ulphound::cuda {

inline std::string status_text(cudaError_t status) {
  return fmt::format("{} ({})", cudaGetErrorString(status), cudaGetErrorName(status));
}

/// The errors that a kernel raises are sticky: the context is lost. Each is a fault, and the harness replaces the
/// worker after a fault.
inline Verdict verdict_of(cudaError_t status) {
  switch (status) {
    case cudaSuccess: return Verdict::pass;
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace: return Verdict::memory;
    // A full or failing card is no fault of the kernel.
    case cudaErrorMemoryAllocation:
    case cudaErrorECCUncorrectable: return Verdict::unsupported;
    case cudaErrorLaunchTimeout: return Verdict::hang;
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure: return Verdict::crash;
    default: return Verdict::error;
  }
}

/// Ends the run unless the call succeeded.
inline void check(cudaError_t status, std::string_view call) {
  if (status != cudaSuccess) throw Stop(verdict_of(status), fmt::format("{}: {}", call, status_text(status)));
}

/// Waits for a kernel, so that its fault is not laid at the next one's door.
inline void await(std::string_view kernel) {
  check(cudaGetLastError(), kernel);
  check(cudaDeviceSynchronize(), kernel);
}

/// Why no kernel can run here. Empty if one can.
inline std::string device_obstacle() {
  // A failed call leaves the count unwritten.
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) return "no CUDA device: " + status_text(status);
  if (count == 0) return "no CUDA device";
  // This makes the context, which must not fall within a case's time limit. Another process may hold the device.
  const cudaError_t opened = cudaFree(nullptr);
  return opened == cudaSuccess ? "" : "the CUDA device cannot be used: " + status_text(opened);
}

/// Of the current device: 90 for sm_90.
inline int device_architecture() {
  int device = 0;
  int major = 0;
  int minor = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device), "cudaDeviceGetAttribute");
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device), "cudaDeviceGetAttribute");
  return 10 * major + minor;
}

}  // namespace ulphound::cuda
