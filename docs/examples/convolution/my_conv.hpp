// A direct convolution over 1 to 3 spatial axes, in any strides: the kernel of the README's test.
#pragma once

#include <ulphound/check.hpp>

inline void my_conv(const ulphound::Conv& conv, const ulphound::InputView& x, const ulphound::InputView& w,
                    const ulphound::OutputView& y) {
  using ulphound::Index;
  // The geometry has every default filled in, and automatic padding worked out.
  const ulphound::ConvGeometry geometry = conv.geometry(x.shape(), w.shape());
  const std::vector<ulphound::WindowAxis>& axes = geometry.window.axes;
  const float* image = x.data();
  const float* weights = w.data();
  float* result = y.data();

  for (Index element = 0; element < y.count(); ++element) {
    ulphound::Ints at(y.rank());
    Index to = 0;
    for (Index axis = y.rank() - 1, rest = element; axis >= 0; rest /= y.extent(axis--)) {
      at[axis] = rest % y.extent(axis);
      to += at[axis] * y.stride(axis);
    }
    float sum = 0;
    for (Index tap = 0; tap < geometry.window.taps(); ++tap) {
      Index pixel = at[0] * x.stride(0) + at[1] / geometry.outputs * geometry.inputs * x.stride(1);
      Index weight = at[1] * w.stride(0);
      bool is_padding = false;
      for (Index axis = std::ssize(axes) - 1, rest = tap; axis >= 0; rest /= axes[axis--].kernel) {
        const Index source = axes[axis].source(at[axis + 2], rest % axes[axis].kernel);
        is_padding = is_padding || source < 0 || source >= axes[axis].input;
        pixel += source * x.stride(axis + 2);
        weight += rest % axes[axis].kernel * w.stride(axis + 2);
      }
      for (Index c = 0; c < geometry.inputs; ++c)
        sum += (is_padding ? 0 : image[pixel + c * x.stride(1)]) * weights[weight + c * w.stride(1)];
    }
    result[to] = sum;
  }
}
