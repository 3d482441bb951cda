// Tensors as oneDNN sees them, and other views of the same bytes.
#pragma once

#include <optional>

#include "api.hpp"

namespace ulphound::onednn {

struct Memory {
  Type type;
  Desc desc;
  /// Set where the layout is plain and known. A view is then built from these very strides, because the library's
  /// own reshape would tidy those of unit axes.
  std::optional<Ints> strides;
  void* data = nullptr;
  /// The case did not state the layout, so the adapter may reorder it to any other.
  bool is_free = false;

  bool is_row_major() const { return strides == row_major_strides(type.shape); }
  bool repeats_elements() const { return strides && overlaps_itself(type.shape, Layout::strided(*strides)); }
};

/// Describes a strided or blocked layout. A scalar gets one axis, as oneDNN has no rank 0.
Memory memory_in(const Type& type, const Layout& layout);

inline Memory row_major(const Type& type) { return memory_in(type, made_explicit({}, type.shape)); }

/// A descriptor that leaves the layout to the primitive.
Desc any_layout(const Type& type);

/// The same elements in another shape. Nothing, if that cannot be said without moving them.
std::optional<Memory> reshaped(const Memory& memory, const Shape& shape);

/// Axis i of the view is axis order[i] of the memory.
Memory permuted(const Memory& memory, const Ints& order);

/// The shape with axes of size 1 put before it, up to a rank.
Shape raised_to(Shape shape, Index rank);

}  // namespace ulphound::onednn
