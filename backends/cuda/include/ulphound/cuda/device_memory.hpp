// A run's buffers on a device, between red zones.
//
// Each tensor's buffer is copied whole, poison and gaps included, and copied back at the end. So the checks for changed
// inputs, written gaps and unwritten outputs are the same code as on a CPU.
#pragma once

#include <link.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/cuda/red_zones.hpp"
#include "ulphound/cuda/status.hpp"

namespace ulphound::cuda {

class DeviceMemory {
 public:
  explicit DeviceMemory(Run& run) : run_(run) {}

  /// As `Run::tensor`, but `data` is a device address. The buffer starts on a multiple of 256 bytes.
  TensorView tensor(ValueId id) {
    TensorView view = run_.tensor(id);
    const std::span<std::byte> host = run_.buffer(id);
    const auto [known, is_new] = places_.try_emplace(host.data());
    if (is_new) {
      known->second = allocate(run_.graph().values[id].name, host.size(), host, run_.graph().is_leaf(id));
      check(cudaMemcpy(known->second, host.data(), host.size(), cudaMemcpyHostToDevice), "cudaMemcpy");
    }
    view.data = known->second + (static_cast<std::byte*>(view.data) - host.data());
    return view;
  }

  /// Poisoned memory that lasts as long as this object. A finding shows its name.
  void* scratch(std::string name, std::size_t size) { return allocate(std::move(name), size, {}, false); }

  /// Checks the red zones, and brings every tensor back. Call it after the last kernel.
  void collect() const {
    await("the last kernel");
    for (const Buffer& buffer : buffers_) {
      const auto zone = static_cast<std::ptrdiff_t>(red_zone());
      check_zone(buffer, buffer.data() - zone, -zone);
      check_zone(buffer, buffer.data() + buffer.size, 0);
      check(cudaMemcpy(buffer.host.data(), buffer.data(), buffer.host.size(), cudaMemcpyDeviceToHost), "cudaMemcpy");
    }
  }

 private:
  /// NaN in every float format.
  static constexpr int poison = 0xff;

  struct Free {
    /// This fails only once the context is lost, which the run has already reported.
    void operator()(void* allocation) const { static_cast<void>(cudaFree(allocation)); }
  };

  struct Buffer {
    std::string name;
    std::unique_ptr<void, Free> allocation;
    std::size_t size = 0;
    std::span<std::byte> host;
    int zone_byte = 0;

    std::byte* data() const { return static_cast<std::byte*>(allocation.get()) + red_zone(); }
  };

  /// compute-sanitizer sees reads too, but only those outside an allocation. Red zones would blind it.
  static std::size_t red_zone() {
    const auto is_sanitizer = [](dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) {
      return std::string_view(library->dlpi_name).ends_with("/libsanitizer-collection.so") ? 1 : 0;
    };
    static const std::size_t size = ::dl_iterate_phdr(is_sanitizer, nullptr) != 0 ? 0 : 16384;
    return size;
  }

  std::byte* allocate(std::string name, std::size_t size, std::span<std::byte> host, bool is_leaf) {
    const std::size_t whole = std::max<std::size_t>(size + 2 * red_zone(), 1);
    void* allocation = nullptr;
    const cudaError_t status = cudaMalloc(&allocation, whole);
    if (status == cudaErrorMemoryAllocation) {
      static_cast<void>(cudaGetLastError());
      unsupported("the device has no room for the {} bytes of {}", size, name);
    }
    check(status, "cudaMalloc");
    const int zone_byte = red_zone_byte(is_leaf, results_and_scratch_);
    results_and_scratch_ += is_leaf ? 0 : 1;
    buffers_.push_back({std::move(name), std::unique_ptr<void, Free>(allocation), size, host, zone_byte});
    check(cudaMemset(allocation, zone_byte, whole), "cudaMemset");
    if (host.empty()) check(cudaMemset(buffers_.back().data(), poison, size), "cudaMemset");
    return buffers_.back().data();
  }

  /// `distance` is that of the zone's first byte, as `memory_fault::overrun` counts it.
  static void check_zone(const Buffer& buffer, const std::byte* start, std::ptrdiff_t distance) {
    std::vector<unsigned char> zone(red_zone());
    check(cudaMemcpy(zone.data(), start, zone.size(), cudaMemcpyDeviceToHost), "cudaMemcpy");
    const auto stray = std::ranges::find_if(zone, [&](unsigned char byte) { return byte != buffer.zone_byte; });
    if (stray == zone.end()) return;
    throw Stop(memory_fault::overrun(Access::write, distance + (stray - zone.begin()), buffer.name));
  }

  Run& run_;
  std::vector<Buffer> buffers_;
  std::size_t results_and_scratch_ = 0;
  std::map<const std::byte*, std::byte*> places_;
};

}  // namespace ulphound::cuda
