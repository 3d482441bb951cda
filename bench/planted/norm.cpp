// Layer norm, in two passes or by Welford's method, and RMS norm.
#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels.hpp"
#include "sums.hpp"

namespace planted {
namespace {

constexpr Index chunk = 256;             ///< The elements of one warp.
constexpr Index resident_blocks = 2048;  ///< Each takes every 2,048th row.

struct Moments {
  float count = 0;
  float mean = 0;
  float squares = 0;  ///< Of the distances from the mean, summed.
};

Moments welford(const float* x, Index count) {
  Moments all;
  for (Index i = 0; i < count; ++i) {
    const float step = x[i] - all.mean;
    all.count += 1;
    all.mean += step / all.count;
    all.squares += step * (x[i] - all.mean);
  }
  return all;
}

Moments merged(const Moments& a, const Moments& b) {
  const float step = b.mean - a.mean;
  const float share = b.count / (a.count + b.count);
  return {a.count + b.count, a.mean + step * share, a.squares + b.squares + step * share * step * a.count};
}

Moments moments_of(const std::vector<float>& x, float carried, const Variant& variant) {
  const Index length = std::ssize(x);
  const auto count = static_cast<float>(length);
  if (variant.online) {
    Moments all = welford(x.data(), std::min(chunk, length));
    for (Index first = chunk; first < length; first += chunk) {
      Moments part = welford(&x[first], std::min(chunk, length - first));
      if (variant.has(Bug::layer_equal_merge)) part.count = chunk;
      all = merged(all, part);
    }
    return all;
  }
  const float mean = (carried + total(variant.order, x.data(), length)) / count;
  if (variant.has(Bug::layer_one_pass) && length >= 1024)
    return {count, mean, std::max(dot(variant.order, x.data(), x.data(), length) - count * mean * mean, 0.0F)};
  return {count, mean, sum_of(variant.order, length, [&](Index i) { return (x[i] - mean) * (x[i] - mean); })};
}

/// Each warp sums a chunk, and a tree sums the warps.
float sum_of_squares(const std::vector<float>& x, Format format, const Variant& variant) {
  const Index length = std::ssize(x);
  const bool is_narrow =
      variant.has(Bug::rms_narrow_squares) && format == Format::f16 && length >= 512 && length % 8 == 0;
  std::vector<float> warps;
  for (Index first = 0; first < length; first += chunk) {
    warps.push_back(sum_of(variant.order, std::min(chunk, length - first), [&](Index i) {
      const float square = x[first + i] * x[first + i];
      return is_narrow ? rounded(square, format) : square;
    }));
  }
  for (Index left = std::ssize(warps); left > 1;) {
    const Index half = variant.has(Bug::rms_odd_tree) ? left / 2 : (left + 1) / 2;
    for (Index i = 0; i < left / 2; ++i) warps[i] += warps[i + half];
    left = half;
  }
  return warps.empty() ? 0 : warps[0];
}

}  // namespace

void layer_norm(const RowArguments& in, const Variant& variant) {
  std::vector<float> x(in.length);
  std::vector<float> carried(std::min(in.rows, resident_blocks));
  for (Index row = 0; row < in.rows; ++row) {
    in.x.load(row * in.length, in.length, x.data());
    const auto [count, mean, squares] = moments_of(x, carried[row % resident_blocks], variant);
    if (variant.has(Bug::layer_stale_sum)) carried[row % resident_blocks] = mean * count;
    const float inverse = 1 / std::sqrt(squares / count + in.epsilon);
    for (Index i = 0; i < in.length; ++i) {
      const float y = (x[i] - mean) * inverse * in.scale[variant.has(Bug::layer_scale_cache) ? i % 8192 : i];
      in.y.set(row * in.length + i, in.bias ? y + in.bias[i] : y);
    }
  }
}

void rms_norm(const RowArguments& in, const Variant& variant) {
  std::vector<float> x(in.length);
  const bool assumes_dense = variant.has(Bug::rms_vector_stride) && in.length >= 128 && in.length % 8 == 0;
  const float epsilon = variant.has(Bug::rms_wide_epsilon) && in.length > 4096 ? 1e-5F : in.epsilon;
  for (Index row = 0; row < in.rows; ++row) {
    const Index first = row * (assumes_dense ? in.length : in.x_stride);
    in.x.load(variant.has(Bug::rms_offset_32) ? wrapped_offset(first, in.x.format) : first, in.length, x.data());
    const float inverse =
        1 / std::sqrt(sum_of_squares(x, in.x.format, variant) / static_cast<float>(in.length) + epsilon);
    for (Index i = 0; i < in.length; ++i) in.y.set(row * in.y_stride + i, x[i] * inverse * in.scale[i]);
  }
}

}  // namespace planted
