// Plans a whole graph, with hidden elementwise ops fused into the primitive before them.
#pragma once

#include "plan.hpp"

namespace ulphound::onednn {

/// The option that says how an add is fused: as a "binary" post-op, or as a "sum" where it can be.
inline const OptionSpec fused_add_option{"fused_add", {"binary", "sum"}};

void plan_graph(Plan& plan);

}  // namespace ulphound::onednn
