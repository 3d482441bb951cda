// An 8-bit matrix product whose weights are packed first, in a format that only it knows.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

/// The weights are cut into panels of this many columns. The last is filled up with zeros.
inline constexpr std::int64_t panel = 16;

inline std::size_t packed_size(std::int64_t k, std::int64_t n) { return (n + panel - 1) / panel * panel * k; }

inline void pack(const std::int8_t* b, std::int64_t ldb, std::int64_t k, std::int64_t n, std::int8_t* packed) {
  for (std::int64_t first = 0; first < n; first += panel) {
    for (std::int64_t row = 0; row < k; ++row) {
      for (std::int64_t column = first; column < first + panel; ++column)
        *packed++ = column < n ? b[row * ldb + column] : std::int8_t{0};
    }
  }
}

inline void gemm(const std::uint8_t* a, std::int64_t lda, const std::int8_t* packed, std::int32_t* y, std::int64_t ldy,
                 std::int64_t m, std::int64_t k, std::int64_t n) {
  for (std::int64_t first = 0; first < n; first += panel, packed += k * panel) {
    for (std::int64_t row = 0; row < m; ++row) {
      std::array<std::int32_t, panel> sums{};
      for (std::int64_t i = 0; i < k; ++i) {
        for (std::int64_t lane = 0; lane < panel; ++lane) sums[lane] += a[row * lda + i] * packed[i * panel + lane];
      }
      std::copy_n(sums.begin(), std::min(panel, n - first), y + row * ldy + first);
    }
  }
}
