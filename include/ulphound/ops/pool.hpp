// Max and average pooling.
#pragma once

#include <algorithm>
#include <string_view>

#include "ulphound/ops/window.hpp"

namespace ulphound {

struct PoolAttributes : WindowAttributes {
  static constexpr Arity arity{1, 1};

  bool ceil_mode = false;

  void attributes(auto& visit) {
    WindowAttributes::attributes(visit);
    visit("ceil_mode", ceil_mode);
  }

  Window window(const Shape& x) const { return slide(spatial(x), kernel_shape, ceil_mode); }

  Type infer(Operands& in) const {
    const Shape& x = in[0].shape;
    detail::require_image(x);
    const Window slid = window(x);
    slid.check_cost(x[0] * x[1]);
    in.gathers(slid.taps());
    return {in[0].dtype, slid.shape(x[0], x[1], &WindowAxis::output)};
  }
};

struct MaxPool : PoolAttributes {
  static constexpr std::string_view name = "max_pool";
  static constexpr std::string_view spec = "max_pool(x[N,C,...]): each window's maximum; padding counts as -inf";
};

struct AveragePool : PoolAttributes {
  static constexpr std::string_view name = "average_pool";
  static constexpr std::string_view spec = "average_pool(x[N,C,...]): each window's mean";

  bool count_include_pad = false;

  void attributes(auto& visit) {
    PoolAttributes::attributes(visit);
    visit("count_include_pad", count_include_pad);
  }

  /// How many taps of window o count towards its mean. What hangs over the padding never does.
  Index counted(const WindowAxis& axis, Index o) const {
    const Index begin = count_include_pad ? -axis.pad_begin : 0;
    const Index end = axis.input + (count_include_pad ? axis.pad_end : 0);
    const auto taps_before = [&](Index place) {
      return std::clamp<Index>((place - axis.source(o, 0) + axis.dilation - 1) / axis.dilation, 0, axis.kernel);
    };
    return taps_before(end) - taps_before(begin);
  }

  Type infer(Operands& in) const {
    Type result = PoolAttributes::infer(in);
    check_shape(result.shape);
    for (const WindowAxis& axis : window(in[0].shape).axes) {
      for (Index o = 0; o < axis.output; ++o) require(counted(axis, o) > 0, "a window of only padding has no mean");
    }
    return result;
  }
};

}  // namespace ulphound
