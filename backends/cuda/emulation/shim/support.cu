// What each module links: the built-in variables, the part of the runtime API that a launcher needs, and the hooks
// that the compiler's instrumentation calls.
#include <cuda_runtime_api.h>
#include <string.h>

#include "bridge.hpp"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace ulphound_host {

Bridge* bridge = nullptr;
DynamicShared dynamic_shared;

namespace {

constexpr unsigned most_threads = 1024;
constexpr unsigned multiprocessors = 4;
constexpr size_t usual_shared = 48 * 1024;

thread_local volatile char first_shared_byte;
cudaError_t last_error = cudaSuccess;
size_t most_shared = usual_shared;

cudaError_t outcome(bool good, cudaError_t otherwise) { return good ? cudaSuccess : last_error = otherwise; }

}  // namespace

void launch(dim3 blocks, dim3 threads, size_t shared_bytes, void (*body)(void*), void* closure) {
  const double block_size = 1.0 * threads.x * threads.y * threads.z;
  const bool fits = block_size >= 1 && block_size <= most_threads && threads.z <= 64 && blocks.x - 1 < 0x7fffffff &&
                    blocks.y - 1 < 65535 && blocks.z - 1 < 65535;
  if (outcome(fits, cudaErrorInvalidConfiguration) != cudaSuccess) return;
  if (outcome(shared_bytes <= most_shared, cudaErrorInvalidValue) != cudaSuccess) return;
  bridge->launch({{blocks.x, blocks.y, blocks.z}, {threads.x, threads.y, threads.z}, shared_bytes}, body, closure);
}

}  // namespace ulphound_host

using namespace ulphound_host;

extern "C" {

__attribute__((visibility("default"))) Ports ulphound_attach(Bridge* emulator) {
  bridge = emulator;
  // A module's thread-local block is allocated at its first use.
  first_shared_byte = 0;
  const auto port = [](auto& variable) { return reinterpret_cast<Triple*>(&variable); };
  return {port(threadIdx), port(blockIdx), port(blockDim), port(gridDim), &dynamic_shared};
}

// The runtime API. Every call is synchronous, so streams mean nothing.

cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetLastError() {
  const cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

cudaError_t cudaMalloc(void** memory, size_t size) {
  *memory = bridge->allocate(size);
  return outcome(*memory != nullptr, cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void* memory) {
  return outcome(memory == nullptr || bridge->release(memory), cudaErrorInvalidValue);
}

cudaError_t cudaMemset(void* to, int value, size_t size) {
  memset(to, value, size);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind) {
  memmove(to, from, size);
  return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbol(const void* to, const void* from, size_t size, size_t offset, cudaMemcpyKind kind) {
  return cudaMemcpy(static_cast<char*>(const_cast<void*>(to)) + offset, from, size, kind);
}

cudaError_t cudaMallocAsync(void** memory, size_t size, cudaStream_t) { return cudaMalloc(memory, size); }
cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }
cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t) { return cudaMemset(to, value, size); }
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpy(to, from, size, kind);
}
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return outcome(device == 0, cudaErrorInvalidDevice); }

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  *stream = nullptr;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return cudaStreamCreate(stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
const char* cudaGetErrorName(cudaError_t error) { return bridge->name_of(error); }
const char* cudaGetErrorString(cudaError_t error) { return bridge->name_of(error); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = nullptr;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int threads, size_t,
                                                                   unsigned) {
  *blocks = threads > 64 ? 2 * most_threads / threads : 32;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult* result) {
  *function = nullptr;
  if (result != nullptr) *result = cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  const bool fits = static_cast<size_t>(value) <= DynamicShared::most;
  if (fits && static_cast<size_t>(value) > most_shared) most_shared = value;
  return outcome(fits, cudaErrorInvalidValue);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  properties->major = 9;
  properties->warpSize = warp_size;
  properties->multiProcessorCount = multiprocessors;
  properties->maxThreadsPerBlock = properties->maxThreadsDim[0] = properties->maxThreadsDim[1] = most_threads;
  properties->maxThreadsDim[2] = 64;
  properties->maxThreadsPerMultiProcessor = 2 * most_threads;
  properties->maxGridSize[0] = 0x7fffffff;
  properties->maxGridSize[1] = properties->maxGridSize[2] = 65535;
  properties->sharedMemPerBlock = usual_shared;
  properties->sharedMemPerBlockOptin = DynamicShared::most;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: *value = 9; break;
    case cudaDevAttrComputeCapabilityMinor: *value = 0; break;
    case cudaDevAttrWarpSize: *value = warp_size; break;
    case cudaDevAttrMultiProcessorCount: *value = multiprocessors; break;
    case cudaDevAttrMaxThreadsPerBlock: *value = most_threads; break;
    case cudaDevAttrMaxThreadsPerMultiProcessor: *value = 2 * most_threads; break;
    case cudaDevAttrMaxSharedMemoryPerBlock: *value = usual_shared; break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = DynamicShared::most; break;
    default: bridge->lacks("that attribute of cudaDeviceGetAttribute"); return outcome(false, cudaErrorNotSupported);
  }
  return cudaSuccess;
}

// -fsanitize=bounds,alignment: a device faults on a misaligned load, and shared arrays have no guard page.

struct Place {
  const char* file;
  unsigned line;
};

void __ubsan_handle_type_mismatch_v1(const Place* at, void*) {
  bridge->bad_access("a misaligned address", at->file, at->line);
}
void __ubsan_handle_out_of_bounds(const Place* at, void*) {
  bridge->bad_access("an index outside its array", at->file, at->line);
}

// -fsanitize=thread: a call before each write lets another thread run between it and the read that it depends on.

#define ULPHOUND_ACCESS_HOOKS(size)                       \
  void __tsan_read##size(void*) {}                        \
  void __tsan_unaligned_read##size(void*) {}              \
  void __tsan_write##size(void* address) {                \
    if (bridge != nullptr) bridge->before_write(address); \
  }                                                       \
  void __tsan_unaligned_write##size(void* address) { __tsan_write##size(address); }

ULPHOUND_ACCESS_HOOKS(1)
ULPHOUND_ACCESS_HOOKS(2)
ULPHOUND_ACCESS_HOOKS(4)
ULPHOUND_ACCESS_HOOKS(8)
ULPHOUND_ACCESS_HOOKS(16)

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_read_range(void*, size_t) {}
void __tsan_write_range(void* address, size_t) { __tsan_write1(address); }
void* __tsan_memcpy(void* to, const void* from, size_t size) { return memcpy(to, from, size); }
void* __tsan_memset(void* to, int value, size_t size) { return memset(to, value, size); }

}  // extern "C"
