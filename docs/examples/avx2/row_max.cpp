// row_max for AVX2. Built WITH_THE_FAULT, it is as it was first written, which is wrong in the tail of a row.
#include "row_max.hpp"

#include <immintrin.h>

#include <limits>

void row_max(const float* x, float* y, std::int64_t rows, std::int64_t columns) {
  const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  const __m256i in_tail = _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(columns % 8)), lanes);
  for (std::int64_t row = 0; row < rows; ++row, x += columns) {
    __m256 most = _mm256_set1_ps(-std::numeric_limits<float>::infinity());
    std::int64_t column = 0;
    for (; column + 8 <= columns; column += 8) most = _mm256_max_ps(most, _mm256_loadu_ps(x + column));
    if (column < columns) {
      const __m256 tail = _mm256_maskload_ps(x + column, in_tail);
#ifdef WITH_THE_FAULT
      // The lanes that the mask leaves out are 0, which beats every element of a negative row.
      most = _mm256_max_ps(most, tail);
#else
      most = _mm256_blendv_ps(most, _mm256_max_ps(most, tail), _mm256_castsi256_ps(in_tail));
#endif
    }
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(most), _mm256_extractf128_ps(most, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    y[row] = _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
  }
}
