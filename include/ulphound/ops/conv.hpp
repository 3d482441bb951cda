// Convolution, its transpose and its two gradients.
#pragma once

#include <string_view>

#include "ulphound/ops/window.hpp"

namespace ulphound {

/// The forward convolution that an op computes or differentiates. A transposed one runs it from output to input.
struct ConvGeometry {
  Index batch = 1;
  Index groups = 1;
  Index inputs = 1;   ///< Channels per group.
  Index outputs = 1;  ///< Channels per group.
  Window window;

  Shape input_shape() const { return window.shape(batch, groups * inputs, &WindowAxis::input); }
  Shape output_shape() const { return window.shape(batch, groups * outputs, &WindowAxis::output); }
  Shape weight_shape() const { return window.shape(groups * outputs, inputs, &WindowAxis::kernel); }
};

struct ConvAttributes : WindowAttributes {
  Index group = 1;

  void attributes(auto& visit) {
    WindowAttributes::attributes(visit);
    visit("group", group);
  }

 protected:
  void check_pair(const Operands& in) const {
    detail::require_image(in[0].shape);
    require(in[1].rank() == in[0].rank(), "the operands have ranks {} and {}", in[0].rank(), in[1].rank());
    require(group >= 1 && group <= max_elements, "group cannot be {}", group);
  }

  void check_groups(Operands& in, Index channels) const {
    in.splits(channels, group, "the channels and the next multiple of group");
  }

  void check_kernel(Operands& in, const Shape& w) const {
    if (kernel_shape.empty()) return;
    const Ints kernel = listed("kernel_shape", kernel_shape, w.size() - 2, 1);
    for (std::size_t i = 0; i < kernel.size(); ++i) in.same(kernel[i], w[i + 2], "kernel_shape and the weights");
  }

  static void check_bias(Operands& in, Index channels) {
    if (!in.has(2)) return;
    require(in[2].rank() == 1, "the bias must have rank 1, not {}", in[2].rank());
    in.same(channels, in[2].shape[0], "the output channels and the length of the bias");
  }

  static void check_gradient(Operands& in, const Shape& dy, const ConvGeometry& forward) {
    const Shape y = forward.output_shape();
    for (std::size_t i = 0; i < y.size(); ++i) in.same(y[i], dy[i], "the extents of the forward result and of dy");
  }

  static DType result_dtype(const Operands& in) {
    const DType product = product_result(in[0].dtype, in[1].dtype);
    return in.has(2) ? promote(product, in[2].dtype) : product;
  }
};

struct Conv : ConvAttributes {
  static constexpr std::string_view name = "conv";
  static constexpr std::string_view spec = "conv(x[N,C,...], w[M,C/group,...], bias[M]): cross-correlation, 1-D to 3-D";
  static constexpr Arity arity{2, 3};

  ConvGeometry geometry(const Shape& x, const Shape& w) const {
    return {x[0], group, w[1], w[0] / group, slide(spatial(x), spatial(w))};
  }

  Type infer(Operands& in) const {
    check_pair(in);
    const Shape& w = in[1].shape;
    check_groups(in, w[0]);
    in.same(in[0].shape[1], w[1] * group, "the input's channels and the weights' times group");
    check_kernel(in, w);
    check_bias(in, w[0]);
    const ConvGeometry conv = geometry(in[0].shape, w);
    conv.window.check_cost(conv.inputs);
    in.gathers(conv.inputs * conv.window.taps());
    return {result_dtype(in), conv.output_shape()};
  }
};

struct ConvTranspose : ConvAttributes {
  static constexpr std::string_view name = "conv_transpose";
  static constexpr std::string_view spec = "conv_transpose(x[N,C,...], w[C,M/group,...], bias[M]): the adjoint of conv";
  static constexpr Arity arity{2, 3};

  Ints output_padding;
  Ints output_shape;

  void attributes(auto& visit) {
    ConvAttributes::attributes(visit);
    visit("output_padding", output_padding, Role::per_axis);
    visit("output_shape", output_shape, Role::extents);
  }

