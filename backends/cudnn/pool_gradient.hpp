// The one operation that the front end lacks, in the library's own descriptors.
#pragma once

#include <map>

#include "computation.hpp"
#include "ulphound/ops/window.hpp"

namespace ulphound::cudnn {

/// The operation's tensors, each by its attribute: dy, dx and what it needs of the forward run.
using PoolTensors = std::map<Descriptor::Name, View>;

Computation pool_gradient(const Target& target, cudnnResampleMode_t mode, const Window& window,
                          const PoolTensors& tensors);

}  // namespace ulphound::cudnn
