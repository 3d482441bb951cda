// Rules for convolutions. Each is a matrix product of the weights with the input, unfolded into columns.
#pragma once

#include <optional>
#include <utility>

#include "ulphound/numeric/products.hpp"
#include "ulphound/ops/conv.hpp"
#include "ulphound/rules/gathering.hpp"
#include "ulphound/rules/window.hpp"

namespace ulphound {
namespace detail {

/// For one image and one group: y = w columns, where columns[channel, tap; window] is what that tap reads.
class Unfolding {
 public:
  explicit Unfolding(const ConvGeometry& conv)
      : conv_(conv),
        sources_(tap_sources(conv.window)),
        plane_(element_count(conv.window.each(&WindowAxis::input))),
        windows_(element_count(conv.window.each(&WindowAxis::output))),
        depth_(conv.inputs * conv.window.taps()) {}

  Bilinear forward() const {
    const auto apply = [this](const Doubles& x, const Doubles& w) {
      Doubles y(element_count(conv_.output_shape()));
      for (Index part = 0; part < parts(); ++part) {
        add_product(weights(w, part), {columns(x, part).data(), depth_, windows_}, y.data() + output_start(part));
      }
      return y;
    };
    return {apply, depth_};
  }

  Bilinear to_input() const {
    const auto apply = [this](const Doubles& dy, const Doubles& w) {
      Doubles dx(element_count(conv_.input_shape()));
      for (Index part = 0; part < parts(); ++part) {
        Doubles unfolded(depth_ * windows_);
        add_product({transposed(weights(w, part)).data(), depth_, conv_.outputs}, outputs(dy, part), unfolded.data());
        for_each_cell(part, [&](Index cell, Index source) { dx[source] += unfolded[cell]; });
      }
      return dx;
    };
    return {apply, conv_.outputs * conv_.window.taps()};
  }

  Bilinear to_weights() const {
    const auto apply = [this](const Doubles& x, const Doubles& dy) {
      Doubles dw(element_count(conv_.weight_shape()));
      for (Index part = 0; part < parts(); ++part) {
        const Doubles rows = transposed({columns(x, part).data(), depth_, windows_});
        add_product(outputs(dy, part), {rows.data(), windows_, depth_}, dw.data() + weight_start(part));
      }
      return dw;
    };
    return {apply, conv_.batch * windows_};
  }

 private:
  /// A part is one group of one image.
  Index parts() const { return conv_.batch * conv_.groups; }
  Index output_start(Index part) const { return part * conv_.outputs * windows_; }
  Index weight_start(Index part) const { return part % conv_.groups * conv_.outputs * depth_; }
  MatrixView weights(const Doubles& w, Index part) const {
    return {w.data() + weight_start(part), conv_.outputs, depth_};
  }
  MatrixView outputs(const Doubles& y, Index part) const {
    return {y.data() + output_start(part), conv_.outputs, windows_};
  }

  /// Visits each cell of the columns that is not padding, with the position in x that it stands for.
  template <class Visit>
  void for_each_cell(Index part, const Visit& visit) const {
    const Index cells = std::ssize(sources_);
    for (Index channel = 0; channel < conv_.inputs; ++channel) {
      const Index start = (part * conv_.inputs + channel) * plane_;
      for (Index i = 0; i < cells; ++i) {
        if (sources_[i] >= 0) visit(channel * cells + i, start + sources_[i]);
      }
    }
  }

  Doubles columns(const Doubles& x, Index part) const {
    Doubles unfolded(depth_ * windows_);
    for_each_cell(part, [&](Index cell, Index source) { unfolded[cell] = x[source]; });
    return unfolded;
  }

  ConvGeometry conv_;
  Ints sources_;
  Index plane_;
  Index windows_;
  Index depth_;
};

inline Bound with_bias(Bound products, const Evaluation& in) {
  if (!in.has(2)) return products;
  Shape per_channel(in.result().rank() - 1, 1);
  per_channel[0] = in.shape(2)[0];
  return plus(products, take(in.bound(2), broadcast_positions(per_channel, in.result().shape)), in);
}

/// Draws the image that an op reads and its groups. Returns the image, and the other side's channels per group.
inline std::optional<std::pair<Shape, Index>> draw_grouped_image(Draw& draw, ConvAttributes& op) {
  std::optional<Shape> x = draw_image(draw);
  if (!x) return std::nullopt;
  Index& channels = (*x)[1];
  Index other = draw.positive_extent();
  if (draw.now("depthwise", 0.15, 0.9)) {
    op.group = channels;
    other = draw.random.chance(0.8) ? 1 : 2;
  } else if (draw.now("groups", 0.25, 0.9)) {
    op.group = draw.random.between(2, 4);
    if (!draw.subject) channels *= op.group;
    while (channels % op.group != 0) --op.group;
  }
  return std::pair(*x, other);
}

inline Shape prefixed(Index first, Index second, Ints rest) {
  rest.insert(rest.begin(), {first, second});
  return rest;
}

/// A forward convolution, of which each op of the family takes its operands.
inline std::optional<ConvGeometry> draw_conv(Draw& draw, ConvAttributes& op) {
  const auto drawn = draw_grouped_image(draw, op);
  if (!drawn) return std::nullopt;
  const auto& [x, outputs] = *drawn;
  const Ints kernel = draw_window(draw, spatial(x), op);
  return ConvGeometry{x[0], op.group, x[1] / op.group, outputs, op.slide(spatial(x), kernel)};
}

template <class OpType, int weight>
struct ConvRule {
  static constexpr Traits traits{OpType::name, weight, Growth::multiplies};

