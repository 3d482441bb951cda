// Faults in the geometry of sliding windows.
#include "fault.hpp"
#include "loops.hpp"
#include "ulphound/ops/pool.hpp"

namespace ulphound::faulty {
namespace {

void swap_pads(Call& call) {
  ConvGeometry conv = geometry_of(call);
  WindowAxis& last = conv.window.axes.back();
  if (!call.is_real() || last.dilation == 1 || last.kernel == 1 || last.pad_begin == last.pad_end) return;
  std::swap(last.pad_begin, last.pad_end);
  convolve(call, conv);
}

void share_one_dilation(Call& call) {
  ConvGeometry conv = geometry_of(call);
  std::vector<WindowAxis>& axes = conv.window.axes;
  if (!call.is_real() || axes.size() != 2 || axes[0].dilation == axes[1].dilation) return;
  axes[1].dilation = axes[0].dilation;
  convolve(call, conv);
}

void clip_twice(Call& call) {
  const ConvGeometry conv = geometry_of(call);
  const WindowAxis& last = conv.window.axes.back();
  if (!call.is_real() || last.pad_begin == 0 || last.pad_end == 0) return;
  convolve(call, conv, [&](Term& term) {
    const Index o = term.window % last.output;
    const bool both = last.source(o, 0) < 0 && last.source(o, last.kernel - 1) >= last.input;
    term.dropped = both && term.source % last.input == last.input - 1;
  });
}

void skip_empty_windows(Call& call) {
  if (!call.is_real() || !call.node.has_operand(2)) return;
  const Window window = geometry_of(call).window;
  for (Index i = 0; i < call.y().count(); ++i) {
    if (is_only_padding(window, i)) call.y().set_real(i, 0);
  }
}

void interleave_multiplier(Call& call) {
  const ConvGeometry conv = geometry_of(call);
  if (!call.is_real() || conv.groups == 1 || conv.inputs > 1 || conv.outputs == 1) return;
  convolve(call, conv, [&](Term& term) { term.channel = term.filter % conv.groups; });
}

void skip_stride_gaps(Call& call) {
  const WindowAxis last = geometry_of(call).window.axes.back();
  if (!call.is_real() || last.stride <= last.span() || call.node.has_operand(2)) return;
  for (Index i = 0; i < call.result().type.count(); ++i) {
    if ((i % last.input + last.pad_begin) % last.stride >= last.span()) call.leave_unwritten(i);
  }
}

void pad_output_in_front(Call& call) {
  const Ints extra = call.attributes<ConvTranspose>().output_padding;
  if (!call.is_real() || extra.empty() || extra.back() == 0) return;
  ConvGeometry conv = geometry_of(call);
  conv.window.axes.back().pad_begin -= extra.back();
  convolve(call, conv);
}

void pad_with_zeros(Call& call) {
  if (!call.is_real() || call.shape(0).size() != 5) return;
  const Window window = call.attributes<MaxPool>().window(call.shape(0));
  for (Index i = 0; i < call.y().count(); ++i) {
    if (call.y().real(i) < 0 && touches_padding(window, i) && !is_only_padding(window, i)) call.y().set_real(i, 0);
  }
}

void count_overhang(Call& call) {
  const auto op = call.attributes<AveragePool>();
  const WindowAxis last = op.window(call.shape(0)).axes.back();
  if (!call.is_real() || !op.count_include_pad || last.overhang() == 0) return;
  const double share = static_cast<double>(op.counted(last, last.output - 1)) / static_cast<double>(last.kernel);
  Reals y = reals_of(call.y_as(f64));
  for (Index i = last.output - 1; i < std::ssize(y); i += last.output) y[i] *= share;
  call.give(y);
}

}  // namespace

Kind window_faults() {
  return {"window",
          {
              {"swapped-pads", "a dilated axis with unequal pads has them swapped", {"conv"}, {1, 3}, swap_pads},
              {"one-dilation", "in 2-D, both axes use the first one's dilation", {"conv"}, {1, 3}, share_one_dilation},
              {"window-over-both-pads", "a window that touches both pads loses a tap", {"conv"}, {1, 4}, clip_twice},
              {"padding-without-bias", "a window of only padding gets no bias", {"conv"}, {1, 3}, skip_empty_windows},
              {"depthwise-multiplier",
               "depthwise filters take the channels in turn",
               {"conv"},
               {1, 6},
               interleave_multiplier},
              {"stride-over-kernel",
               "outputs between windows are not written",
               {"conv_transpose"},
               {1, 2},
               skip_stride_gaps},
              {"output-padding-in-front",
               "output_padding goes to the start",
               {"conv_transpose"},
               {1, 2},
               pad_output_in_front},
              {"zero-padded-maximum", "in 3-D, padding counts as 0", {"max_pool"}, {1, 1}, pad_with_zeros},
              {"ceil-mode-divisor", "what hangs over the padding is counted", {"average_pool"}, {1, 1}, count_overhang},
          }};
}

}  // namespace ulphound::faulty
