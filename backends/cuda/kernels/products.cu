// Matrix products, and convolutions as implicit ones. A problem says where each factor and each result lies.

inline __device__ int left(const Matmul& p, int batch, int row, int term) {
  return offset(batch, p.batch, 0) + row * p.a[0] + term * p.a[1];
}
inline __device__ int right(const Matmul& p, int batch, int term, int column) {
  return offset(batch, p.batch, 1) + term * p.b[0] + column * p.b[1];
}
inline __device__ int result(const Matmul& p, int batch, int row, int column) {
  return offset(batch, p.batch, 2) + row * p.y[0] + column * p.y[1];
}
inline __device__ int bias_stride(const Matmul&) { return 0; }

inline __device__ int bias_stride(const Convolution& p) { return p.bias; }

/// Of w, where `tap` counts through a group's inputs and the kernel.
inline __device__ int weight(const Convolution& p, int group, int output, int tap) {
  const Pixel place = pixel(tap, p.axes, &WindowAxis::kernel);
  return offset(p.w, group * p.outputs + output, place.outer, place);
}

/// Of y, where `window` counts through the images and the windows.
inline __device__ int activation(const Convolution& p, int group, int output, int window) {
  const Pixel place = pixel(window, p.axes, &WindowAxis::output);
  return offset(p.y, place.outer, group * p.outputs + output, place);
}

/// Of x.
inline __device__ int unfolded(const Convolution& p, int group, int tap, int window) {
  const Pixel of_tap = pixel(tap, p.axes, &WindowAxis::kernel);
  const Pixel of_window = pixel(window, p.axes, &WindowAxis::output);
  Pixel source;
  if (!find_source(p.axes, of_window, of_tap, source)) return absent;
  return offset(p.x, of_window.outer, group * p.inputs + of_tap.outer, source);
}

// y = w x
inline __device__ int left(const Forward& p, int group, int row, int term) { return weight(p, group, row, term); }
inline __device__ int right(const Forward& p, int group, int term, int column) {
  return unfolded(p, group, term, column);
}
inline __device__ int result(const Forward& p, int group, int row, int column) {
  return activation(p, group, row, column);
}

// dw = dy x'
inline __device__ int left(const BackwardWeights& p, int group, int row, int term) {
  return activation(p, group, row, term);
}
inline __device__ int right(const BackwardWeights& p, int group, int term, int column) {
  return unfolded(p, group, column, term);
}
inline __device__ int result(const BackwardWeights& p, int group, int row, int column) {
  return weight(p, group, row, column);
}

// dx = w' dy. A term counts through a group's outputs and the kernel.
inline __device__ int left(const BackwardData& p, int group, int row, int term) {
  const Pixel tap = pixel(term, p.axes, &WindowAxis::kernel);
  return offset(p.w, group * p.outputs + tap.outer, row, tap);
}

inline __device__ int right(const BackwardData& p, int group, int term, int column) {
  const Pixel tap = pixel(term, p.axes, &WindowAxis::kernel);
  const Pixel source = pixel(column, p.axes, &WindowAxis::input);
  Pixel window;
  return find_window(p.axes, source, tap, window) ? offset(p.y, source.outer, group * p.outputs + tap.outer, window)
                                                  : absent;
}

inline __device__ int result(const BackwardData& p, int group, int row, int column) {
  const Pixel source = pixel(column, p.axes, &WindowAxis::input);
  return offset(p.x, source.outer, group * p.inputs + row, source);
}

/// Integers are summed as integers, even where the bias makes the Total a float. The bias may be null.
template <class Total, class Problem, class Sum, class Bias, class Y>
__device__ void store(const Problem& p, int batch, int row, int column, Sum sum, const Bias* bias, Y* y) {
  Total total = convert<Total>(sum);
  if (bias != nullptr) total = plus(total, convert<Total>(bias[(batch * p.rows + row) * bias_stride(p)]));
  y[result(p, batch, row, column)] = convert<Y>(total);
}

/// A team for each result: for products that would leave most of a tile idle.
template <int Size, class Problem, class Sum, class Total, class A, class B, class Bias, class Y>
__global__ void dot_product(Problem p, const A* a, const B* b, const Bias* bias, Y* y) {
  const Team<Size> team;
  if (team.row >= p.batches * p.rows * p.columns) return;
  const int column = team.row % p.columns;
  const int row = team.row / p.columns % p.rows;
  const int batch = team.row / p.columns / p.rows;
  const Sum sum = team.fold(p.terms, Sum(0), Add(), [&](int term) {
    const int at = right(p, batch, term, column);
    return at == absent ? Sum(0) : times(convert<Sum>(a[left(p, batch, row, term)]), convert<Sum>(b[at]));
  });
  if (team.member == 0) store<Total>(p, batch, row, column, sum, bias, y);
}

/// A block stages a strip of each factor in shared memory, and each thread keeps two by two sums in registers.
template <class Problem, class Sum, class Total, class A, class B, class Bias, class Y>
__global__ void tiled_product(Problem p, const A* a, const B* b, const Bias* bias, Y* y) {
  constexpr int strip = tile_threads;
  // The odd width spreads a column over the banks.
  __shared__ Sum lefts[tile][strip + 1];
  __shared__ Sum rights[strip][tile];
  // An absent factor is no zero: an infinite weight must not make NaN of it.
  __shared__ bool is_present[strip][tile];

  const int across = (p.columns + tile - 1) / tile;
  const int down = (p.rows + tile - 1) / tile;
  const int batch = blockIdx.x / across / down;
  const int first_row = blockIdx.x / across % down * tile;
  const int first_column = blockIdx.x % across * tile;
  const int ty = threadIdx.y;
  const int tx = threadIdx.x;

  Sum sums[2][2] = {};
  for (int first_term = 0; first_term < p.terms; first_term += strip) {
    const int terms = min(strip, p.terms - first_term);
    for (int shift = 0; shift < tile; shift += tile_threads) {
      const int row = first_row + ty + shift;
      const int column = first_column + tx + shift;
      const int at = ty < terms && column < p.columns ? right(p, batch, first_term + ty, column) : absent;
      lefts[ty + shift][tx] =
          tx < terms && row < p.rows ? convert<Sum>(a[left(p, batch, row, first_term + tx)]) : Sum(0);
      rights[ty][tx + shift] = at == absent ? Sum(0) : convert<Sum>(b[at]);
      is_present[ty][tx + shift] = at != absent;
    }
    __syncthreads();  // The strips are whole.
    for (int term = 0; term < terms; ++term) {
      for (int j = 0; j < 2; ++j) {
        if (!is_present[term][tx + j * tile_threads]) continue;
        const Sum factor = rights[term][tx + j * tile_threads];
        for (int i = 0; i < 2; ++i) sums[i][j] = plus(sums[i][j], times(lefts[ty + i * tile_threads][term], factor));
      }
    }
    __syncthreads();  // Nobody reads them any more.
  }
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 2; ++j) {
      const int row = first_row + ty + i * tile_threads;
      const int column = first_column + tx + j * tile_threads;
      if (row < p.rows && column < p.columns) store<Total>(p, batch, row, column, sums[i][j], bias, y);
    }
  }
}
