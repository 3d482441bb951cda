// The device's memory. It is the host's, but can be touched only during a copy or a kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace ulphound::cuda::doubles {

class Memory {
 public:
  using Address = std::uintptr_t;

  static constexpr std::size_t granularity = std::size_t{2} << 20;
  static constexpr std::size_t capacity = std::size_t{4} << 30;

  /// While one lives, all that is mapped and accessible can be read and written.
  class Opened {
   public:
    explicit Opened(const Memory& memory);
    Opened(const Opened&) = delete;
    Opened& operator=(const Opened&) = delete;
    ~Opened();

   private:
    const Memory& memory_;
  };

  /// Each returns false, or 0, for a range that breaks the rules of the driver's call of that name.
  Address reserve(std::size_t size);
  bool unreserve(Address start, std::size_t size);
  bool map(Address start, std::size_t size);
  bool unmap(Address start, std::size_t size);
  bool set_access(Address start, std::size_t size);

  /// As cudaMalloc and cudaFree.
  Address allocate(std::size_t size);
  bool free(Address start);

  std::size_t used() const;
  /// Whether an address is the device's, mapped or not.
  bool is_reserved(const void* address) const;
  bool is_accessible(const void* start, std::size_t size) const;

 private:
  struct Mapped {
    std::size_t size = 0;
    bool is_accessible = false;
  };

  struct Allocation {
    Address base = 0;
    std::size_t size = 0;
  };

  void protect(int access) const;

  std::map<Address, std::size_t> reserved_;
  std::map<Address, Mapped> mapped_;
  std::map<Address, Allocation> allocated_;
};

}  // namespace ulphound::cuda::doubles
