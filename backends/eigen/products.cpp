// Matrix products and direct convolutions.
#include "sliding.hpp"
#include "ulphound/ops/conv.hpp"
#include "ulphound/ops/matmul.hpp"

namespace ulphound::eigen {
namespace {

template <class T>
void matmul_in(const Call& call) {
  const Matmul::Matrices a = Matmul::left(call.shape(0));
  const Matmul::Matrices b = Matmul::right(call.shape(1));
  const Shape batch = Matmul::batch_of(call.result().shape, call.shape(0), call.shape(1));
  const Ints a_at = broadcast_positions(a.batch, batch);
  const Ints b_at = broadcast_positions(b.batch, batch);
  const Array<T> left = call.operand<T>(0);
  Array<T> y = Array<T>::Zero(call.result().count());
  const bool in_panels = call.has_columns(1) && element_count(call.shape(1)) > 1 << 20;
  const Index panel = in_panels ? 64 : b.columns;
  for (Index first = 0; first < b.columns && y.size() > 0 && a.columns > 0; first += panel) {
    const Index columns = std::min(panel, b.columns - first);
    const Array<T> right = in_panels ? call.columns<T>(1, first, columns) : call.operand<T>(1);
    for (Index i = 0; i < std::ssize(a_at); ++i) {
      const Eigen::Map<const Matrix<T>> p(&left[a_at[i] * a.rows * a.columns], a.rows, a.columns);
      const Eigen::Map<const Matrix<T>> q(&right[b_at[i] * b.rows * columns], b.rows, columns);
      auto out = Eigen::Map<Matrix<T>>(&y[i * a.rows * b.columns], a.rows, b.columns).middleCols(first, columns);
      if constexpr (std::is_integral_v<T>) {
        out = p.lazyProduct(q);
      } else if (call.style().is_plain()) {
        out.noalias() = p * q;
      } else {
        for (Index k = 0; k < out.size(); ++k) {
          const Index row = k / columns;
          const Index column = k % columns;
          out(row, column) =
              call.style().sum(a.columns, T{0}, [&](Index j) { return std::pair(p(row, j), q(j, column)); });
        }
      }
    }
  }
  call.give(y);
}

void matmul(const Call& call) {
  call.in_numbers([&]<class T>(T) { matmul_in<Wrapping<T>>(call); });
}

/// Which of the three tensors of a convolution is the unknown.
enum class Unknown : std::uint8_t { output, input, weights };

/// The two known tensors are the operands. With channels last, the inner step is a dot product or an axpy.
template <class T>
Array<T> convolve(const Call& call, const ConvGeometry& conv, Unknown unknown, const Array<T>& start) {
  const auto known = [&](std::size_t slot) { return to_channels_last(call.operand<T>(slot), call.shape(slot)); };
  const Array<T> initial = to_channels_last(start, call.result().shape);
  Array<T> x = unknown == Unknown::input ? initial : known(0);
  Array<T> w = unknown == Unknown::weights ? initial : known(1);
  Array<T> y = unknown == Unknown::output ? initial : known(unknown == Unknown::input ? 0 : 1);
  const Index filters = conv.groups * conv.outputs;
  const Index taps = conv.window.taps();
  slide(conv.window, conv.batch, [&](Index out, Index tap, Index in) {
    for (Index filter = 0; filter < filters; ++filter) {
      auto channels = x.segment((in * conv.groups + filter / conv.outputs) * conv.inputs, conv.inputs);
      auto weights = w.segment((filter * taps + tap) * conv.inputs, conv.inputs);
      T& sum = y[out * filters + filter];
      if (unknown == Unknown::output && call.style().is_plain()) {
        sum += (channels * weights).sum();
      } else if (unknown == Unknown::output) {
        sum = call.style().sum(conv.inputs, sum, [&](Index i) { return std::pair(channels[i], weights[i]); });
      }
      if (unknown == Unknown::input) channels += sum * weights;
      if (unknown == Unknown::weights) weights += sum * channels;
    }
  });
  return to_channels_first(unknown == Unknown::output ? y : unknown == Unknown::input ? x : w, call.result().shape);
}

template <class T>
Array<T> with_bias(const Call& call, Array<T> y) {
  if (call.has(2)) {
    const Array<T> bias = call.operand<T>(2);
    const Index plane = element_count(spatial(call.result().shape));
    for (Index row = 0; row * plane < y.size(); ++row) y.segment(row * plane, plane) += bias[row % bias.size()];
  }
  return y;
}

/// Products of integers are summed as integers, even if the bias is a float.
template <class OpType, Unknown unknown>
void convolution(const Call& call) {
  const ConvGeometry conv = call.attributes<OpType>().geometry(call.shape(0), call.shape(1));
  call.in_numbers([&]<class Number>(Number) {
    using T = Wrapping<Number>;
    const Array<T> zeros = Array<T>::Zero(call.result().count());
    if (!is_float(call.dtype(0)) && !is_float(call.dtype(1))) {
      const Array<std::uint64_t> sums =
          convolve<std::uint64_t>(call, conv, unknown, zeros.template cast<std::uint64_t>());
      call.give(with_bias<T>(call, sums.cast<Integer>().cast<T>()));
    } else if (call.style().order == Order::backward) {
      call.give(convolve(call, conv, unknown, with_bias(call, zeros)));
    } else {
      call.give(with_bias(call, convolve(call, conv, unknown, zeros)));
    }
  });
}

}  // namespace

void add_product_kernels(Kernels& kernels) {
  kernels.insert({
      kernel<Matmul>(matmul),
      kernel<Conv>(convolution<Conv, Unknown::output>),
      kernel<ConvTranspose>(convolution<ConvTranspose, Unknown::input>),
      kernel<ConvGradInput>(convolution<ConvGradInput, Unknown::input>),
      kernel<ConvGradWeight>(convolution<ConvGradWeight, Unknown::weights>),
  });
}

}  // namespace ulphound::eigen
