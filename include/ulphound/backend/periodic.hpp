// Fills, checks and samples a huge buffer whose contents repeat, with no memory for each element.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <set>
#include <span>

#include "ulphound/core/tensor.hpp"

namespace ulphound::detail {

using ConstBytes = std::span<const std::byte>;

inline void fill_by_repeating(std::span<std::byte> buffer, ConstBytes period) {
  if (buffer.empty() || period.empty()) return;
  std::memcpy(buffer.data(), period.data(), std::min(period.size(), buffer.size()));
  for (std::size_t filled = period.size(); filled < buffer.size(); filled *= 2)
    std::memcpy(&buffer[filled], buffer.data(), std::min(filled, buffer.size() - filled));
}

/// The first byte at or after `from` that differs from the one a period before it, or else the buffer's size.
inline std::size_t next_change(ConstBytes buffer, std::size_t period, std::size_t from) {
  constexpr std::size_t block = std::size_t{1} << 16;
  for (; from < buffer.size(); from += block) {
    if (std::memcmp(&buffer[from], &buffer[from - period], std::min(block, buffer.size() - from)) == 0) continue;
    while (buffer[from] == buffer[from - period]) ++from;
    return from;
  }
  return buffer.size();
}

inline bool is_repetition(ConstBytes buffer, ConstBytes period) {
  return buffer.size() >= period.size() && std::ranges::equal(buffer.first(period.size()), period) &&
         next_change(buffer, period.size(), period.size()) == buffer.size();
}

/// The first few slices that differ from the one before them.
inline std::set<Index> changing_slices(ConstBytes buffer, Index slices) {
  constexpr std::size_t most = 16;
  const std::size_t period = buffer.size() / static_cast<std::size_t>(slices);
  std::set<Index> found;
  for (std::size_t at = period; found.size() < most; at += period - at % period) {
    at = next_change(buffer, period, at);
    if (at == buffer.size()) break;
    found.insert(static_cast<Index>(at / period));
  }
  return found;
}

/// The chosen slices of a row-major tensor that is cut into `slices` along axis 0.
inline Tensor joined_slices(Type type, ConstBytes buffer, Index slices, const Ints& chosen) {
  const std::size_t period = buffer.size() / static_cast<std::size_t>(slices);
  type.shape.at(0) = type.shape.at(0) / slices * std::ssize(chosen);
  Tensor joined(type);
  auto to = joined.bytes.begin();
  for (const Index slice : chosen) to = std::ranges::copy(buffer.subspan(slice * period, period), to).out;
  return joined;
}

}  // namespace ulphound::detail
