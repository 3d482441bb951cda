// An allocation on the current device. Where the driver can map memory, it lies between addresses that are left
// unmapped, so that a kernel which strays there ends with cudaErrorIllegalAddress.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <new>
#include <optional>
#include <span>

#include "ulphound/cuda/status.hpp"

namespace ulphound::cuda::detail {

/// The driver's calls for virtual memory. The runtime finds them, so that a program starts where there is no driver.
struct VirtualMemory {
  decltype(&cuMemAddressReserve) reserve = nullptr;
  decltype(&cuMemAddressFree) unreserve = nullptr;
  decltype(&cuMemCreate) create = nullptr;
  decltype(&cuMemRelease) release = nullptr;
  decltype(&cuMemMap) map = nullptr;
  decltype(&cuMemUnmap) unmap = nullptr;
  decltype(&cuMemSetAccess) set_access = nullptr;
  CUmemAllocationProp properties{};
  std::size_t granularity = 0;  ///< Every address and size in those calls must be a multiple of it.

  /// Nothing if the device cannot map memory, as some virtualised ones cannot.
  static const std::optional<VirtualMemory>& of_device() {
    static const std::optional<VirtualMemory> found = find();
    return found;
  }

 private:
  template <class Function>
  static bool fetch(const char* name, Function*& into) {
    void* address = nullptr;
    constexpr unsigned version = 12000;
    if (cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, nullptr) != cudaSuccess)
      static_cast<void>(cudaGetLastError());
    into = reinterpret_cast<Function*>(address);
    return into != nullptr;
  }

  static std::optional<VirtualMemory> find() {
    VirtualMemory calls;
    decltype(&cuDeviceGetAttribute) attribute = nullptr;
    decltype(&cuMemGetAllocationGranularity) granularity_of = nullptr;
    if (!(fetch("cuDeviceGetAttribute", attribute) && fetch("cuMemGetAllocationGranularity", granularity_of) &&
          fetch("cuMemAddressReserve", calls.reserve) && fetch("cuMemAddressFree", calls.unreserve) &&
          fetch("cuMemCreate", calls.create) && fetch("cuMemRelease", calls.release) && fetch("cuMemMap", calls.map) &&
          fetch("cuMemUnmap", calls.unmap) && fetch("cuMemSetAccess", calls.set_access))) {
      return std::nullopt;
    }
    int device = 0;
    int maps = 0;
    check(cudaGetDevice(&device), "cudaGetDevice");
    // Unlike the runtime's calls, the driver's do not make the context that they need.
    check(cudaSetDevice(device), "cudaSetDevice");
    calls.properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    calls.properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    calls.properties.location.id = device;
    const bool works =
        attribute(&maps, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device) == CUDA_SUCCESS &&
        maps != 0 &&
        granularity_of(&calls.granularity, &calls.properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) == CUDA_SUCCESS;
    return works ? std::optional(calls) : std::nullopt;
  }
};

class DevicePages {
 public:
  /// At least `size` bytes, which start on a multiple of 256. Throws std::bad_alloc if the device has no room.
  DevicePages(std::size_t size, bool wants_guards) : DevicePages() {
    if (wants_guards && VirtualMemory::of_device()) {
      map_between_guards(*VirtualMemory::of_device(), size);
      return;
    }
    void* memory = nullptr;
    check_allocation(cudaMalloc(&memory, size), "cudaMalloc");
    bytes_ = {static_cast<std::byte*>(memory), size};
  }
  DevicePages(const DevicePages&) = delete;
  DevicePages& operator=(const DevicePages&) = delete;

  /// These calls fail only once the context is lost, which the run has already reported.
  ~DevicePages() {
    if (calls_ == nullptr) {
      static_cast<void>(cudaFree(bytes_.data()));
      return;
    }
    // Unlike cudaFree, unmapping need not wait for the work that uses the memory.
    static_cast<void>(cudaDeviceSynchronize());
    if (!bytes_.empty()) calls_->unmap(reserved_ + calls_->granularity, bytes_.size());
    if (reserved_ != 0) calls_->unreserve(reserved_, reserved_size_);
  }

  std::span<std::byte> bytes() const { return bytes_; }
  bool has_guards() const { return calls_ != nullptr; }

 private:
  /// Once this has run, the destructor undoes what a constructor that throws has done.
  DevicePages() = default;

  /// The driver numbers its errors as the runtime does.
  static void check_allocation(int status, const char* call) {
    if (status != cudaErrorMemoryAllocation) return check(static_cast<cudaError_t>(status), call);
    static_cast<void>(cudaGetLastError());
    throw std::bad_alloc();
  }

  void map_between_guards(const VirtualMemory& calls, std::size_t least) {
    calls_ = &calls;
    const std::size_t page = calls.granularity;
    const std::size_t size = (least + page - 1) / page * page;
    reserved_size_ = size + 2 * page;
    check_allocation(calls.reserve(&reserved_, reserved_size_, page, 0, 0), "cuMemAddressReserve");
    CUmemGenericAllocationHandle memory = 0;
    check_allocation(calls.create(&memory, size, &calls.properties, 0), "cuMemCreate");
    const CUresult mapped = calls.map(reserved_ + page, size, 0, memory, 0);
    // From here on, only the mapping keeps the memory.
    calls.release(memory);
    check_allocation(mapped, "cuMemMap");
    bytes_ = {reinterpret_cast<std::byte*>(reserved_ + page), size};  // NOLINT(performance-no-int-to-ptr)
    const CUmemAccessDesc access{calls.properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    check_allocation(calls.set_access(reserved_ + page, size, &access, 1), "cuMemSetAccess");
  }

  const VirtualMemory* calls_ = nullptr;
  CUdeviceptr reserved_ = 0;
  std::size_t reserved_size_ = 0;
  std::span<std::byte> bytes_;
};

}  // namespace ulphound::cuda::detail
