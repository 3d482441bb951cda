// Runs a finished plan: once, or again and again under a clock.
#pragma once

#include "plan.hpp"

namespace ulphound::onednn {

void execute_plan(const Plan& plan, Run& run);

}  // namespace ulphound::onednn
