// The driver's calls for virtual memory, which a program gets from the runtime by name.
#include <cuda.h>

#include <cstdlib>
#include <map>
#include <string>

#include "device.hpp"

namespace ulphound::cuda::doubles {
namespace {

/// The size of each allocation whose handle has not been released.
std::map<CUmemGenericAllocationHandle, std::size_t> handles;

CUresult outcome(bool is_good) {
  if (!device().has_context) return CUDA_ERROR_NOT_INITIALIZED;
  if (device().sticky != cudaSuccess) return static_cast<CUresult>(device().sticky);
  return is_good ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/// For a call that gives something back, whose status no caller reads.
CUresult given_back(bool is_good, const char* call) {
  if (!is_good) forbid(std::string(call) + " was given what it cannot give back");
  return outcome(true);
}

bool is_this_device(const CUmemLocation& location) {
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id == 0;
}

bool is_plain(const CUmemAllocationProp* properties) {
  return properties->type == CU_MEM_ALLOCATION_TYPE_PINNED && is_this_device(properties->location);
}

/// A test may ask for a device that cannot map memory.
CUresult get_attribute(int* value, CUdevice_attribute attribute, CUdevice number) {
  *value = std::getenv("DOUBLE_WITHOUT_MAPPING") == nullptr ? 1 : 0;  // NOLINT(concurrency-mt-unsafe)
  return outcome(attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED && number == 0);
}

CUresult get_granularity(size_t* size, const CUmemAllocationProp* properties,
                         CUmemAllocationGranularity_flags /*which*/) {
  *size = Memory::granularity;
  return outcome(is_plain(properties));
}

CUresult reserve(CUdeviceptr* start, size_t size, size_t alignment, CUdeviceptr /*hint*/, unsigned long long flags) {
  *start = flags == 0 && (alignment & (alignment - 1)) == 0 ? device().memory.reserve(size) : 0;
  return outcome(*start != 0);
}

CUresult create(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
                unsigned long long flags) {
  static CUmemGenericAllocationHandle last = 0;
  if (size == 0 || size % Memory::granularity != 0 || flags != 0 || !is_plain(properties)) return outcome(false);
  // Memory whose handle is kept outlives its mapping.
  std::size_t kept = 0;
  for (const auto& each : handles) kept += each.second;
  if (size + kept + device().memory.used() > Memory::capacity) return CUDA_ERROR_OUT_OF_MEMORY;
  handles[*handle = ++last] = size;
  return outcome(true);
}

CUresult map(CUdeviceptr start, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
             unsigned long long flags) {
  return outcome(handles.contains(handle) && size <= handles[handle] && offset == 0 && flags == 0 &&
                 device().memory.map(start, size));
}

CUresult set_access(CUdeviceptr start, size_t size, const CUmemAccessDesc* access, size_t count) {
  if (count != 1 || !is_this_device(access->location)) return outcome(false);
  return outcome(access->flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE || device().memory.set_access(start, size));
}

CUresult unmap(CUdeviceptr start, size_t size) {
  if (device().is_busy) forbid("memory was unmapped while queued work may use it");
  return given_back(device().memory.unmap(start, size), "cuMemUnmap");
}

CUresult release(CUmemGenericAllocationHandle handle) { return given_back(handles.erase(handle) > 0, "cuMemRelease"); }

CUresult unreserve(CUdeviceptr start, size_t size) {
  return given_back(device().memory.unreserve(start, size), "cuMemAddressFree");
}

/// `Declared` is the type that cuda.h gives the call, so a double with another does not compile.
template <class Declared>
void* entry(Declared* function) {
  return reinterpret_cast<void*>(function);
}

void* entry_named(const std::string& name) {
  static const std::map<std::string, void*> entries{
      {"cuDeviceGetAttribute", entry<decltype(cuDeviceGetAttribute)>(get_attribute)},
      {"cuMemGetAllocationGranularity", entry<decltype(cuMemGetAllocationGranularity)>(get_granularity)},
      {"cuMemAddressReserve", entry<decltype(cuMemAddressReserve)>(reserve)},
      {"cuMemAddressFree", entry<decltype(cuMemAddressFree)>(unreserve)},
      {"cuMemCreate", entry<decltype(cuMemCreate)>(create)},
      {"cuMemRelease", entry<decltype(cuMemRelease)>(release)},
      {"cuMemMap", entry<decltype(cuMemMap)>(map)},
      {"cuMemUnmap", entry<decltype(cuMemUnmap)>(unmap)},
      {"cuMemSetAccess", entry<decltype(cuMemSetAccess)>(set_access)}};
  return entries.contains(name) ? entries.at(name) : nullptr;
}

}  // namespace
}  // namespace ulphound::cuda::doubles

// NOLINTNEXTLINE(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long /*flags*/, cudaDriverEntryPointQueryResult* result) {
  *function = ulphound::cuda::doubles::entry_named(name);
  if (result != nullptr)
    *result = *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return version <= CUDA_VERSION ? cudaSuccess : cudaErrorInvalidValue;
}
