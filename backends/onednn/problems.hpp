// How each op becomes a oneDNN primitive.
#pragma once

#include <optional>

#include "plan.hpp"

namespace ulphound::onednn {

std::optional<algorithm> eltwise_algorithm(const Node& node);
std::optional<algorithm> binary_algorithm(const Node& node);

/// The shape with axes of size 1 put before it, up to a rank.
Shape raised_to(Shape shape, Index rank);

/// Plans the node as a reorder, if it is one.
bool plan_as_reorder(Plan& plan, const Node& node);

/// `result` is the value that the primitive will store: the node's own, or that of the last op fused into it.
Problem problem_for(Plan& plan, const Node& node, const Value& result);

}  // namespace ulphound::onednn