  /// The result is the geometry's input. Output padding shows as less end padding, which can be negative.
  ConvGeometry geometry(const Shape& x, const Shape& w) const {
    const std::size_t rank = x.size() - 2;
    const Ints extra = listed("output_padding", output_padding, rank, 0);
    const Ints wanted = listed("output_shape", output_shape, rank, 1);
    Window window = stated(spatial(w), rank);
    for (std::size_t i = 0; i < rank; ++i) {
      WindowAxis& axis = window.axes[i];
      require(x[i + 2] > 0, "spatial axis {} is empty", i);
      require(extra[i] < std::max(axis.stride, axis.dilation), "output_padding must be under the stride or dilation");
      axis.output = x[i + 2];
      const Index full = (axis.output - 1) * axis.stride + axis.span() + extra[i];
      if (!output_shape.empty()) {
        // Like output_padding, a shape larger than the full result adds to the end alone.
        share_padding(axis, std::max<Index>(full - wanted[i], 0));
        axis.pad_end += std::min<Index>(full - wanted[i], 0);
      } else if (pads_to_same()) {
        share_padding(axis, full - axis.output * axis.stride);
      }
      axis.input = full - axis.pad_begin - axis.pad_end;
      axis.pad_end -= extra[i];
      require(axis.input > 0, "the pads leave nothing of spatial axis {}", i);
    }
    return {x[0], group, w[1], w[0] / group, window};
  }

  Type infer(Operands& in) const {
    check_pair(in);
    const Shape& w = in[1].shape;
    in.same(in[0].shape[1], w[0], "the channels of the input and of the weights");
    check_groups(in, w[0]);
    check_kernel(in, w);
    check_bias(in, w[1] * group);
    const ConvGeometry conv = geometry(in[0].shape, w);
    conv.window.check_cost(conv.inputs);
    in.gathers(conv.outputs * conv.window.taps());
    return {result_dtype(in), conv.input_shape()};
  }
};

struct ConvGradInput : ConvAttributes {
  static constexpr std::string_view name = "conv_grad_input";
  static constexpr std::string_view spec = "conv_grad_input(dy, w): the gradient of conv for x, of shape input_shape";
  static constexpr Arity arity{2, 2};

  Shape input_shape;

  void attributes(auto& visit) {
    ConvAttributes::attributes(visit);
    visit("input_shape", input_shape, Role::extents);
  }

  ConvGeometry geometry(const Shape& dy, const Shape& w) const {
    return {dy[0], group, w[1], w[0] / group, slide(spatial(input_shape), spatial(w))};
  }

  Type infer(Operands& in) const {
    check_pair(in);
    const Shape& w = in[1].shape;
    require(input_shape.size() == w.size(), "input_shape must give all {} extents of x", w.size());
    check_shape(input_shape);
    check_groups(in, w[0]);
    check_kernel(in, w);
    in.same(input_shape[0], in[0].shape[0], "the batch of input_shape and of dy");
    in.same(input_shape[1], w[1] * group, "the channels of input_shape and the weights' times group");
    const ConvGeometry conv = geometry(in[0].shape, w);
    check_gradient(in, in[0].shape, conv);
    conv.window.check_cost(conv.inputs);
    in.gathers(conv.outputs * conv.window.taps());
    return {result_dtype(in), conv.input_shape()};
  }
};

struct ConvGradWeight : ConvAttributes {
  static constexpr std::string_view name = "conv_grad_weight";
  static constexpr std::string_view spec = "conv_grad_weight(x, dy): the gradient of conv for w; needs kernel_shape";
  static constexpr Arity arity{2, 2};

  ConvGeometry geometry(const Shape& x, const Shape& dy) const {
    return {x[0], group, x[1] / group, dy[1] / group, slide(spatial(x), kernel_shape)};
  }

  Type infer(Operands& in) const {
    check_pair(in);
    const Shape& dy = in[1].shape;
    check_groups(in, in[0].shape[1]);
    check_groups(in, dy[1]);
    const ConvGeometry conv = geometry(in[0].shape, dy);
    check_gradient(in, dy, conv);
    conv.window.check_cost(conv.inputs);
    in.gathers(dy[0] * element_count(spatial(dy)));
    return {result_dtype(in), conv.weight_shape()};
  }
};

}  // namespace ulphound
