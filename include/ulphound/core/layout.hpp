// How a tensor's elements lie in memory: strided, blocked, or as the library likes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/core/shape.hpp"

namespace ulphound {

/// `size` neighbours along `axis` that are stored together.
struct Block {
  Index axis = 0;
  Index size = 1;
  bool operator==(const Block&) const = default;
};

struct Layout {
  enum class Kind : std::uint8_t {
    unstated,  ///< Row-major for a leaf or an output; the library's choice for a hidden value.
    any,       ///< The library's choice. The data crosses to the adapter in row-major order.
    strided,
    blocked,  ///< Blocked axes are padded with zeros to a whole number of blocks.
  };

  Kind kind = Kind::unstated;
  Ints strides;               ///< Strided: in elements.
  Ints order;                 ///< Blocked: the axes, outermost first.
  std::vector<Block> blocks;  ///< Blocked: the innermost levels, outermost first.
  Index offset = 0;           ///< Where element 0 lies in the buffer.

  static Layout any() { return {Kind::any, {}, {}, {}, 0}; }
  static Layout strided(Ints strides, Index offset = 0) { return {Kind::strided, std::move(strides), {}, {}, offset}; }
  static Layout blocked(Ints order, std::vector<Block> blocks) {
    return {Kind::blocked, {}, std::move(order), std::move(blocks), 0};
  }

  bool is_strided() const { return kind == Kind::strided; }
  bool is_blocked() const { return kind == Kind::blocked; }
  bool is_explicit() const { return is_strided() || is_blocked(); }
  bool operator==(const Layout&) const = default;
};

/// Strides that pack the axes without gaps, `order` listing them outermost first.
inline Ints packed_strides(const Shape& shape, const Ints& order) {
  const Ints sorted = row_major_strides(take(shape, order));
  Ints strides(shape.size());
  for (std::size_t i = 0; i < order.size(); ++i) strides[order[i]] = sorted[i];
  return strides;
}

inline Layout channels_last(const Shape& shape) {
  Ints order = first_integers(std::ssize(shape));
  if (order.size() > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return Layout::strided(packed_strides(shape, order));
}

/// The rank is 2 or more.
inline Layout last_axes_swapped(const Shape& shape) {
  Ints order = first_integers(std::ssize(shape));
  std::swap(order[order.size() - 2], order.back());
  return Layout::strided(packed_strides(shape, order));
}

/// The layout with nothing left open: row-major where the case does not say.
inline Layout made_explicit(const Layout& layout, const Shape& shape) {
  return layout.is_explicit() ? layout : Layout::strided(row_major_strides(shape), layout.offset);
}

/// A blocked layout in oneDNN's letters: "aBcd8b" is nChw8c.
inline std::string block_tag(const Layout& layout) {
  std::string tag;
  for (const Index axis : layout.order) {
    const bool split = std::ranges::any_of(layout.blocks, [&](const Block& block) { return block.axis == axis; });
    tag += static_cast<char>((split ? 'A' : 'a') + axis);
  }
  for (const Block& block : layout.blocks) tag += fmt::format("{}{}", block.size, static_cast<char>('a' + block.axis));
  return tag;
}

/// The distances, in elements, from element 0 down to the lowest address of a strided tensor and up to the highest.
inline std::pair<Index, Index> reach(const Shape& shape, const Ints& strides) {
  std::pair<Index, Index> ends{0, 0};
  if (element_count(shape) == 0) return ends;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? ends.first : ends.second) += (shape[axis] - 1) * std::abs(strides[axis]);
  }
  return ends;
}

/// The axes, innermost first. Among equal strides an axis of size 1 comes first, as it takes no room.
inline Ints axes_by_stride(const Shape& shape, const Ints& strides) {
  Ints axes = first_integers(std::ssize(shape));
  std::ranges::sort(axes, {}, [&](Index axis) { return std::tuple(std::abs(strides[axis]), shape[axis] > 1, -axis); });
  return axes;
}

