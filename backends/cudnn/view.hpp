// Tensors as a plan knows them, before they have addresses. Seeing one another way never moves an element.
#pragma once

#include <optional>
#include <vector>

#include "ulphound/graph/graph.hpp"

namespace ulphound::cudnn {

/// One of the case's values, or else one of the plan's own buffers.
struct Storage {
  ValueId value = omitted;
  Index scratch = -1;
  Index alignment = 256;  ///< Of element 0, in bytes.
  Index step = 0;         ///< The bytes by which element 0 moves each time that a launch is repeated.
  bool operator==(const Storage&) const = default;
};

struct View {
  DType dtype = f32;
  Shape shape;
  Ints strides;
  Storage storage;

  Index rank() const { return std::ssize(shape); }
  bool operator==(const View&) const = default;
};

/// Such as "f32[2,3][3,1]".
std::string to_string(const View& view);
std::string to_string(const std::vector<View>& views);

/// The alignment to tell cuDNN of. The front end's default of 16 bytes is the most that engines are written for.
inline Index declared_alignment(const View& view) { return std::min<Index>(view.storage.alignment, 16); }

/// The axes, outermost first.
Ints axis_order(const View& view);

View permuted(const View& view, const Ints& axes);
/// With its last two axes swapped.
View transposed(const View& view);

/// With leading axes of size 1, as broadcasting adds them.
View raised(View view, Index rank);

/// The same elements, in the same order, in another shape. Nothing if no strides can do that.
std::optional<View> try_reshape(const View& view, const Shape& shape);
/// The same, but it refuses.
View reshaped(const View& view, const Shape& shape);

/// An operand that broadcasts to `from`, as one that broadcasts to `to`, which is `from` in another shape.
View rebroadcast(const View& view, const Shape& from, const Shape& to);

/// cuDNN tells a layout by the strides of all its axes, even those of size 1. An operand that the adapter has given
/// such axes, as a bias is, takes for them the strides that a packed tensor in the order of `model` would have.
View ordered_like(View view, const View& model);

/// A vector as an operand that broadcasts along all but the channels of `image`.
View per_channel(const View& vector, const View& image);

/// A line, [N,C,W], as an image of one row. The manual has pools and fused convolutions only over two or three axes.
View as_image(View view);

/// The axes of an image in the order of NHWC, outermost first.
Ints channels_last(Index rank);

/// Whether a tensor has no gaps, and its axes in this order. An axis of size 1 may have any stride.
bool is_packed(const View& view, const Ints& order);

/// The result and then the operands of an elementwise op, in the fewest axes, and those in the result's order.
std::vector<View> folded(std::vector<View> views);

/// The first slice along the first axis, for a launch that is repeated over the others.
View first_slice(View view);

}  // namespace ulphound::cudnn
