// The part of an exported program that DeviceMemory plays in a worker: guarded buffers on a device.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/backend/program.hpp"
#include "ulphound/cuda/red_zones.hpp"

namespace ulphound::cuda {
namespace detail {

inline constexpr const char* device_helpers = R"(#include <cuda.h>
#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

// A stray access shows at a guard page or in a red zone. To see which it is, build with -DRED_ZONE=0 and run under compute-sanitizer.
#ifndef RED_ZONE
#define RED_ZONE 16384
#endif

namespace gpu {

void require_device() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return;
  std::printf("no CUDA device: %s\n", cudaGetErrorString(status));
  std::exit(77);
}

void check(cudaError_t status, const std::string& what) {
  if (status != cudaSuccess) throw std::runtime_error(what + ": " + cudaGetErrorString(status));
}

void await(const char* kernel) {
  check(cudaGetLastError(), kernel);
  check(cudaDeviceSynchronize(), kernel);
}

// Rounds `size` up, and maps that much between unmapped pages. Null if the device cannot.
char* between_guards(size_t& size) {
  void* call = nullptr;
#define DRIVER(f, ...) (!cudaGetDriverEntryPointByVersion(#f, &call, 12000, 0) && call && !((decltype(&f))call)(__VA_ARGS__))
  CUmemAllocationProp kind{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory = 0;
  CUdeviceptr base = 0;
  size_t page = 0;
  if (cudaSetDevice(0) || !DRIVER(cuMemGetAllocationGranularity, &page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM))
    return cudaGetLastError(), nullptr;
  size = (size + page - 1) / page * page;
  const bool mapped = DRIVER(cuMemAddressReserve, &base, size + 2 * page, page, 0, 0) &&
                      DRIVER(cuMemCreate, &memory, size, &kind, 0) && DRIVER(cuMemMap, base + page, size, 0, memory, 0) &&
                      DRIVER(cuMemSetAccess, base + page, size, &access, 1);
  return mapped ? (char*)(base + page) : nullptr;
}

// A copy of a buffer of the host, or else scratch memory full of 0xff, which makes a float NaN. Operands and results
// have different bytes in their red zones, so that a kernel that copies one zone into another changes it.
struct Buffer {
  std::string name;
  int zone_byte;
  size_t size;
  void* original;
  char* data = nullptr;
  long before = RED_ZONE, after = RED_ZONE;  // The sizes of the red zones.

  Buffer(const char* label, int fill, size_t bytes, void* from = nullptr)
      : name(label), zone_byte(fill), size(bytes), original(from) {
    size_t whole = std::max<size_t>(size + 2 * RED_ZONE, 1);
    if (RED_ZONE > 0 && (data = between_guards(whole))) {
      if (guards_the_end) data += (whole - size - !size) / 256 * 256, after = size ? -size % 256 : 256;
      else before = 0;
    } else {
      if (RED_ZONE > 0) std::printf("%s has no guard pages, so a stray read will not show\n", label);
      const cudaError_t status = cudaMalloc((void**)&data, whole);
      if (status == cudaErrorMemoryAllocation) std::printf("the device has no room for %s\n", label), std::exit(77);
      check(status, "cudaMalloc");
      data += RED_ZONE;
    }
    check(cudaMemset(data - before, zone_byte, before + size + after), "cudaMemset");
    if (size > 0 && !original) check(cudaMemset(data, 0xff, size), "cudaMemset");
    if (size > 0 && original) check(cudaMemcpy(data, original, size, cudaMemcpyHostToDevice), "cudaMemcpy");
    await("the upload");
  }

  template <class T = void>
  T* at(size_t byte = 0) const { return (T*)(data + byte); }

  void collect() const {
    for (const auto& [start, length] : {std::make_pair(-before, before), std::make_pair(long(size), after)}) {
      std::vector<unsigned char> zone(length);
      if (!zone.empty()) check(cudaMemcpy(zone.data(), data + start, zone.size(), cudaMemcpyDeviceToHost), "cudaMemcpy");
      for (long i = 0; i < length; ++i) {
        if (zone[i] == zone_byte) continue;
        throw std::runtime_error("write at byte " + std::to_string(start + i) + " of " + name + ", which has " +
                                 std::to_string(size));
      }
    }
    if (size > 0 && original) check(cudaMemcpy(original, data, size, cudaMemcpyDeviceToHost), "cudaMemcpy");
  }
};

}  // namespace gpu
)";

}  // namespace detail

class DeviceProgram : public Program {
 public:
  explicit DeviceProgram(Run& run) : Program(run), job_(run) {
    define(
        "// What the program makes lasts until it ends, which LeakSanitizer would turn into a failure.\n"
        "extern \"C\" int __lsan_is_turned_off() { return 1; }\n");
  }

  /// Makes the program exit with 77 where there is no device, and defines the helpers in its namespace `gpu`.
  void needs_device() {
    define(fmt::format("constexpr bool guards_the_end = {};  // Or else the front, of each buffer on the device.\n",
                       job_.placement() == Placement::end));
    define(detail::device_helpers);
    setup = "gpu::require_device();\n";
  }

  /// The variable of the `gpu::Buffer` that holds all of `run.buffer(id)`.
  std::string upload(ValueId id) {
    const std::string original = buffer(id);
    if (!copies_.contains(original)) {
      copies_[original] = allocate("device_" + original, job_.graph().values[id].name,
                                   fmt::format("{}, {}", job_.buffer(id).size(), original), job_.graph().is_leaf(id));
    }
    return copies_[original];
  }

  /// The variable of a new `gpu::Buffer`. `size` is an expression.
  std::string device_scratch(const std::string& name, const std::string& size, const std::string& stem = "scratch") {
    return allocate(stem, name, size, false);
  }

  /// Opens the statements of a launch. Its step's contract sets the bounds that the program checks.
  void begin(const Step& step) {
    job_.announce(step);
    std::vector<std::string> nodes;
    for (const Index index : step.nodes) {
      const Node& node = job_.graph().nodes[index];
      nodes.push_back(fmt::format("{} = {}", job_.graph().values[node.result()].name, node.op));
    }
    body += "\n";
    comment(fmt::format("{}: {}", step.label(), fmt::join(nodes, ", ")));
  }

  void await(const Step& step) { say("gpu::await({});", cpp_string(step.label())); }

  /// Checks the red zones and brings every tensor back, and then ends the run.
  [[noreturn]] void collect() {
    body += "\n";
    for (const std::string& each : allocated_) say("{}.collect();", each);
    finish();
  }

 private:
  std::string allocate(const std::string& stem, const std::string& name, const std::string& arguments, bool is_leaf) {
    allocated_.push_back(variable(stem));
    say("const gpu::Buffer {}({}, {:#x}, {});", allocated_.back(), cpp_string(name),
        red_zone_byte(is_leaf, results_and_scratch_), arguments);
    results_and_scratch_ += is_leaf ? 0 : 1;
    return allocated_.back();
  }

  Run& job_;
  std::map<std::string, std::string> copies_;
  std::vector<std::string> allocated_;
  std::size_t results_and_scratch_ = 0;
};

}  // namespace ulphound::cuda
