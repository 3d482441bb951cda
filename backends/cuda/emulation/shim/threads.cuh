// Barriers, and the functions of a warp.

inline void __syncthreads() { ulphound_host::bridge->barrier(false); }
inline int __syncthreads_count(int vote) { return ulphound_host::bridge->barrier(vote != 0).in_favour; }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) > 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { ulphound_host::bridge->meet(mask, 0); }

// Every write is seen at once. A thread that waits in a loop must let the others run.
inline void __threadfence() { ulphound_host::bridge->yield(); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }
inline void __nanosleep(unsigned) { __threadfence(); }
[[noreturn]] inline void __trap() { abort(); }

namespace ulphound_host {

inline int lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % warp_size; }

/// A lane that does not take part has no value to give, so its place holds poison.
template <class T>
T from_lane(unsigned mask, T value, int source) {
  const Lanes lanes = bridge->meet(mask, bits_as<unsigned long long>(value));
  return bits_as<T>((lanes.present >> source & 1) != 0 ? lanes.values[source] : ~0ull);
}

/// Folds `total = step(total, lane, value)` over the lanes that take part.
template <class T, class Total, class Step>
Total over_lanes(unsigned mask, T value, Total total, Step step) {
  const Lanes lanes = bridge->meet(mask, bits_as<unsigned long long>(value));
  for (unsigned i = 0; i < warp_size; ++i) {
    if ((lanes.present >> i & 1) != 0) total = step(total, i, bits_as<T>(lanes.values[i]));
  }
  return total;
}

}  // namespace ulphound_host

// The unary plus promotes a narrow integer, as the choice among CUDA's overloads does.
template <class T>
auto __shfl_sync(unsigned mask, T value, int source, int width = warpSize) -> decltype(+value) {
  return ulphound_host::from_lane(mask, +value, (ulphound_host::lane() & -width) + (source & (width - 1)));
}

template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) -> decltype(+value) {
  const unsigned own = ulphound_host::lane();
  return ulphound_host::from_lane(mask, +value, own % width >= delta ? own - delta : own);
}

template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) -> decltype(+value) {
  const unsigned own = ulphound_host::lane();
  return ulphound_host::from_lane(mask, +value, delta < width - own % width ? own + delta : own);
}

/// A lane may read from an earlier group of `width`, and not from a later one.
template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) -> decltype(+value) {
  const int own = ulphound_host::lane();
  const int source = own ^ (bits & (warpSize - 1));
  return ulphound_host::from_lane(mask, +value, source < (own & -width) + width ? source : own);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return ulphound_host::over_lanes(mask, vote, 0u,
                                   [](unsigned all, unsigned i, int each) { return all | unsigned(each != 0) << i; });
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

__attribute__((noinline)) inline unsigned __activemask() {
  return ulphound_host::bridge->converge(__builtin_return_address(0));
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  const auto own = ulphound_host::bits_as<unsigned long long>(value);
  return ulphound_host::over_lanes(
      mask, own, 0u, [=](unsigned all, unsigned i, auto each) { return all | unsigned(each == own) << i; });
}

template <class T>
T __reduce_add_sync(unsigned mask, T value) {
  return ulphound_host::over_lanes(mask, value, 0u, [](unsigned sum, unsigned, T each) { return sum + each; });
}

template <class T>
T __reduce_min_sync(unsigned mask, T value) {
  return ulphound_host::over_lanes(mask, value, value,
                                   [](T best, unsigned, T each) { return each < best ? each : best; });
}

template <class T>
T __reduce_max_sync(unsigned mask, T value) {
  return ulphound_host::over_lanes(mask, value, value,
                                   [](T best, unsigned, T each) { return each > best ? each : best; });
}
