// Conversions, wrapping arithmetic and addressing, which every kernel uses.
//
// Kernels compute in float, double or Integer.

using namespace geometry;
using Integer = long long;

template <class To>
struct Convert {
  static constexpr Integer highest = To(-1) > 0 ? To(-1) : Integer((1ull << (8 * sizeof(To) - 1)) - 1);
  static constexpr Integer lowest = To(-1) > 0 ? 0 : -highest - 1;

  static __device__ To from(Integer x) { return To(x); }
  static __device__ To from(float x) { return from(double(x)); }
  static __device__ To from(double x) {
    return To(x >= double(highest) ? highest : x > double(lowest) ? Integer(rint(x)) : lowest);
  }
};

template <class To>
struct ConvertAsCpp {
  template <class From>
  static __device__ To from(From x) {
    return To(x);
  }
};

template <>
struct Convert<float> : ConvertAsCpp<float> {};
template <>
struct Convert<double> : ConvertAsCpp<double> {};
template <>
struct Convert<bool> : ConvertAsCpp<bool> {};

template <class From>
struct Widened {
  using Type = Integer;
};
template <>
struct Widened<float> {
  using Type = float;
};
template <>
struct Widened<double> {
  using Type = double;
};

/// Integers wrap. Floats round to nearest even, and saturate an integer.
template <class To, class From>
__device__ To convert(From x) {
  return Convert<To>::from(typename Widened<From>::Type(x));
}

template <class T>
__device__ T plus(T a, T b) {
  return a + b;
}
template <class T>
__device__ T minus(T a, T b) {
  return a - b;
}
template <class T>
__device__ T times(T a, T b) {
  return a * b;
}
inline __device__ Integer plus(Integer a, Integer b) { return Integer(0ull + a + b); }
inline __device__ Integer minus(Integer a, Integer b) { return Integer(0ull + a - b); }
inline __device__ Integer times(Integer a, Integer b) { return Integer(1ull * a * b); }

/// These two pass NaN on.
template <class T>
__device__ T larger(T a, T b) {
  return a > b || a != a ? a : b;
}
template <class T>
__device__ T smaller(T a, T b) {
  return a < b || a != a ? a : b;
}

/// The quotient of integers is a real number too.
template <class T>
__device__ T mean_of(T sum, int count) {
  return sum / T(count);
}
inline __device__ double mean_of(Integer sum, int count) { return double(sum) / count; }

inline __device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

/// The offset of element i, counted in row-major order. Unrolling keeps the arrays out of local memory.
inline __device__ int offset(int i, const Extents& shape, const PerAxis& strides) {
  int sum = 0;
#pragma unroll
  for (int axis = 0; axis < most_axes; ++axis) {
    if (axis + 1 >= shape.rank) return sum + i * strides.at[axis];
    sum += i % shape.extent.at[axis] * strides.at[axis];
    i /= shape.extent.at[axis];
  }
  return sum;
}

template <int N>
__device__ int offset(int i, const Walk<N>& walk, int tensor) {
  return offset(i, walk.shape, walk.strides[tensor]);
}
