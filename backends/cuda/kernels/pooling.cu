// Pools, with a thread for each window.

inline __device__ int taps_of(const Pooling& p) { return p.axes[0].kernel * p.axes[1].kernel * p.axes[2].kernel; }

/// The index of an element of x, as ONNX's MaxPool counts it.
inline __device__ int index_of(const Pooling& p, int plane, const Pixel& source) {
  for (int step = 0; step < 3; ++step) {
    const int axis = p.is_column_major ? 2 - step : step;
    plane = plane * p.axes[axis].input + source.at[axis];
  }
  return plane;
}

/// `lowest` is the maximum of only padding. `places` may be null.
template <class T, class X, class Y, class Place>
__global__ void max_pool(Pooling p, T lowest, const X* x, Y* y, Place* places) {
  if (thread_number() >= p.count) return;
  const Pixel window = pixel(thread_number(), p.axes, &WindowAxis::output);
  const int image = window.outer / p.channels;
  const int channel = window.outer % p.channels;
  T best = lowest;
  int place = -1;
  for (int tap = 0; tap < taps_of(p); ++tap) {
    Pixel source;
    if (!find_source(p.axes, window, pixel(tap, p.axes, &WindowAxis::kernel), source)) continue;
    const T value = convert<T>(x[offset(p.x, image, channel, source)]);
    if (place < 0 || value > best) place = index_of(p, window.outer, source);
    best = larger(best, value);
  }
  y[offset(p.y, image, channel, window)] = convert<Y>(best);
  if (places != nullptr) places[offset(p.places, image, channel, window)] = convert<Place>(place);
}

template <class T, class X, class Y>
__global__ void average_pool(Pooling p, const X* x, Y* y) {
  if (thread_number() >= p.count) return;
  const Pixel window = pixel(thread_number(), p.axes, &WindowAxis::output);
  const int image = window.outer / p.channels;
  const int channel = window.outer % p.channels;
  T sum = 0;
  int counted = 0;
  for (int tap = 0; tap < taps_of(p); ++tap) {
    Pixel source;
    const bool inside = find_source(p.axes, window, pixel(tap, p.axes, &WindowAxis::kernel), source);
    if (inside) sum = plus(sum, convert<T>(x[offset(p.x, image, channel, source)]));
    // What ceil_mode lets hang over the padding never counts.
    bool hangs_over = false;
    for (int i = 0; i < 3; ++i) hangs_over = hangs_over || source.at[i] >= p.axes[i].input + p.axes[i].pad_end;
    counted += inside || (p.counts_padding && !hangs_over);
  }
  y[offset(p.y, image, channel, window)] = convert<Y>(mean_of(sum, counted));
}
