// A run's buffers on a device, each with a guard page at one end and a red zone at the other.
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

#include "ulphound/cuda/device_pages.hpp"
#include "ulphound/cuda/red_zones.hpp"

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
      if (!host.empty())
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
      check_zone(buffer, buffer.zones.first(buffer.lead), -static_cast<std::ptrdiff_t>(buffer.lead));
      check_zone(buffer, buffer.zones.subspan(buffer.lead + buffer.size), 0);
      if (!buffer.host.empty())
        check(cudaMemcpy(buffer.host.data(), buffer.data(), buffer.host.size(), cudaMemcpyDeviceToHost), "cudaMemcpy");
    }
  }

 private:
  /// NaN in every float format.
  static constexpr int poison = 0xff;

  static constexpr std::size_t red_zone = 16384;
  /// That of cudaMalloc, on which a kernel may rely.
  static constexpr std::size_t alignment = 256;

  struct Buffer {
    std::string name;
    std::unique_ptr<detail::DevicePages> pages{};
    std::span<std::byte> zones{};  ///< The buffer, with the red zone on each side.
    std::size_t lead = 0;          ///< The size of the first zone.
    std::size_t size = 0;
    std::span<std::byte> host;
    int zone_byte = 0;

    std::byte* data() const { return zones.data() + lead; }
  };

  /// compute-sanitizer sees any access outside an allocation, to the byte. Red zones would blind it.
  static bool is_sanitized() {
    const auto is_sanitizer = [](dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) {
      return std::string_view(library->dlpi_name).ends_with("/libsanitizer-collection.so") ? 1 : 0;
    };
    static const bool found = ::dl_iterate_phdr(is_sanitizer, nullptr) != 0;
    return found;
  }

  /// Sets the buffer's pages and its place in them.
  void place(Buffer& buffer) const {
    const std::size_t zone = is_sanitized() ? 0 : red_zone;
    try {
      buffer.pages = std::make_unique<detail::DevicePages>(std::max<std::size_t>(buffer.size + 2 * zone, 1), zone > 0);
    } catch (const std::bad_alloc&) {
      unsupported("the device has no room for the {} bytes of {}", buffer.size, buffer.name);
    }
    const std::span<std::byte> all = buffer.pages->bytes();
    std::size_t start = zone;
    // Even an empty buffer has an address that is mapped, since a library may ask where it lies.
    const std::size_t room = all.size() - std::max<std::size_t>(buffer.size, 1);
    if (buffer.pages->has_guards()) start = run_.placement() == Placement::front ? 0 : room / alignment * alignment;
    buffer.lead = std::min(start, zone);
    buffer.zones = all.first(std::min(start + buffer.size + zone, all.size())).subspan(start - buffer.lead);
  }

  std::byte* allocate(std::string name, std::size_t size, std::span<std::byte> host, bool is_leaf) {
    Buffer buffer{
        .name = std::move(name), .size = size, .host = host, .zone_byte = red_zone_byte(is_leaf, results_and_scratch_)};
    results_and_scratch_ += is_leaf ? 0 : 1;
    place(buffer);
    check(cudaMemset(buffer.zones.data(), buffer.zone_byte, buffer.zones.size()), "cudaMemset");
    if (host.empty() && size > 0) check(cudaMemset(buffer.data(), poison, size), "cudaMemset");
    return buffers_.emplace_back(std::move(buffer)).data();
  }

  /// `distance` is that of the zone's first byte, as `memory_fault::overrun` counts it.
  static void check_zone(const Buffer& buffer, std::span<const std::byte> on_device, std::ptrdiff_t distance) {
    if (on_device.empty()) return;
    std::vector<unsigned char> zone(on_device.size());
    check(cudaMemcpy(zone.data(), on_device.data(), zone.size(), cudaMemcpyDeviceToHost), "cudaMemcpy");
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
