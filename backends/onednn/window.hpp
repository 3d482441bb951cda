// A window in oneDNN's terms, where dilation counts from 0 and ceil mode is more padding.
#pragma once

#include "ulphound/ops/window.hpp"

namespace ulphound::onednn {

struct WindowDims {
  Ints kernel, strides, dilations, before, after;

  explicit WindowDims(const Window& window) {
    for (const WindowAxis& axis : window.axes) {
      kernel.push_back(axis.kernel);
      strides.push_back(axis.stride);
      dilations.push_back(axis.dilation - 1);
      before.push_back(axis.pad_begin);
      after.push_back(axis.pad_end + axis.overhang());
    }
  }
};

}  // namespace ulphound::onednn
