// The part of an exported program that DeviceMemory plays in a worker: buffers on a device, between red zones.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/backend/program.hpp"
#include "ulphound/cuda/red_zones.hpp"

namespace ulphound::cuda {
namespace detail {

inline constexpr const char* device_helpers = R"(#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

// A stray write shows in the red zones. To see a stray read, build with -DRED_ZONE=0 and run under compute-sanitizer.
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

// A copy of a buffer of the host, or else scratch memory full of 0xff, which makes a float NaN. Operands and results
// have different bytes in their red zones, so that a kernel that copies one zone into another changes it.
struct Buffer {
  std::string name;
  int zone_byte;
  size_t size;
  void* original;
  char* data = nullptr;

  Buffer(const char* label, int fill, size_t bytes, void* from = nullptr)
      : name(label), zone_byte(fill), size(bytes), original(from) {
    const size_t whole = std::max<size_t>(size + 2 * RED_ZONE, 1);
    const cudaError_t status = cudaMalloc((void**)&data, whole);
    if (status == cudaErrorMemoryAllocation) std::printf("the device has no room for %s\n", label), std::exit(77);
    check(status, "cudaMalloc");
    check(cudaMemset(data, zone_byte, whole), "cudaMemset");
    data += RED_ZONE;
    check(cudaMemset(data, 0xff, size), "cudaMemset");
    if (original) check(cudaMemcpy(data, original, size, cudaMemcpyHostToDevice), "cudaMemcpy");
    await("the upload");
  }

  template <class T = void>
  T* at(size_t byte = 0) const { return (T*)(data + byte); }

  void collect() const {
    std::vector<unsigned char> zone(RED_ZONE);
    for (const long start : {-long(RED_ZONE), long(size)}) {
      check(cudaMemcpy(zone.data(), data + start, zone.size(), cudaMemcpyDeviceToHost), "cudaMemcpy");
      for (long i = 0; i < RED_ZONE; ++i) {
        if (zone[i] == zone_byte) continue;
        throw std::runtime_error("write at byte " + std::to_string(start + i) + " of " + name + ", which has " +
                                 std::to_string(size));
      }
    }
    if (original) check(cudaMemcpy(original, data, size, cudaMemcpyDeviceToHost), "cudaMemcpy");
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
