// Faults that accept invalid arguments. Each lets one kind of broken node through, and still refuses the others.
#include "fault.hpp"
#include "ulphound/ops/softmax.hpp"

namespace ulphound::faulty {
namespace {

/// The part of an operand that a kernel reads, if it takes the extents from elsewhere.
void crop(Tensor& tensor, const Shape& shape) {
  tensor = take(tensor, strided_positions(shape, row_major_strides(tensor.type.shape)), shape);
}

void take_depth_from_left(Call& call) {
  Shape right = call.shape(1);
  if (call.shape(0).empty() || right.size() < 2 || right[right.size() - 2] < call.shape(0).back()) return;
  right[right.size() - 2] = call.shape(0).back();
  crop(call.x(1), right);
}

void ignore_extra_bias(Call& call) {
  const Index filters = call.result().type.shape[1];
  if (call.node.has_operand(2) && call.shape(2).size() == 1 && call.count(2) > filters) crop(call.x(2), {filters});
}

void wrap_axis(Call& call) {
  const Index rank = std::ssize(call.shape(0));
  if (rank > 0) call.node.attributes["axis"] = call.attributes<Softmax>().axis % rank;
}

void take_zero_for_unset(Call& call) {
  const auto strides = call.node.attributes.find("strides");
  if (strides != call.node.attributes.end()) std::ranges::replace(std::get<Ints>(strides->second), 0, 1);
}

}  // namespace

Kind argument_faults() {
  Kind kind{
      "invalid",
      {
          {"unchecked-depth", "the right operand may have rows to spare", {"matmul"}, {1, 2}, take_depth_from_left},
          {"long-bias", "a bias may be longer than there are filters", {"conv"}, {1, 3}, ignore_extra_bias},
          {"wrapped-axis", "an axis past the last wraps round", {"softmax"}, {1, 1}, wrap_axis},
          {"stride-of-zero", "a window's stride of 0 is taken as 1", pools, {1, 1}, take_zero_for_unset},
      }};
  for (Fault& fault : kind.faults) fault.needs_invalid_node = true;
  return kind;
}

}  // namespace ulphound::faulty
