// Sums in f32, in each order.
#pragma once

#include <algorithm>
#include <array>

#include "numbers.hpp"
#include "variant.hpp"

namespace planted {

template <class Term>
float serial_sum(Index first, Index last, const Term& term) {
  float sum = 0;
  for (Index i = first; i < last; ++i) sum += term(i);
  return sum;
}

template <class Term>
float blocked_sum(Index count, const Term& term) {
  return serial_sum(0, tiles_of(count, 32),
                    [&](Index block) { return serial_sum(block * 32, std::min(count, block * 32 + 32), term); });
}

template <class Term>
float lane_sum(Index count, const Term& term) {
  if (count < 16) return serial_sum(0, count, term);
  std::array<float, 16> lanes{};
  Index i = 0;
  for (; i + 16 <= count; i += 16) {
#pragma GCC unroll 16
    for (Index lane = 0; lane < 16; ++lane) lanes[lane] += term(i + lane);
  }
  return serial_sum(0, 16, [&](Index lane) { return lanes[lane]; }) + serial_sum(i, count, term);
}

template <class Term>
float pairwise_sum(Index first, Index last, const Term& term) {
  if (last - first <= 8) return serial_sum(first, last, term);
  const Index middle = (first + last) / 2;
  return pairwise_sum(first, middle, term) + pairwise_sum(middle, last, term);
}

template <class Term>
float sum_of(Order order, Index count, const Term& term) {
  switch (order) {
    case Order::serial: return serial_sum(0, count, term);
    case Order::blocked: return blocked_sum(count, term);
    case Order::lanes: return lane_sum(count, term);
    default: return pairwise_sum(0, count, term);
  }
}

inline float total(Order order, const float* x, Index count) {
  return sum_of(order, count, [x](Index i) { return x[i]; });
}

inline float dot(Order order, const float* a, const float* b, Index count) {
  return sum_of(order, count, [a, b](Index i) { return a[i] * b[i]; });
}

/// The sum of a warp whose 32 accumulators have the tensors' format. Only bugs use it.
template <class Term>
float narrow_sum(Format format, Index count, const Term& term) {
  std::array<float, 32> lanes{};
  for (Index i = 0; i < count; ++i) lanes[i % 32] = rounded(lanes[i % 32] + term(i), format);
  return total(Order::serial, lanes.data(), 32);
}

/// Passes over NaN, which reaches a softmax through its sum.
inline float largest(const float* x, Index count, float most = -infinity) {
  for (Index i = 0; i < count; ++i) most = std::max(most, x[i]);
  return most;
}

/// What a softmax subtracts from its scores, so that -inf less -inf never arises.
inline float shift_for(float most) { return most == -infinity ? 0 : most; }

}  // namespace planted
