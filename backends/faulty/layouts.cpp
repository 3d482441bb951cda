// Faults in where a kernel reads and writes: strides, blocks and offsets.
#include "fault.hpp"
#include "loops.hpp"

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

}  // namespace ulphound::faulty
