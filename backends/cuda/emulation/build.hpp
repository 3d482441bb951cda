// Builds a launch for the emulator, with the C++ compiler.
#pragma once

#include <filesystem>

#include "ulphound/cuda/launch.hpp"

namespace ulphound::cuda::detail {

/// A shared object with the launch's entry point. Throws Refusal.
std::filesystem::path host_library(const Launch& launch);

}  // namespace ulphound::cuda::detail
