// Faults in where a kernel reads and writes: strides, blocks, offsets and shared buffers.
#include "fault.hpp"
#include "loops.hpp"
#include "ulphound/ops/movement.hpp"

namespace ulphound::faulty {
namespace {

/// The strides of a view that has elements and at least this rank; else none.
std::span<Index> strides_of(TensorView& view, Index rank = 1) {
  return view.type.count() > 0 && view.type.rank() >= rank ? std::span(view.layout.strides) : std::span<Index>();
}

void assume_unit_stride(Call& call) {
  const std::span<Index> strides = strides_of(call.views[1]);
  if (!strides.empty() && strides.back() > 1 && strides.back() == std::ranges::min(strides)) strides.back() = 1;
}

void ignore_leading_dimension(Call& call) {
  const std::span<Index> strides = strides_of(call.views[0], 2);
  if (strides.empty() || strides.back() != 1) return;
  Index& leading = strides[strides.size() - 2];
  leading = std::min(leading, depth(call));
}

void drop_stride_signs(Call& call) {
  for (Index& stride : strides_of(call.views[0])) stride = std::abs(stride);
}

void replace_zero_strides(Call& call) {
  for (Index& stride : strides_of(call.views[0])) stride = stride == 0 ? 1 : stride;
}

void drop_offset(Call& call) {
  TensorView& view = call.views[0];
  view.data = static_cast<std::byte*>(view.data) - call.operand(0).layout.offset * size_of(view.type.dtype);
}

void trust_unit_axis(Call& call) {
  const std::span<Index> strides = strides_of(call.views[0]);
  if (!strides.empty() && call.shape(0)[1] == 1 && strides[0] > 0) strides[0] = std::max(strides[0], strides[1]);
}

void write_row_major(Call& call) {
  const Shape& shape = call.result().type.shape;
  Layout& layout = call.destination.layout;
  const bool packed = layout.is_strided() && storage_size(shape, layout) == element_count(shape);
  if (packed && std::ranges::none_of(layout.strides, [](Index stride) { return stride < 0; })) {
    layout.strides = row_major_strides(shape);
  }
}

void compute_block_padding(Call& call) {
  const TensorView& view = call.destination;
  if (!call.is_real() || !view.layout.is_blocked()) return;
  Tensor whole({view.type.dtype, {storage_size(view.type.shape, view.layout)}});
  map(whole, [&](double zero) { return call.node.op == "exp" ? std::exp(zero) : 1 / (1 + std::exp(-zero)); });
  const Ints offsets = element_offsets(view.type.shape, view.layout);
  for (Index i = 0; i < std::ssize(offsets); ++i) whole.set_bits(offsets[i], call.y().bits(i));
  call.write();
  store({whole.type, {}, view.data}, whole);
}

void halve_block(Call& call) {
  std::vector<Block>& blocks = call.views[0].layout.blocks;
  if (blocks == std::vector<Block>{{1, 16}}) blocks[0].size = 8;
}

void transpose_in_place(Call& call) {
  if (!call.in_place() || !call.is_real() || !call.is_temporary(0)) return;
  const Ints axes = call.attributes<Transpose>().permutation(std::ssize(call.shape(0)));
  const Ints sources = strided_positions(call.result().type.shape, take(row_major_strides(call.shape(0)), axes));
  Reals buffer = call.reals(0);
  for (std::size_t i = 0; i < buffer.size(); ++i) buffer[i] = buffer[sources[i]];
  call.give(buffer);
}

void reuse_live_operand(Call& call) {
  if (!call.in_place() || !call.is_real() || call.operand(1).type != call.result().type) return;
  if (!call.graph().is_leaf(call.node.operands[1])) store(call.views[1], call.y());
}

void scale_input_in_place(Call& call) {
  if (!call.is_real() || !call.in_place()) return;
  call.y();
  Tensor scaled = call.x(0);
  map(scaled, [&](double x) { return x / static_cast<double>(terms(call)); });
  store(call.views[0], scaled);
}

void skip_unaligned_head(Call& call) {
  const Index misalignment = call.result().layout.offset % 4;
  if (!call.is_real() || misalignment == 0 || call.count(0) < 8) return;
  for (Index i = 0; i < 4 - misalignment; ++i) call.leave_unwritten(i);
}

void scale_old_output(Call& call) {
  if (!call.is_real() || Matmul::left(call.shape(0)).rows > 1 || Matmul::right(call.shape(1)).columns < 4) return;
  const Tensor old = load(call.destination);
  for (Index i = 0; i < old.count(); ++i) call.y().set_real(i, call.y().real(i) + 0 * old.real(i));
}

}  // namespace

Kind layout_faults() {
  return {
      "layout",
      {
          {"inner-stride", "the second operand's inner stride is taken as 1", arithmetic, {1, 3}, assume_unit_stride},
          {"leading-dimension", "rows with gaps are read as packed", {"matmul"}, {1, 3}, ignore_leading_dimension},
          {"negative-stride", "strides lose their signs", reductions, {1, 2}, drop_stride_signs},
          {"zero-stride", "a stride of 0 is taken as unset, and becomes 1", activations, {1, 2}, replace_zero_strides},
          {"lost-offset", "a view is read from the start of its buffer", {"transpose", "reshape"}, {1, 1}, drop_offset},
          {"unit-axis-stride", "the stride of a lone channel sets the batch's", pools, {1, 2}, trust_unit_axis},
          {"permuted-output", "a packed output is written row-major", {"softmax"}, {1, 4}, write_row_major},
          {"dirty-block-padding", "the padding of blocks gets f(0)", {"sigmoid", "exp"}, {1, 1}, compute_block_padding},
          {"block-size", "nChw16c is read as nChw8c", {"conv"}, {1, 3}, halve_block},
      }};
}

Kind aliasing_faults() {
  return {"aliasing",
          {
              {"transpose-in-place",
               "elements are overwritten before they are read",
               {"transpose"},
               {2, 4},
               transpose_in_place},
              {"live-operand-reused",
               "in place over a result that is still needed",
               arithmetic,
               {2, 2},
               reuse_live_operand},
              {"input-as-scratch",
               "in place, the input is divided where it lies",
               {"reduce_mean"},
               {1, 2},
               scale_input_in_place},
              {"unaligned-head",
               "elements before the first aligned one are skipped",
               activations,
               {1, 8},
               skip_unaligned_head},
              {"beta-zero",
               "a row times 4 or more columns adds 0 times the old output",
               {"matmul"},
               {1, 5},
               scale_old_output},
          }};
}

}  // namespace ulphound::faulty
