// Builds a launch for the emulator, with the C++ compiler.
#pragma once

#include <span>

#include "emulator.hpp"
#include "runtime/unit.hpp"

namespace ulphound::cuda::detail {

class HostModule {
 public:
  /// Throws Refusal.
  HostModule(const Launch& launch, Emulator& emulator);

  /// For a launch with the same key. Returns the CUDA status, and throws Stop if a kernel went wrong.
  int call(const Launch& launch, const Schedule& schedule) const;

 private:
  Module module_;
  Emulator* emulator_;
  ulphound_host::Ports ports_;
  std::span<std::byte> static_shared_;
};

}  // namespace ulphound::cuda::detail
