// A value's elements in a guarded buffer: putting them there, taking them out, and checking what lies between them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ulphound/backend/guarded.hpp"
#include "ulphound/backend/memory_fault.hpp"

namespace ulphound::detail {

/// NaN in every float format.
inline constexpr std::byte float_poison{0xff};

/// Any integer can be a right answer, and so hide a missing write. The two placements therefore use different poison.
inline std::byte poison_for(DType dtype, Placement placement) {
  if (is_float(dtype)) return float_poison;
  return placement == Placement::end ? std::byte{0xa5} : std::byte{0x5a};
}

inline bool is_all_finite(const Tensor& tensor) {
  bool finite = true;
  tensor.for_each_real([&](Index, double x) { finite = finite && std::isfinite(x); });
  return finite;
}

/// A value, and where its elements lie in its guarded buffer.
struct Placed {
  const Value* value = nullptr;
  GuardedBuffer* buffer = nullptr;
  Ints offsets;  ///< Of each element. Empty where they are row-major from the buffer's start.

  /// The slots that are watched for stray writes: all of the buffer's, or in a vast one those near an element.
  void for_each_watched_slot(const auto& visit) const {
    const auto slots = static_cast<Index>(buffer->bytes.size() / size_of(value->type.dtype));
    const Index margin = is_vast(value->type.shape, value->layout) ? 64 : slots;
    Ints sorted = margin == slots ? Ints{0} : offsets;
    std::ranges::sort(sorted);
    Index next = 0;
    for (const Index offset : sorted) {
      for (next = std::max(next, offset - margin); next < std::min(offset + margin, slots); ++next) visit(next);
    }
  }

  void poison_watched_slots() const {
    const std::size_t size = size_of(value->type.dtype);
    for_each_watched_slot(
        [&](Index slot) { std::ranges::fill(buffer->bytes.subspan(slot * size, size), buffer->poison); });
  }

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

  bool holds(const Tensor& tensor) const {
    if (!offsets.empty()) return read_elements() == tensor;
    return tensor.bytes.empty() || std::memcmp(buffer->bytes.data(), tensor.bytes.data(), tensor.bytes.size()) == 0;
  }

  Tensor read_elements() const {
    Tensor tensor(value->type);
    const std::size_t size = size_of(tensor.type.dtype);
    if (offsets.empty()) std::ranges::copy(dense_bytes(), tensor.bytes.begin());
    for (std::size_t i = 0; i < offsets.size(); ++i)
      copy_element(&tensor.bytes[i * size], buffer->bytes.data() + offsets[i] * size, size);
    return tensor;
  }

  /// Gaps must still hold poison, and the padding of blocks must be zero, of either sign.
  /// Kernels get that zero by multiplying, so beside an infinity it may be NaN.
  std::optional<Reply> check_gaps(const Tensor& elements) const {
    const auto& [name, type, layout] = *value;
    const std::span<std::byte> bytes = buffer->bytes;
    const std::size_t size = size_of(type.dtype);
    if (!layout.is_explicit() && bytes.size() == elements.bytes.size()) return std::nullopt;
    const bool is_sparse = is_vast(type.shape, layout);
    const std::set<Index> scattered(offsets.begin(), is_sparse ? offsets.end() : offsets.begin());
    std::vector<char> used(is_sparse ? 0 : bytes.size() / size);
    if (offsets.empty()) std::fill_n(used.begin(), elements.count(), 1);
    for (std::size_t i = 0; !is_sparse && i < offsets.size(); ++i) used[offsets[i]] = 1;
    const Index stored = storage_size(type.shape, layout);
    const bool may_pad_with_nan = layout.is_blocked() && !is_all_finite(elements);
    std::uint64_t untouched = 0;
    std::memset(&untouched, std::to_integer<int>(buffer->poison), size);
    Tensor one({type.dtype, {}});
    std::optional<Reply> found;
    for_each_watched_slot([&](Index slot) {
      if (found || (is_sparse ? scattered.contains(slot) : used[slot] != 0)) return;
      const bool is_padding = value->layout.is_blocked() && slot >= value->layout.offset && slot < stored;
      std::uint64_t pattern = 0;
      copy_element(&pattern, &bytes[slot * size], size);
      if (pattern == (is_padding ? 0 : untouched)) return;
      one.set_bits(0, pattern);
      if (!is_padding) {
        found = memory_fault::written_gap(value->name, slot);
      } else if (one.real(0) != 0 && !(may_pad_with_nan && std::isnan(one.real(0)))) {
        found = memory_fault::dirty_padding(value->name, element_text(one, 0));
      }
    });
    return found;
  }
};

}  // namespace ulphound::detail
