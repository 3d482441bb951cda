// Buffers that lie against a guard page, with poison in the slack on their other side.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "ulphound/backend/job.hpp"

namespace ulphound::detail {

/// Whole pages between two inaccessible regions. These are wide, so that a far miss is still traced to its buffer.
class Mapping {
 public:
  static constexpr std::size_t guard = std::size_t{1} << 20;

  explicit Mapping(std::size_t size)
      : size_(size), base_(::mmap(nullptr, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (base_ != MAP_FAILED && ::mprotect(pages().data(), size, PROT_READ | PROT_WRITE) == 0) return;
    if (base_ != MAP_FAILED) ::munmap(base_, size_ + 2 * guard);
    throw std::bad_alloc();
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { ::munmap(base_, size_ + 2 * guard); }

  std::span<std::byte> pages() const { return {static_cast<std::byte*>(base_) + guard, size_}; }

 private:
  std::size_t size_;
  void* base_;
};

struct GuardedBuffer {
  std::string name;
  std::unique_ptr<Mapping> mapping;
  std::span<std::byte> bytes;
  std::byte poison{};

  /// How far an address is from the buffer: 0 for the byte after it, -1 for the byte before.
  std::ptrdiff_t distance(const std::byte* address) const {
    return address - (address < bytes.data() ? bytes.data() : bytes.data() + bytes.size());
  }

  bool owns(const std::byte* address) const {
    const std::span<std::byte> pages = mapping->pages();
    return address >= pages.data() - Mapping::guard && address < pages.data() + pages.size() + Mapping::guard;
  }

  /// The distance of a byte of the slack that is no longer poison.
  std::optional<std::ptrdiff_t> stray_write() const {
    const std::span<std::byte> pages = mapping->pages();
    const auto before = static_cast<std::size_t>(bytes.data() - pages.data());
    for (const std::span<std::byte> slack : {pages.first(before), pages.subspan(before + bytes.size())}) {
      // A run equals itself shifted by one only if all its bytes are the same, and memcmp is quick.
      if (slack.empty() || (slack[0] == poison && std::memcmp(slack.data(), slack.data() + 1, slack.size() - 1) == 0)) {
        continue;
      }
      return distance(&*std::ranges::find_if(slack, [&](std::byte b) { return b != poison; }));
    }
    return std::nullopt;
  }
};

/// Hands out guarded buffers, and keeps their mappings for later runs: mapping costs more than a small kernel.
class BufferPool {
 public:
  GuardedBuffer& acquire(std::string name, std::size_t size, Placement placement, std::byte poison) {
    static const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    const std::size_t mapped = std::max<std::size_t>((size + page - 1) / page, 1) * page;
    auto spare = spare_.extract(mapped);
    spare_bytes_ -= spare ? mapped : 0;
    auto mapping = spare ? std::move(spare.mapped()) : std::make_unique<Mapping>(mapped);
    const std::span<std::byte> pages = mapping->pages();
    std::memset(pages.data(), std::to_integer<int>(poison), pages.size());
    const std::span<std::byte> bytes = placement == Placement::end ? pages.last(size) : pages.first(size);
    return live_.emplace_back(GuardedBuffer{std::move(name), std::move(mapping), bytes, poison});
  }

  void release_all() {
    constexpr std::size_t most_spare_bytes = std::size_t{64} << 20;
    for (GuardedBuffer& buffer : live_) {
      const std::size_t size = buffer.mapping->pages().size();
      spare_bytes_ += size;
      spare_.emplace(size, std::move(buffer.mapping));
    }
    live_.clear();
    if (spare_bytes_ > most_spare_bytes) {
      spare_.clear();
      spare_bytes_ = 0;
    }
  }

  const std::deque<GuardedBuffer>& live() const { return live_; }

 private:
  std::deque<GuardedBuffer> live_;
  std::multimap<std::size_t, std::unique_ptr<Mapping>> spare_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace ulphound::detail
