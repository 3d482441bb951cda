// Faults that need particular extents: past a threshold, beside a vector's width, or 0 and 1.
#include <cstdlib>

#include "fault.hpp"
#include "loops.hpp"
#include "ulphound/ops/ordering.hpp"
#include "ulphound/ops/softmax.hpp"

namespace ulphound::faulty {
namespace {

bool is_dense(const TensorView& view) { return view.layout == made_explicit({}, view.type.shape); }

void drop_term_4096(Call& call) {
  if (!call.is_real() || depth(call) < 4096) return;
  for (Index i = 4095; i < call.count(0); i += depth(call)) call.x(0).set_real(i, 0);
}

void count_in_16_bits(Call& call) {
  if (!call.is_real() || call.count(0) <= UINT16_MAX) return;
  for (Index i = static_cast<std::uint16_t>(call.count(0)); i < call.count(0); ++i) call.leave_unwritten(i);
}

void sum_one_block(Call& call) {
  constexpr Index block = 1024;
  if (!call.is_real() || line_length(call) <= block) return;
  map_lines(call, [&](std::span<double> line) {
    const double top = std::ranges::max(line);
    for (double& x : line) x = std::exp(x - top);
    const double total = sum(line.first(block));
    for (double& x : line) x /= total;
  });
}

void restart_each_chunk(Call& call) {
  constexpr Index chunk = 128;
  const ConvGeometry conv = geometry_of(call);
  if (!call.is_real() || conv.inputs <= chunk) return;
  convolve(call, conv,
           [&](Term& term) { term.dropped = term.channel % conv.inputs < (conv.inputs - 1) / chunk * chunk; });
}

void lose_carry(Call& call) {
  constexpr Index block = 2048;
  const auto op = call.attributes<CumSum>();
  const Lines lines = Lines::along(op.axis, call.shape(0));
  if (!call.is_real() || op.reverse || op.exclusive || lines.length <= block) return;
  const Reals sums = reals_of(call.y_as(f64));
  for (Index line = 0; line < lines.count(); ++line) {
    for (Index i = block; i < lines.length; ++i)
      call.y().set_real(lines.position(line, i),
                        sums[lines.position(line, i)] - sums[lines.position(line, i / block * block - 1)]);
  }
}

void keep_index_in_f16(Call& call) {
  if (call.result().type.dtype == i64)
    map(call.y(), [](double index) { return rounded(std::min(index, 65504.0), f16); });
}

void read_one_more(Call& call) {
  if (call.count(0) % 8 == 7 && is_dense(call.views[0])) touch(call.views[0], call.count(0));
}

void write_one_more(Call& call) {
  const Type& type = call.result().type;
  if (call.shape(0) != type.shape || type.count() % 16 != 15 || !is_dense(call.destination)) return;
  std::memset(static_cast<std::byte*>(call.destination.data) + call.y().bytes.size(), 0, size_of(type.dtype));
}

void read_before_start(Call& call) {
  const WindowAxis last = geometry_of(call).window.axes.back();
  if (call.is_real() && last.pad_begin == 1 && last.stride == 2 && is_dense(call.views[0])) touch(call.views[0], -1);
}

void shorten_lone_column(Call& call) {
  const Index columns = Matmul::right(call.shape(1)).columns;
  if (!call.is_real() || columns == 1 || columns % 16 != 1 || depth(call) == 1) return;
  multiply(call,
           [&](Line a, Line b, Index column) { return dot(column == columns - 1 ? a.first(a.size() - 1) : a, b); });
}

void ignore_tail_of_maximum(Call& call) {
  if (!call.is_real() || terms(call) <= 8 || terms(call) % 8 == 0) return;
  reduce(call, [](Line x) { return std::ranges::max(x.first(x.size() / 8 * 8)); });
}

void drop_group_tail(Call& call) {
  const ConvGeometry conv = geometry_of(call);
  if (!call.is_real() || conv.groups == 1 || conv.inputs <= 4 || conv.inputs % 4 == 0) return;
  convolve(call, conv, [&](Term& term) { term.dropped = term.channel % conv.inputs >= conv.inputs / 4 * 4; });
}

void skip_channel_tail(Call& call) {
  const Shape& shape = call.result().type.shape;
  if (!call.is_real() || shape[1] <= 32 || shape[1] % 32 != 1) return;
  const Index plane = element_count(spatial(shape));
  for (Index i = 0; i < element_count(shape); ++i) {
    if (i / plane % shape[1] == shape[1] - 1) call.leave_unwritten(i);
  }
}

void return_early(Call& call) {
  for (Index i = 0; depth(call) == 0 && i < call.result().type.count(); ++i) call.leave_unwritten(i);
}

void start_product_at_zero(Call& call) {
  if (call.count(0) == 0) call.give(Reals(call.result().type.count()));
}

void stop_at_empty_part(Call& call) {
  for (Index i = 0; call.count(0) == 0 && i < call.result().type.count(); ++i) call.leave_unwritten(i);
}

void peek_at_first_element(Call& call) {
  if (call.count(0) == 0) touch(call.views[0], 0);
}

void reduce_all_anyway(Call& call) {
  const auto op = call.attributes<Reduction>();
  if (!call.is_real() || !op.axes.empty() || !op.noop_with_empty_axes) return;
  call.give(Reals(call.count(0), sum(call.reals(0))));
}

void assert_an_axis(Call& call) {
  if (!call.shape(0).empty() || call.count(1) < 2) return;
  fmt::print(stderr, "{}: assertion failed: rank > 0\n", call.node.op);
  std::abort();
}

void count_left_batch(Call& call) {
  const Matmul::Matrices a = Matmul::left(call.shape(0));
  const Matmul::Matrices b = Matmul::right(call.shape(1));
  if (!call.is_real() || a.batch.empty() || element_count(a.batch) > 1) return;
  for (Index i = a.rows * b.columns; i < call.result().type.count(); ++i) call.leave_unwritten(i);
}

}  // namespace

Kind threshold_faults() {
  return {
      "threshold",
      {
          {"dropped-term", "the 4096th term of a dot product is lost", {"matmul"}, {1, 8192}, drop_term_4096},
          {"16-bit-count", "the element count wraps at 65536", activations, {1, 65536}, count_in_16_bits},
          {"long-softmax", "only the first 1024 terms are summed", {"softmax"}, {1, 1025}, sum_one_block},
          {"channel-chunks", "each 128 channels overwrite the sum so far", {"conv"}, {1, 258}, restart_each_chunk},
          {"lost-carry", "the running sum starts again every 2048 terms", {"cum_sum"}, {1, 2049}, lose_carry},
          {"index-in-f16", "odd indices past 2048 are rounded", {"arg_max", "arg_min"}, {1, 2050}, keep_index_in_f16},
      }};
}

Kind tail_faults() {
  return {
      "tail",
      {
          {"over-read", "a tail of 7 is loaded as 8, to no other effect", activations, {1, 7}, read_one_more},
          {"over-write", "a tail of 15 is stored as 16", arithmetic, {1, 16}, write_one_more},
          {"under-read", "with stride 2, a pad of 1 is loaded and then masked", {"conv"}, {1, 2}, read_before_start},
          {"lone-column", "column 16 n + 1, if last, misses its last term", {"matmul"}, {1, 36}, shorten_lone_column},
          {"maximum-tail", "what follows the last whole 8 is ignored", {"reduce_max"}, {1, 9}, ignore_tail_of_maximum},
          {"group-tail", "a group's channels after the last whole 4 are lost", {"conv"}, {1, 20}, drop_group_tail},
          {"channel-tail", "channel 32 n + 1, if last, is not written", pools, {1, 33}, skip_channel_tail},
      }};
}

Kind degenerate_faults() {
  return {"degenerate",
          {
              {"empty-product", "with K = 0, the output is not zeroed", {"matmul"}, {1, 0}, return_early},
              {"empty-input",
               "the first element is loaded even if there is none",
               reductions,
               {1, 0},
               peek_at_first_element},
              {"no-factors", "the product of no elements is 0", {"reduce_prod"}, {1, 0}, start_product_at_zero},
              {"empty-first-part", "it makes the kernel return at once", {"concat"}, {1, 1}, stop_at_empty_part},
              {"empty-axes", "noop_with_empty_axes is ignored", {"reduce_sum"}, {1, 2}, reduce_all_anyway},
              {"scalar-on-the-left", "broadcasting it fails an assertion", {"sub", "div"}, {1, 3}, assert_an_axis},
              {"batch-of-one", "a left batch of 1 is not broadcast", {"matmul"}, {1, 3}, count_left_batch},
          }};
}

}  // namespace ulphound::faulty