  static OpType respell(const OpType& op, const Operands& in) {
    Window window = op.geometry(in[0].shape, in[1].shape).window;
    if constexpr (std::is_same_v<OpType, ConvTranspose>) {
      for (std::size_t i = 0; i < op.output_padding.size(); ++i) window.axes[i].pad_end += op.output_padding[i];
    }
    return with_stated_pads(op, window);
  }
};

}  // namespace detail

template <>
struct Rule<Conv> : detail::ConvRule<Conv, 30> {
  static std::optional<Proposal> propose(Draw& draw) {
    Conv op;
    const auto conv = detail::draw_conv(draw, op);
    if (!conv) return std::nullopt;
    Proposal proposal{attributes_of(op), {conv->input_shape(), conv->weight_shape()}};
    if (draw.now("bias")) proposal.operands.push_back({conv->groups * conv->outputs});
    return proposal;
  }

  static Bound reference(const Conv& op, const Evaluation& in) {
    const detail::Unfolding unfolding(op.geometry(in.shape(0), in.shape(1)));
    return detail::with_bias(detail::contraction(unfolding.forward(), in), in);
  }
};

template <>
struct Rule<ConvTranspose> : detail::ConvRule<ConvTranspose, 14> {
  static std::optional<Proposal> propose(Draw& draw) {
    ConvTranspose op;
    const auto drawn = detail::draw_grouped_image(draw, op);
    if (!drawn) return std::nullopt;
    const auto& [x, outputs] = *drawn;
    const Ints kernel = detail::draw_window(draw, spatial(x), op, false);
    if (!op.strides.empty() && draw.now("output_padding")) {
      for (const Index stride : op.strides) op.output_padding.push_back(draw.random.between(0, stride - 1));
    }
    Proposal proposal{attributes_of(op), {x, detail::prefixed(x[1], outputs, kernel)}};
    if (draw.now("bias")) proposal.operands.push_back({op.group * outputs});
    return proposal;
  }

  static Bound reference(const ConvTranspose& op, const Evaluation& in) {
    const detail::Unfolding unfolding(op.geometry(in.shape(0), in.shape(1)));
    return detail::with_bias(detail::contraction(unfolding.to_input(), in), in);
  }
};

template <>
struct Rule<ConvGradInput> : detail::ConvRule<ConvGradInput, 9> {
  /// It reads dy, so it is drawn as a transposed convolution, whose result gives input_shape.
  static std::optional<Proposal> propose(Draw& draw) {
    std::optional<Proposal> proposal = Rule<ConvTranspose>::propose(draw);
    if (!proposal) return std::nullopt;
    proposal->operands.resize(2);
    const auto transposed = attributes_as<ConvTranspose>(proposal->attributes);
    auto op = attributes_as<ConvGradInput>(proposal->attributes);
    op.input_shape = transposed.geometry(proposal->operands[0], proposal->operands[1]).input_shape();
    proposal->attributes = attributes_of(op);
    return proposal;
  }

  static Bound reference(const ConvGradInput& op, const Evaluation& in) {
    const detail::Unfolding unfolding(op.geometry(in.shape(0), in.shape(1)));
    return detail::contraction(unfolding.to_input(), in);
  }
};

template <>
struct Rule<ConvGradWeight> : detail::ConvRule<ConvGradWeight, 9> {
  static std::optional<Proposal> propose(Draw& draw) {
    ConvGradWeight op;
    const auto conv = detail::draw_conv(draw, op);
    if (!conv) return std::nullopt;
    op.kernel_shape = conv->window.each(&WindowAxis::kernel);
    return Proposal{attributes_of(op), {conv->input_shape(), conv->output_shape()}};
  }

  static Bound reference(const ConvGradWeight& op, const Evaluation& in) {
    const detail::Unfolding unfolding(op.geometry(in.shape(0), in.shape(1)));
    return detail::contraction(unfolding.to_weights(), in);
  }
};

}  // namespace ulphound
