// A plan as a standalone .cu file.
#pragma once

#include "runtime/machine.hpp"

namespace ulphound::cuda::detail {

/// Ends the run with the program. The kernels are built first, as the program of one that fails to must fail as well.
[[noreturn]] void transcribe(Run& run, Plan& plan, Machine& machine);

}  // namespace ulphound::cuda::detail
