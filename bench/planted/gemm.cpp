// A tiled GEMM: a grid of blocks over packed panels, with paths for one row, for aligned shapes and for a split K.
#include <algorithm>
#include <utility>
#include <vector>

#include "kernels.hpp"
#include "sums.hpp"

namespace planted {
namespace {

constexpr Index tile_m = 64;
constexpr Index tile_n = 128;
constexpr Index tile_k = 256;
constexpr Index group_m = 8;  ///< Rows of blocks that run together, to share panels of b.

struct Range {
  Index first;
  Index count;
};

Range tile_at(Index which, Index tile, Index extent) { return {which * tile, std::min(tile, extent - which * tile)}; }

float to_tf32(float x) { return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) & ~0x1fffU); }

class Product {
 public:
  Product(const GemmArguments& in, const Variant& variant)
      : in_(in),
        variant_(variant),
        is_aligned_(in.m % 64 == 0 && in.n % 64 == 0 && in.k % 64 == 0),
        splits_(variant.splits && in.m <= 32 && in.k >= 2048 ? std::min<Index>(in.k / 1024, 8) : 1),
        a_panel_(std::min(in.m, tile_m) * std::min(in.k, tile_k)),
        b_panel_(std::min(in.n, tile_n) * std::min(in.k, tile_k)),
        workspace_(splits_ > 1 ? in.m * in.n : 0) {}

  void run() {
    const Index batches = has(Bug::gemm_batch_grid) ? std::min(in_.batch, grid_limit) : in_.batch;
    for (batch_ = 0; batch_ < batches; ++batch_) {
      if (in_.m == 1) {
        gemv();
      } else if (splits_ > 1) {
        split_k();
      } else {
        grid();
      }
    }
  }

 private:
  bool has(Bug bug) const { return variant_.has(bug); }

  Index a_at(Index row, Index depth) const {
    const bool assumes_dense = has(Bug::gemm_aligned_stride) && is_aligned_ && in_.a_strides.column == 1;
    const Index at =
        batch_ * in_.a_strides.batch + row * (assumes_dense ? in_.k : in_.a_strides.row) + depth * in_.a_strides.column;
    return has(Bug::gemm_offset_32) ? wrapped_offset(at, in_.a.format) : at;
  }

  Index b_at(Index depth, Index column) const {
    if (has(Bug::gemm_column_16)) column = static_cast<std::uint16_t>(column);
    return batch_ * in_.b_strides.batch + depth * in_.b_strides.row + column * in_.b_strides.column;
  }

  void store(Index row, Index column, float sum, Index biases = 1) const {
    float y = has(Bug::gemm_aligned_alpha) && is_aligned_ ? sum : in_.alpha * sum;
    if (in_.c) {
      const Index bias_column = has(Bug::gemm_tile_bias) && in_.m > 1 ? column % tile_n : column;
      y += static_cast<float>(biases) * in_.beta * in_.c[row * in_.c_strides.row + bias_column * in_.c_strides.column];
    }
    in_.y.set(batch_ * in_.y_strides.batch + row * in_.y_strides.row + column, y);
  }

  void gemv() const {
    std::vector<float> x(in_.k);
    std::vector<float> weights(in_.k);
    for (Index i = 0; i < in_.k; ++i) x[i] = in_.a[a_at(0, has(Bug::gemv_staging) ? i % 8192 : i)];
    const Index columns = has(Bug::gemv_column_tail) && in_.n >= 1024 ? in_.n / 4 * 4 : in_.n;
    const bool is_narrow = has(Bug::gemv_narrow_sum) && in_.a.format == Format::f16 && in_.k >= 1024;
    for (Index column = 0; column < columns; ++column) {
      in_.b.load(b_at(0, column), in_.k, weights.data(), in_.b_strides.row);
      store(0, column,
            is_narrow ? narrow_sum(Format::f16, in_.k, [&](Index i) { return x[i] * weights[i]; })
                      : dot(variant_.order, x.data(), weights.data(), in_.k));
    }
  }

