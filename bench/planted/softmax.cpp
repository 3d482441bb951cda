// Softmax along rows, online or in two passes.
#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels.hpp"
#include "sums.hpp"

namespace planted {
namespace {

constexpr Index tile = 1024;

float exponential(float x, const Variant& variant) {
  if (variant.has(Bug::softmax_exp_wraps) && x < -88 && x > -1e9F) {
    // 2^n is made by a shift into the exponent's field, with no clamp before it.
    const auto n = static_cast<std::int32_t>(std::lrint(x * 1.442695F));
    return std::bit_cast<float>(static_cast<std::uint32_t>(n + 127) << 23);
  }
  return std::exp(x);
}

struct Denominator {
  float most = -infinity;
  float sum = 0;
};

Denominator denominator_of(const std::vector<float>& x, Format format, const Variant& variant) {
  Index length = std::ssize(x);
  if (variant.has(Bug::softmax_vector_tail) && length > 4096) length = length / 4 * 4;
  if (variant.has(Bug::softmax_length_16)) length = static_cast<std::uint16_t>(length);
  const Index step = variant.online ? tile : length;
  Denominator all;
  if (variant.has(Bug::softmax_least_positive)) all.most = std::numeric_limits<float>::min();
  for (Index first = 0; first < length; first += step) {
    const Index count = std::min(step, length - first);
    const bool keeps_max = variant.has(Bug::softmax_first_tile_max) && first > 0;
    const float most = keeps_max ? all.most : largest(&x[first], count, all.most);
    const float shift = variant.has(Bug::softmax_masked_tile) ? most : shift_for(most);
    const auto term = [&](Index i) { return exponential(x[first + i] - shift, variant); };
    all.sum = all.sum * std::exp(all.most - shift) + sum_of(variant.order, count, term);
    if (variant.has(Bug::softmax_narrow_sum) && length > 8192) all.sum = rounded(all.sum, format);
    all.most = most;
  }
  return all;
}

}  // namespace

void softmax(const RowArguments& in, const Variant& variant) {
  std::vector<float> x(in.length);
  const Index rows = variant.has(Bug::softmax_row_grid) ? std::min(in.rows, grid_limit) : in.rows;
  for (Index row = 0; row < rows; ++row) {
    in.x.load(row * in.length, in.length, x.data());
    const auto [most, sum] = denominator_of(x, in.x.format, variant);
    for (Index i = 0; i < in.length; ++i) in.y.set(row * in.length + i, exponential(x[i] - most, variant) / sum);
  }
}

}  // namespace planted
