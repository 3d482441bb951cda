// Operands for which NVIDIA documents another result than the op's. Only a run's own values can show them.
#pragma once

#include <functional>

#include "plan.hpp"

namespace ulphound::cudnn {

/// Call it once the plan has run. Refuses the case if a function was given such an operand. `elements_of` reads a
/// value back from the device.
void require_within_domains(const Plan& plan, const std::function<Tensor(const View&)>& elements_of);

}  // namespace ulphound::cudnn
