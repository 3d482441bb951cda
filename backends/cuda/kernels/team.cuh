// The threads that work on one row together: a lone thread, a warp or a block.

template <class T>
__device__ T from_partner(T value, int lanes) {
  return __shfl_xor_sync(0xffffffff, value, lanes);
}

template <int Size>
struct Team {
  /// Every member has the same, so a team leaves the kernel together or not at all.
  int row = blockIdx.x * (block_size / Size) + threadIdx.x / Size;
  int member = threadIdx.x % Size;

  /// Joins the members' values, and gives each the result.
  template <class T, class Join>
  __device__ T all(T value, Join join) const {
    for (int lanes = Size > 1 ? 16 : 0; lanes > 0; lanes /= 2) value = join(value, from_partner(value, lanes));
    if (Size <= 32) return value;
    __shared__ T of_warp[block_size / 32];
    if (member % 32 == 0) of_warp[member / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < Size / 32; ++warp) value = join(value, of_warp[warp]);
    __syncthreads();
    return value;
  }

  /// Joins `start` and each of `term(0)` to `term(count - 1)`. `start` must be neutral.
  template <class T, class Join, class Term>
  __device__ T fold(int count, T start, Join join, Term term) const {
    for (int i = member; i < count; i += Size) start = join(start, term(i));
    return all(start, join);
  }
};

struct Add {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return plus(a, b);
  }
};

struct Multiply {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return times(a, b);
  }
};

struct Maximum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return larger(a, b);
  }
};

struct Minimum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return smaller(a, b);
  }
};
