// Where a window's taps fall.

/// No element: padding, or a place between two strides.
constexpr int absent = -0x7fffffff - 1;

/// An index that counts through something and then through three spatial axes.
struct Pixel {
  int outer;
  int at[3];
};

inline __device__ Pixel pixel(int index, const WindowAxis (&axes)[3], int WindowAxis::* extent) {
  Pixel split;
  for (int axis = 2; axis >= 0; --axis) {
    split.at[axis] = index % (axes[axis].*extent);
    index /= axes[axis].*extent;
  }
  split.outer = index;
  return split;
}

inline __device__ int offset(const int (&strides)[5], int first, int second, const Pixel& place) {
  return first * strides[0] + second * strides[1] + place.at[0] * strides[2] + place.at[1] * strides[3] +
         place.at[2] * strides[4];
}

/// The input that a tap of a window reads. Returns whether it is inside.
inline __device__ bool find_source(const WindowAxis (&axes)[3], const Pixel& window, const Pixel& tap, Pixel& source) {
  bool inside = true;
  for (int i = 0; i < 3; ++i) {
    source.at[i] = window.at[i] * axes[i].stride + tap.at[i] * axes[i].dilation - axes[i].pad_begin;
    inside = inside && source.at[i] >= 0 && source.at[i] < axes[i].input;
  }
  return inside;
}

/// The window whose tap reads an input. Returns whether there is one.
inline __device__ bool find_window(const WindowAxis (&axes)[3], const Pixel& source, const Pixel& tap, Pixel& window) {
  for (int i = 0; i < 3; ++i) {
    const int start = source.at[i] + axes[i].pad_begin - axes[i].dilation * tap.at[i];
    window.at[i] = start / axes[i].stride;
    if (start < 0 || start % axes[i].stride != 0 || window.at[i] >= axes[i].output) return false;
  }
  return true;
}
