// Two kernels as a project might have them. Nothing here knows of ulphound.
#include <cuda_fp16.h>

#include <cstdint>

/// y = a + b, two elements to a thread.
__global__ void add_halves(const half* a, const half* b, half* y, int count) {
  const int pair = blockIdx.x * blockDim.x + threadIdx.x;
  if (2 * pair + 1 < count) {
    reinterpret_cast<half2*>(y)[pair] =
        __hadd2(reinterpret_cast<const half2*>(a)[pair], reinterpret_cast<const half2*>(b)[pair]);
  } else if (2 * pair < count) {
    y[2 * pair] = __hadd(a[2 * pair], b[2 * pair]);
  }
}

/// Four bytes of a strided vector as one word, with zeros past its end.
__device__ int pack(const int8_t* vector, int stride, int first, int length) {
  unsigned word = 0;
  for (int i = 0; i < 4 && first + i < length; ++i) word |= unsigned(uint8_t(vector[(first + i) * stride])) << 8 * i;
  return int(word);
}

/// A block for each row of the result, which keeps that row of `a` in shared memory.
__global__ void matmul_rows(const int8_t* a, const int8_t* b, int* y, int columns, int terms) {
  extern __shared__ int row[];
  const int words = (terms + 3) / 4;
  for (int i = threadIdx.x; i < words; i += blockDim.x) row[i] = pack(a + blockIdx.x * terms, 1, 4 * i, terms);
  __syncthreads();
  for (int column = threadIdx.x; column < columns; column += blockDim.x) {
    int sum = 0;
    for (int i = 0; i < words; ++i) sum = __dp4a(row[i], pack(b + column, columns, 4 * i, terms), sum);
    y[blockIdx.x * columns + column] = sum;
  }
}

void launch_matmul(const int8_t* a, const int8_t* b, int* y, int rows, int columns, int terms,
                   cudaStream_t stream = 0) {
  if (rows > 0) matmul_rows<<<rows, 64, (terms + 3) / 4 * sizeof(int), stream>>>(a, b, y, columns, terms);
}
