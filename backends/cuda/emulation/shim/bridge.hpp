// What the emulator offers to a module. Both sides compile this header, perhaps with different compilers.
#pragma once

namespace ulphound_host {

inline constexpr unsigned warp_size = 32;

struct Triple {
  unsigned x, y, z;
};

struct Geometry {
  Triple blocks;
  Triple threads;
  unsigned long shared_bytes;
};

/// What a barrier tells each thread.
struct Census {
  int arrived;
  int in_favour;
};

/// What the lanes of a warp brought to a meeting.
struct Lanes {
  unsigned present;
  unsigned long long values[warp_size];  // NOLINT(*-avoid-c-arrays): the shim includes as little as it can.
};

/// An H100's most, with a margin on each side.
struct DynamicShared {
  static constexpr unsigned long most = 227UL * 1024;
  alignas(1024) unsigned char before[1024];  // NOLINT(*-avoid-c-arrays)
  unsigned char bytes[most + 4096];          // NOLINT(*-avoid-c-arrays)
};

class Bridge {
 public:
  /// Runs `body(closure)` once for each thread of the grid.
  virtual void launch(const Geometry& geometry, void (*body)(void*), void* closure) = 0;
  virtual Census barrier(bool vote) = 0;
  /// Waits for the lanes in the mask that have not exited.
  virtual Lanes meet(unsigned mask, unsigned long long value) = 0;
  /// Waits until no thread can go on, and gives the lanes of this warp that wait at the same place.
  virtual unsigned converge(const void* place) = 0;
  /// Lets other threads run.
  virtual void yield() = 0;
  /// The same, now and then, unless the address is the thread's own.
  virtual void before_write(const void* address) = 0;
  virtual bool is_shared(const void* address) = 0;
  /// Ends the launch with a `memory` fault. Outside a kernel it does nothing.
  virtual void bad_access(const char* what, const char* file, unsigned line) = 0;
  /// The module asked for something that is not emulated, so its results mean nothing.
  virtual void lacks(const char* what) = 0;
  virtual const char* name_of(int status) = 0;
  virtual void* allocate(unsigned long size) = 0;
  virtual bool release(void* memory) = 0;

 protected:
  Bridge() = default;
  ~Bridge() = default;
};

/// The variables of a module that the emulator sets.
struct Ports {
  Triple* thread_index;
  Triple* block_index;
  Triple* block_size;
  Triple* grid_size;
  DynamicShared* dynamic_shared;
};

using Attach = Ports(Bridge*);

}  // namespace ulphound_host
