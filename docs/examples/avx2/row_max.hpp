// The largest element of each row of a dense matrix.
#pragma once

#include <cstdint>

/// The result for a row that holds a NaN is undefined.
void row_max(const float* x, float* y, std::int64_t rows, std::int64_t columns);
