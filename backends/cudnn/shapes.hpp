// Compares the extents that cuDNN gives a sliding window's result with ours.
#pragma once

#include <functional>

#include "operation_graph.hpp"
#include "ulphound/ops/window.hpp"

namespace ulphound::cudnn {

/// Adds an operation that slides a window over x, and returns its result.
using Sliding = std::function<GraphTensor(OperationGraph&, const Window&, const GraphTensor& x)>;

/// The window, with the extents that the case gives the tensors on either side of it.
Window between(Window window, const View& input, const View& output);

/// The library infers no shapes, but it refuses an operation whose result has the wrong one. So the extent that it
/// means is the one that it takes. Ends the run with a `mismatch` if that is not the window's.
void confirm_extents(const Target& target, const Node& node, const Window& window, const Sliding& sliding);

/// A packed f32 tensor with one image and one channel.
View one_line(Index extent);

/// The same window, for tensors that are seen `as_image`.
Window over_image(Window window);

}  // namespace ulphound::cudnn
