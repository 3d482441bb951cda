// The dtypes that oneDNN's developer guide lists. A use that it forbids is refused, even if the library would take it,
// since a failure there would be no fault of the library's.
#pragma once

#include <string>
#include <vector>

#include "ulphound/backend/backend.hpp"

namespace ulphound::onednn {

inline constexpr DTypeSet int8{i8, u8};

/// The dtypes that the guide lists for each op. A given processor has only some of them.
const std::vector<Signature>& documented_signatures();

/// Throws `unsupported` unless the guide lists the node's operand dtypes with this result.
void require_documented(const Graph& graph, const Node& node, DType result);

/// "conv of u8 by f32 giving f32"
std::string dtypes_text(const Graph& graph, const Node& node, DType result);

}  // namespace ulphound::onednn
