// Faults of shared, unwritten and misaligned buffers.
#include "fault.hpp"
#include "loops.hpp"
#include "ulphound/ops/activation.hpp"
#include "ulphound/ops/movement.hpp"
#include "ulphound/ops/ordering.hpp"

namespace ulphound::faulty {
namespace {

void transpose_in_place(Call& call) {
  if (!call.is_in_place() || !call.is_real()) return;
  const Ints axes = call.attributes<Transpose>().permutation(std::ssize(call.shape(0)));
  const Ints sources = strided_positions(call.result().type.shape, take(row_major_strides(call.shape(0)), axes));
  Reals buffer = call.reals(0);
  for (std::size_t i = 0; i < buffer.size(); ++i) buffer[i] = buffer[sources[i]];
  call.give(buffer);
}

/// A tail is finished by one more whole vector, which overlaps the last.
void overlap_last_vector(Call& call) {
  const Index count = call.count(0);
  if (!call.is_in_place() || count < 8 || count % 8 == 0) return;
  call.x(0) = call.y();
  const Tensor twice = call.y_as(call.result().type.dtype);
  for (Index i = count - 8; i < count / 8 * 8; ++i) call.y().set_bits(i, twice.bits(i));
}

void store_before_load(Call& call) {
  if (call.is_in_place() && call.attributes<CumSum>().exclusive) call.give(Reals(call.count(0)));
}

void keep_gate_in_output(Call& call) {
  if (!call.is_in_place() || !call.is_real()) return;
  const double alpha = call.attributes<Swish>().alpha;
  apply(call, [&](double x) { return std::pow(1 + std::exp(-alpha * x), -2); });
}

void reuse_live_operand(Call& call) {
  if (!call.may_work_in_place() || !call.is_real() || call.operand(1).type != call.result().type) return;
  if (!call.graph().is_leaf(call.node.operands[1])) store(call.views[1], call.y());
}

void scale_input_in_place(Call& call) {
  if (!call.is_real() || !call.may_work_in_place()) return;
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

Kind aliasing_faults() {
  return {"aliasing",
          {
              {"transpose-in-place",
               "elements are overwritten before they are read",
               {"transpose"},
               {1, 4},
               transpose_in_place},
              {"overlapping-tail",
               "in place, the overlap of the last two vectors is done twice",
               activations,
               {1, 9},
               overlap_last_vector},
              {"exclusive-in-place",
               "each sum is stored before its term is loaded",
               {"cum_sum"},
               {1, 2},
               store_before_load},
              {"gate-in-output", "in place, x is lost under its own sigmoid", {"swish"}, {1, 1}, keep_gate_in_output},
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
