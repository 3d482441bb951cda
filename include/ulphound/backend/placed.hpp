// A value's elements in a guarded buffer: putting them there, taking them out, and checking what lies between them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ulphound/backend/guarded.hpp"
#include "ulphound/backend/harm.hpp"

namespace ulphound::detail {

/// NaN in every float format.
inline constexpr std::byte float_poison{0xff};

/// Every integer pattern is some test's right answer, so the two placements use two.
inline std::byte poison_for(DType dtype, Placement placement) {
  if (is_float(dtype)) return float_poison;
  return placement == Placement::end ? std::byte{0xa5} : std::byte{0x5a};
}

inline bool is_all_finite(const Tensor& tensor) {
  bool finite = true;
  tensor.for_each_real([&](Index, double x) { finite = finite && std::isfinite(x); });
  return finite;
}

struct Placed {
  const Value* value = nullptr;
  GuardedBuffer* buffer = nullptr;
  Ints offsets;  ///< Of each element. Empty where they are row-major from the buffer's start.

  /// Writes the elements, and zeros in the padding of blocks.
  void put(const Tensor& tensor) const {
    const auto& [name, type, layout] = *value;
    const std::size_t size = size_of(type.dtype);
    std::byte* base = buffer->bytes.data();
    if (layout.is_blocked())
      std::fill(base + layout.offset * size, base + storage_size(type.shape, layout) * size, std::byte{0});
    if (offsets.empty()) std::ranges::copy(tensor.bytes, base);
    for (std::size_t i = 0; i < offsets.size(); ++i)
      copy_element(base + offsets[i] * size, &tensor.bytes[i * size], size);
  }

  /// The bytes of row-major elements.
  std::span<std::byte> dense_bytes() const {
    return buffer->bytes.first(value->type.count() * size_of(value->type.dtype));
  }

  Tensor lifted() const {
    Tensor tensor(value->type);
    const std::size_t size = size_of(tensor.type.dtype);
    if (offsets.empty()) std::ranges::copy(dense_bytes(), tensor.bytes.begin());
    for (std::size_t i = 0; i < offsets.size(); ++i)
      copy_element(&tensor.bytes[i * size], buffer->bytes.data() + offsets[i] * size, size);
    return tensor;
  }

  /// Gaps must still hold poison, and the padding of blocks must be zero, of either sign.
  /// Kernels get that zero by multiplying, so beside an infinity it may be NaN.
  std::optional<std::string> harm_between(const Tensor& elements) const {
    const auto& [name, type, layout] = *value;
    const std::span<std::byte> bytes = buffer->bytes;
    const std::size_t size = size_of(type.dtype);
    if (!layout.is_explicit() && bytes.size() == elements.bytes.size()) return std::nullopt;
    std::vector<char> used(bytes.size() / size);
    if (offsets.empty()) std::fill_n(used.begin(), elements.count(), 1);
    for (const Index offset : offsets) used[offset] = 1;
    const Index stored = storage_size(type.shape, layout);
    const bool may_pad_with_nan = layout.is_blocked() && !is_all_finite(elements);
    std::uint64_t untouched = 0;
    std::memset(&untouched, std::to_integer<int>(buffer->poison), size);
    Tensor one({type.dtype, {}});
    for (Index slot = 0; slot < std::ssize(used); ++slot) {
      if (used[slot] != 0) continue;
      const bool is_padding = layout.is_blocked() && slot >= layout.offset && slot < stored;
      std::uint64_t pattern = 0;
      copy_element(&pattern, &bytes[slot * size], size);
      if (pattern == (is_padding ? 0 : untouched)) continue;
      if (!is_padding) return harm::written_gap(name, slot);
      one.set_bits(0, pattern);
      if (one.real(0) != 0 && !(may_pad_with_nan && std::isnan(one.real(0))))
        return harm::dirty_padding(name, element_text(one, 0));
    }
    return std::nullopt;
  }
};

}  // namespace ulphound::detail
