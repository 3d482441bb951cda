// What oneDNN's developer guide promises and forbids. A use that it forbids is refused here, even if the library
// would take it, since a failure there would be no fault of the library's.
#pragma once

#include <string>
#include <vector>

#include "ulphound/backend/backend.hpp"

namespace ulphound::onednn {

void declare_contracts(Identity& identity);

/// The key in Identity::kernel_contracts for a kernel that runs these nodes; empty for the usual contract.
std::string contract_for(const Graph& graph, const Ints& nodes, const std::string& kernel);

/// The dtypes that the guide lists for each op. A given processor has only some of them.
const std::vector<Signature>& documented_signatures();

/// Throws `unsupported` unless the guide lists the node's operand dtypes with this result.
void require_documented(const Graph& graph, const Node& node, DType result);

/// "conv of u8 by f32 giving f32"
std::string dtypes_text(const Graph& graph, const Node& node, DType result);

}  // namespace ulphound::onednn
