// A convolution as a matrix product of the weights with the input, unfolded into columns.
#pragma once

#include <algorithm>
#include "ulphound/numeric/dot.hpp"
#include "ulphound/numeric/products.hpp"
#include "ulphound/ops/conv.hpp"
#include "ulphound/rules/window.hpp"

namespace ulphound::detail {

/// For one image and one group: y = w columns, where columns[channel, tap; window] is what that tap reads.
class Unfolding {
 public:
  explicit Unfolding(const ConvGeometry& conv)
      : conv_(conv),
        sources_(parts() == 0 ? Ints() : tap_sources(conv.window)),
        plane_(element_count(conv.window.each(&WindowAxis::input))),
        windows_(element_count(conv.window.each(&WindowAxis::output))),
        depth_(conv.inputs * conv.window.taps()) {}

  Bilinear forward() const {
    const auto apply = [this](const Doubles& x, const Doubles& w) {
      Doubles y(element_count(conv_.output_shape()));
      // The columns are several times the size of the input, so they are made a few at a time, and stay in cache.
      const Index most = std::max<Index>(256, (Index{1} << 15) / std::max<Index>(depth_, 1));
      Doubles unfolded;
      Doubles sums;
      for (Index part = 0; part < parts(); ++part) {
        for (Index first = 0; first < windows_; first += most) {
          const Index count = std::min(most, windows_ - first);
          unfold(x, part, first, count, unfolded);
          sums.assign(conv_.outputs * count, 0);
          add_product(weights(w, part), {unfolded.data(), depth_, count}, sums.data());
          for (Index row = 0; row < conv_.outputs; ++row)
            std::copy_n(&sums[row * count], count, &y[output_start(part) + row * windows_ + first]);
        }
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
        Doubles unfolded;
        unfold(x, part, 0, windows_, unfolded);
        const Doubles rows = transposed({unfolded.data(), depth_, windows_});
        add_product(outputs(dy, part), {rows.data(), windows_, depth_}, dw.data() + weight_start(part));
      }
      return dw;
    };
    return {apply, conv_.batch * windows_};
  }

 private:
  /// A part is one group of one image. Without channels there is none, as every sum is empty.
  Index parts() const { return conv_.inputs == 0 || conv_.outputs == 0 ? 0 : conv_.batch * conv_.groups; }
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

  /// The columns of `count` windows, from the `first` on.
  void unfold(const Doubles& x, Index part, Index first, Index count, Doubles& into) const {
    into.resize(depth_ * count);
    const Index taps = conv_.window.taps();
    for (Index row = 0; row < depth_; ++row) {
      const double* plane = x.data() + (part * conv_.inputs + row / taps) * plane_;
      const Index* sources = sources_.data() + row % taps * windows_ + first;
      double* cells = into.data() + row * count;
      for (Index i = 0; i < count; ++i) cells[i] = sources[i] < 0 ? 0 : plane[sources[i]];
    }
  }

  ConvGeometry conv_;
  Ints sources_;
  Index plane_;
  Index windows_;
  Index depth_;
};

}  // namespace ulphound::detail
