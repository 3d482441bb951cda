// Chains of pointwise operations: alone, or as the epilogue of a convolution or a matmul.
#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "operation_graph.hpp"
#include "plan.hpp"

namespace ulphound::cudnn {

/// What pointwise operations read and write. They compute in f32 only.
inline constexpr DTypeSet fusable_dtypes{f32, f16, bf16, f8e4m3, f8e5m2};
/// How often a launch may be repeated over slices of its tensors.
inline constexpr Index most_slices = 1024;

/// The value that the chain has reached.
struct Carried {};

struct Link {
  using Operand = std::variant<Carried, View, double>;

  Function function;
  std::vector<Operand> operands;
};

/// What becomes of a value: the functions that it passes through, and where it is stored.
struct Epilogue {
  std::vector<Link> links;
  View result;

  /// The result, and then each operand in memory.
  std::vector<View*> views();
  Epilogue after(const std::vector<Link>& first) const;
  /// For a head that sees the result in another shape.
  Epilogue seen_as(const Shape& shape) const;
};

/// Refuses a node that would have pointwise operations read or write other dtypes than they can.
void require_fusable(DTypeSet dtypes, const Node& node);

/// The links that compute a pointwise node. Its operand `carried` is the chain's value, unless that is `omitted`.
std::vector<Link> links_of(const Plan& plan, const Node& node, ValueId carried);

/// Whether the manual lets `operand` broadcast to `result`. For [B,M,N] it lists [B,1,N] and [B,M,1]. For an image it
/// lists one number for each index of the axis `channels`, and one for each pixel. A scalar is always allowed.
bool is_documented_broadcast(const Shape& operand, const Shape& result, Index channels);

/// Passes the result of an operation through an epilogue, and stores it.
void add_epilogue(OperationGraph& graph, GraphTensor carried, const Epilogue& epilogue);

/// Launches a chain whose first link reads only memory.
void launch_chain(Plan& plan, const Epilogue& chain, bool is_helper = false);

/// Launches a head with the links that its own op asks for, such as a bias, and then an epilogue. If those of its own
/// do not fuse, they get a launch of their own, and the sums wait for it unrounded.
void launch_with(Plan& plan, const std::vector<Link>& own, const Epilogue& epilogue,
                 const std::function<void(const Epilogue&)>& launch_head);

}  // namespace ulphound::cudnn
