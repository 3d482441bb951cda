// Sliding a window over channels-last images, where each step handles a whole vector of channels.
#pragma once

#include <array>

#include "call.hpp"
#include "ulphound/ops/window.hpp"

namespace ulphound::eigen {

/// [outer, rows, columns] to [outer, columns, rows].
template <class T>
Array<T> swap_last_axes(const Array<T>& x, Index rows, Index columns) {
  Array<T> y(x.size());
  for (Index start = 0; start < x.size(); start += rows * columns) {
    Eigen::Map<Matrix<T>>(&y[start], columns, rows) = Eigen::Map<const Matrix<T>>(&x[start], rows, columns).transpose();
  }
  return y;
}

template <class T>
Array<T> to_channels_last(const Array<T>& x, const Shape& shape) {
  return swap_last_axes(x, shape[1], element_count(spatial(shape)));
}

template <class T>
Array<T> to_channels_first(const Array<T>& x, const Shape& shape) {
  return swap_last_axes(x, element_count(spatial(shape)), shape[1]);
}

/// Calls visit(output pixel, tap, input pixel) for each tap that is not on padding. Pixels count through the batch.
template <class Visit>
void slide(const Window& window, Index batch, const Visit& visit) {
  std::array<WindowAxis, 3> axes;
  std::ranges::copy(window.axes, axes.end() - std::ssize(window.axes));
  const auto along = [](const WindowAxis& axis, Index out, Index tap, Index in, const auto& next) {
    for (Index o = 0; o < axis.output; ++o) {
      Index i = o * axis.stride - axis.pad_begin;
      for (Index k = 0; k < axis.kernel && i < axis.input; ++k, i += axis.dilation) {
        if (i >= 0) next(out * axis.output + o, tap * axis.kernel + k, in * axis.input + i);
      }
    }
  };
  for (Index image = 0; image < batch; ++image) {
    along(axes[0], image, 0, image, [&](Index out, Index tap, Index in) {
      along(axes[1], out, tap, in, [&](Index out2, Index tap2, Index in2) { along(axes[2], out2, tap2, in2, visit); });
    });
  }
}

}  // namespace ulphound::eigen
