// Ranges of addresses, and their protection.
#include "memory.hpp"

#include <sys/mman.h>

#include <iterator>

namespace ulphound::cuda::doubles {
namespace {

// NOLINTNEXTLINE(performance-no-int-to-ptr): the driver has addresses as integers.
void* pointer_to(Memory::Address address) { return reinterpret_cast<void*>(address); }

/// The last range that starts at or before an address. Null if there is none.
template <class Ranges>
const auto* range_from(const Ranges& ranges, Memory::Address address) {
  const auto after = ranges.upper_bound(address);
  return after == ranges.begin() ? nullptr : &*std::prev(after);
}

}  // namespace

Memory::Opened::Opened(const Memory& memory) : memory_(memory) { memory_.protect(PROT_READ | PROT_WRITE); }
Memory::Opened::~Opened() { memory_.protect(PROT_NONE); }

void Memory::protect(int access) const {
  for (const auto& [start, mapped] : mapped_) {
    if (mapped.is_accessible) ::mprotect(pointer_to(start), mapped.size, access);
  }
}

Memory::Address Memory::reserve(std::size_t size) {
  if (size == 0 || size % granularity != 0) return 0;
  void* wider = ::mmap(nullptr, size + granularity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (wider == MAP_FAILED) return 0;
  const auto base = reinterpret_cast<Address>(wider);
  const std::size_t lead = -base % granularity;
  ::munmap(wider, lead);
  ::munmap(pointer_to(base + lead + size), granularity - lead);
  reserved_[base + lead] = size;
  return base + lead;
}

bool Memory::unreserve(Address start, std::size_t size) {
  const auto inside = mapped_.lower_bound(start);
  if (!reserved_.contains(start) || reserved_[start] != size) return false;
  if (inside != mapped_.end() && inside->first < start + size) return false;
  ::munmap(pointer_to(start), size);
  return reserved_.erase(start) > 0;
}

bool Memory::map(Address start, std::size_t size) {
  const auto* around = range_from(reserved_, start);
  const auto* earlier = range_from(mapped_, start + size - 1);
  if (size == 0 || start % granularity != 0 || size % granularity != 0) return false;
  if (around == nullptr || start + size > around->first + around->second) return false;
  if (earlier != nullptr && earlier->first + earlier->second.size > start) return false;
  mapped_[start] = {size};
  return true;
}

bool Memory::unmap(Address start, std::size_t size) {
  if (!mapped_.contains(start) || mapped_[start].size != size) return false;
  ::madvise(pointer_to(start), size, MADV_DONTNEED);
  return mapped_.erase(start) > 0;
}

bool Memory::set_access(Address start, std::size_t size) {
  if (!mapped_.contains(start) || mapped_[start].size != size) return false;
  return mapped_[start].is_accessible = true;
}

/// As on a card, a kernel that strays a little from such memory is not stopped. Only 256 bytes of alignment are given.
Memory::Address Memory::allocate(std::size_t size) {
  constexpr std::size_t alignment = 256;
  const std::size_t whole = (size + alignment) / granularity * granularity + granularity;
  const Address base = size > capacity - used() ? 0 : reserve(whole);
  if (base == 0 || !map(base, whole) || !set_access(base, whole)) return 0;
  allocated_[base + alignment] = {base, size};
  return base + alignment;
}

bool Memory::free(Address start) {
  const auto allocation = allocated_.extract(start);
  if (allocation.empty()) return false;
  const Address base = allocation.mapped().base;
  return unmap(base, reserved_[base]) && unreserve(base, reserved_[base]);
}

std::size_t Memory::used() const {
  std::size_t sum = 0;
  for (const auto& [start, mapped] : mapped_) sum += mapped.size;
  return sum;
}

bool Memory::is_reserved(const void* address) const {
  const auto at = reinterpret_cast<Address>(address);
  const auto* around = range_from(reserved_, at);
  return around != nullptr && at < around->first + around->second;
}

bool Memory::is_accessible(const void* start, std::size_t size) const {
  const auto at = reinterpret_cast<Address>(start);
  const auto* mapped = range_from(mapped_, at);
  if (mapped == nullptr || !mapped->second.is_accessible) return false;
  const auto allocation = allocated_.lower_bound(mapped->first);
  if (allocation != allocated_.end() && allocation->second.base == mapped->first)
    return at >= allocation->first && at + size <= allocation->first + allocation->second.size;
  return at + size <= mapped->first + mapped->second.size;
}

}  // namespace ulphound::cuda::doubles
