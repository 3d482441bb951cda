// A plan as a program that needs only oneDNN.
#pragma once

#include <string>

#include "plan.hpp"

namespace ulphound::onednn {

/// What the worker set before it planned.
struct Settings {
  std::string isa;
  int threads = 0;  ///< 0 where the adapter cannot set them.
};

/// Plans the graph, and ends the run with its program. A call that kills the worker first is left behind as a draft.
[[noreturn]] void transcribe(Run& run, const Settings& settings);

}  // namespace ulphound::onednn
