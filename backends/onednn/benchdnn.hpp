// A primitive as a command line for benchdnn, oneDNN's own tester, in the syntax of 3.13.
#pragma once

#include <string>
#include <vector>

#include "program.hpp"
#include "ulphound/backend/program.hpp"

namespace ulphound::onednn {

/// Runs the line and offers it as benchdnn.txt, or says why there is none. `passed_over` are the implementations that
/// come before a pinned one.
void offer_benchdnn(Program& program, const Call& call, const Settings& settings, bool in_place,
                    const std::vector<std::string>& passed_over);

/// The same for a plan, which must have one primitive beside its helpers.
void offer_benchdnn(Program& program, const Plan& plan, const Settings& settings);

}  // namespace ulphound::onednn
