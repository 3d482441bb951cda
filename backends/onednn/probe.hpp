// Finds which of the documented dtypes this build of oneDNN has on this processor.
#pragma once

#include "ulphound/graph/support.hpp"

namespace ulphound::onednn {

Support probe_support();

}  // namespace ulphound::onednn