namespace detail {

/// How many blocks each axis has.
inline Shape outer_shape(Shape shape, const Layout& layout) {
  for (const Block& block : layout.blocks) shape[block.axis] = (shape[block.axis] + block.size - 1) / block.size;
  return shape;
}

inline Index block_volume(const Layout& layout) {
  Index volume = 1;
  for (const Block& block : layout.blocks) volume *= block.size;
  return volume;
}

/// A quick, sufficient test for overlap: an axis has stride 0, or steps along two axes reach the same address.
inline bool two_axes_meet(const Shape& shape, const Ints& strides) {
  for (std::size_t a = 0; a < shape.size(); ++a) {
    if (strides[a] == 0 && shape[a] > 1) return true;
    for (std::size_t b = 0; b < a; ++b) {
      const Index unit = std::gcd(strides[a], strides[b]);
      if (unit != 0 && std::abs(strides[b]) / unit < shape[a] && std::abs(strides[a]) / unit < shape[b]) return true;
    }
  }
  return false;
}

}  // namespace detail

/// Where each element lies in the buffer, in logical row-major order.
inline Ints element_offsets(const Shape& shape, const Layout& layout) {
  if (!layout.is_blocked()) return strided_positions(shape, made_explicit(layout, shape).strides, layout.offset);
  const Ints outer = packed_strides(detail::outer_shape(shape, layout), layout.order);
  return sum_over_axes(shape, layout.offset, [&](Index axis, Index i) {
    Index offset = 0;
    Index stride = 1;
    for (auto block = layout.blocks.rbegin(); block != layout.blocks.rend(); stride *= block->size, ++block) {
      if (block->axis != axis) continue;
      offset += i % block->size * stride;
      i /= block->size;
    }
    return offset + i * outer[axis] * stride;
  });
}

/// How many elements the buffer holds, gaps and padding included.
inline Index storage_size(const Shape& shape, const Layout& layout) {
  if (element_count(shape) == 0) return layout.offset;
  if (layout.is_strided()) return layout.offset + reach(shape, layout.strides).second + 1;
  return layout.offset + element_count(detail::outer_shape(shape, layout)) * detail::block_volume(layout);
}

/// Whether two elements share an address.
inline bool overlaps_itself(const Shape& shape, const Layout& layout) {
  if (!layout.is_strided() || element_count(shape) == 0) return false;
  Index spanned = 0;
  bool nested = true;
  for (const Index axis : axes_by_stride(shape, layout.strides)) {
    nested = nested && (shape[axis] == 1 || std::abs(layout.strides[axis]) > spanned);
    spanned += (shape[axis] - 1) * std::abs(layout.strides[axis]);
  }
  if (nested) return false;
  // These tests find nearly every overlap without listing the addresses, which may take gigabytes.
  if (spanned + 1 < element_count(shape) || detail::two_axes_meet(shape, layout.strides)) return true;
  Ints offsets = element_offsets(shape, layout);
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) != offsets.end();
}

/// A tensor of up to this many elements may have vast strides, which reach past 2^32 elements.
inline constexpr Index max_scattered_elements = Index{1} << 16;

/// Whether a few elements lie so far apart that their buffer is nearly all address space, and hardly any memory.
inline bool is_vast(const Shape& shape, const Layout& layout) {
  return layout.is_strided() && element_count(shape) <= max_scattered_elements &&
         storage_size(shape, layout) > max_bounded_elements;
}

inline void check_layout(const Shape& shape, const Layout& layout) {
  const Index limit =
      layout.is_strided() && element_count(shape) <= max_scattered_elements ? 8 * max_elements : max_elements;
  require(layout.offset >= 0 && layout.offset <= limit, "the offset must be between 0 and {}", limit);
  require(layout.kind != Layout::Kind::any || layout.offset == 0, "a layout of [any] has no offset");
  if (layout.is_strided()) {
    require(layout.strides.size() == shape.size(), "{} strides for {} axes", layout.strides.size(), shape.size());
    for (const Index stride : layout.strides) {
      require(stride >= -limit && stride <= limit, "stride {} is over the limit of {}", stride, limit);
    }
    const Index below = reach(shape, layout.strides).first;
    require(below <= layout.offset, "these negative strides need an offset of at least +{}", below);
  }
  if (layout.is_blocked()) {
    require(std::ranges::is_permutation(layout.order, first_integers(std::ssize(shape))),
            "the layout must name each of the {} axes once", shape.size());
    Index volume = 1;
    for (const Block& block : layout.blocks) {
      require(block.axis >= 0 && block.axis < std::ssize(shape), "a block is on an axis that the shape lacks");
      require(block.size > 1 && block.size <= 65536 / volume, "blocks must hold from 2 to 65536 elements");
      volume *= block.size;
    }
  }
  require(storage_size(shape, layout) <= limit, "the layout spans more than the limit of {} elements", limit);
}

}  // namespace ulphound
