// The backends `cuda`, `cuda-host` and `cuda-compile`: one library of kernels, in the three modes.
#pragma once

#include "ulphound/cuda/backend.hpp"

namespace ulphound::cuda::library {

/// The `main` of a worker. A first argument that is no flag names a fault to plant.
int serve(Mode mode, int argc, char** argv);

}  // namespace ulphound::cuda::library
