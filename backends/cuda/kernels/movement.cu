// Kernels that move elements, by a fixed pattern or by indices.

/// The two walks may differ in shape, as in a reshape.
template <class X, class Y>
__global__ void copy(Walk<1> from, Walk<1> to, const X* x, Y* y) {
  const int i = thread_number();
  if (i < to.shape.count) y[offset(i, to, 0)] = convert<Y>(x[offset(i, from, 0)]);
}

/// An index out of range has no meaning, but must not reach outside.
template <class I>
__device__ int resolved(I given, int extent) {
  const Integer index = convert<Integer>(given);
  return int(smaller<Integer>(larger<Integer>(index < 0 ? index + extent : index, 0), extent - 1));
}

/// The walk is over the indexed tensor with its indexed axis left out, the indices, and the other tensor.
template <class X, class I, class Y>
__global__ void gather(Walk<3> walk, int extent, int stride, const X* x, const I* indices, Y* y) {
  const int i = thread_number();
  if (i >= walk.shape.count) return;
  y[offset(i, walk, 2)] = convert<Y>(x[offset(i, walk, 0) + resolved(indices[offset(i, walk, 1)], extent) * stride]);
}

template <int Bytes>
struct Word {
  using Type = unsigned;
};
template <>
struct Word<8> {
  using Type = unsigned long long;
};

/// It compares bits, as NaN never equals itself.
template <class T, class Join>
__device__ void join_into(T* target, T update, Join join) {
  using Bits = typename Word<sizeof(T)>::Type;
  Bits seen = *reinterpret_cast<volatile Bits*>(target);
  for (Bits assumed = ~seen; assumed != seen;) {
    assumed = seen;
    T value;
    memcpy(&value, &assumed, sizeof value);
    value = join(value, update);
    Bits made;
    memcpy(&made, &value, sizeof made);
    seen = atomicCAS(reinterpret_cast<Bits*>(target), assumed, made);
  }
}

inline __device__ void join_into(float* target, float update, Add) { atomicAdd(target, update); }
inline __device__ void join_into(double* target, double update, Add) { atomicAdd(target, update); }
inline __device__ void join_into(Integer* target, Integer update, Add) {
  atomicAdd(reinterpret_cast<unsigned long long*>(target), static_cast<unsigned long long>(update));
}

struct Replace {
  template <class T>
  __device__ T operator()(T, T update) const {
    return update;
  }
};

/// Walks as `gather` does.
template <class Join, class T, class I, class U>
__global__ void scatter(Walk<3> walk, int extent, int stride, T* y, const I* indices, const U* updates) {
  const int i = thread_number();
  if (i >= walk.shape.count) return;
  T* target = y + offset(i, walk, 0) + resolved(indices[offset(i, walk, 1)], extent) * stride;
  join_into(target, convert<T>(updates[offset(i, walk, 2)]), Join());
}