  void pack(Range rows, Range columns, Range depth) {
    for (Index i = 0; i < rows.count; ++i)
      in_.a.load(a_at(rows.first + i, depth.first), depth.count, a_panel_.data() + i * depth.count,
                 in_.a_strides.column);
    for (Index j = 0; j < columns.count; ++j)
      in_.b.load(b_at(depth.first, columns.first + j), depth.count, b_panel_.data() + j * depth.count,
                 in_.b_strides.row);
    if (has(Bug::gemm_aligned_tf32) && is_aligned_ && in_.a.format == Format::f32) {
      std::ranges::transform(a_panel_, a_panel_.begin(), to_tf32);
      std::ranges::transform(b_panel_, b_panel_.begin(), to_tf32);
    }
  }

  /// One block's sums over a range of K, row by row.
  std::vector<float> multiply(Range rows, Range columns, Range all_depth) {
    std::vector<float> sums(rows.count * columns.count);
    const Index steps = tiles_of(all_depth.count, tile_k);
    for (Index step = 0; step < steps; ++step) {
      Range depth = tile_at(step, tile_k, all_depth.count);
      depth.first += all_depth.first;
      if (has(Bug::gemm_k_tail) && step > 0) depth.count = depth.count / 8 * 8;
      if (has(Bug::gemm_odd_stage) && step > 0 && step == steps - 1 && steps % 2 == 1) depth.first -= tile_k;
      pack(rows, columns, depth);
      for (Index i = 0; i < rows.count; ++i) {
        for (Index j = 0; j < columns.count; ++j) {
          sums[i * columns.count + j] +=
              dot(variant_.order, a_panel_.data() + i * depth.count, b_panel_.data() + j * depth.count, depth.count);
        }
      }
    }
    return sums;
  }

  /// The row and column of a block in the grid.
  std::pair<Index, Index> place_of(Index block, Index down, Index across) const {
    const Index first = block / (group_m * across) * group_m;
    const Index height = has(Bug::gemm_swizzle) && first > 0 ? group_m : std::min(group_m, down - first);
    const Index within = block % (group_m * across);
    return {first + within % height, within / height};
  }

  void grid() {
    const Index down = tiles_of(in_.m, tile_m);
    const Index across = tiles_of(in_.n, tile_n);
    for (Index block = 0; block < down * across; ++block) {
      const auto [block_row, block_column] = place_of(block, down, across);
      if (block_row >= down) continue;
      const Range rows = tile_at(block_row, tile_m, in_.m);
      const Range columns = tile_at(block_column, tile_n, in_.n);
      const std::vector<float> sums = multiply(rows, columns, {0, in_.k});
      for (Index i = 0; i < rows.count; ++i) {
        for (Index j = 0; j < columns.count; ++j) store(rows.first + i, columns.first + j, sums[i * columns.count + j]);
      }
    }
  }

  void split_k() {
    if (!has(Bug::gemm_split_stale)) std::ranges::fill(workspace_, 0.0F);
    const Index share = has(Bug::gemm_split_remainder) ? in_.k / splits_ : tiles_of(in_.k, splits_);
    const Format kept = has(Bug::gemm_split_narrow) ? in_.y.format : Format::f32;
    for (Index block = 0; block < splits_ * tiles_of(in_.n, tile_n); ++block) {
      const Range columns = tile_at(block / splits_, tile_n, in_.n);
      const std::vector<float> sums = multiply({0, in_.m}, columns, tile_at(block % splits_, share, in_.k));
      for (Index i = 0; i < std::ssize(sums); ++i) {
        float& sum = workspace_[i / columns.count * in_.n + columns.first + i % columns.count];
        sum = rounded(sum + rounded(sums[i], kept), kept);
      }
    }
    for (Index i = 0; i < in_.m * in_.n; ++i)
      store(i / in_.n, i % in_.n, workspace_[i], has(Bug::gemm_split_bias) ? splits_ : 1);
  }

  GemmArguments in_;
  Variant variant_;
  bool is_aligned_;
  Index splits_;
  Index batch_ = 0;
  std::vector<float> a_panel_;
  std::vector<float> b_panel_;
  std::vector<float> workspace_;
};

}  // namespace

void gemm(const GemmArguments& in, const Variant& variant) { Product(in, variant).run(); }

}  // namespace planted
