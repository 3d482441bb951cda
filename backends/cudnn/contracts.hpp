// What an engine's numerical notes promise.
#pragma once

#include <string>
#include <vector>

#include "computation.hpp"

namespace ulphound::cudnn {

using Notes = std::vector<cudnnBackendNumericalNote_t>;

void declare_contracts(Identity& identity);

/// A key of Identity::kernel_contracts, for a kernel that computes these nodes from and into these views.
std::string contract_for(const Notes& notes, Work work, const std::vector<View>& views, const Graph& graph,
                         const Ints& nodes);

}  // namespace ulphound::cudnn
