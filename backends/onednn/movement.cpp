// Ops that only move elements: concat, and the reorder of a view.
#include "ulphound/ops/movement.hpp"

#include <algorithm>

#include "problems.hpp"
#include "ulphound/ops/slicing.hpp"
#include "ulphound/ops/unary.hpp"

namespace ulphound::onednn {
namespace {

void transpose_by_view(Plan& plan, const Node& node) {
  const Memory x = plan.value(node.operands[0]);
  plan.deliver(permuted(x, attributes_as<Transpose>(node.attributes).permutation(x.type.rank())), node.result(), false);
}

void expand_by_view(Plan& plan, const Node& node) {
  plan.deliver(plan.repeated(plan.value(node.operands[0]), plan.graph().shape(node.result())), node.result(), false);
}

/// Steps of 1 are the library's own submemory. Any other multiplies a stride.
void slice_by_view(Plan& plan, const Node& node) {
  Memory x = plan.value(node.operands[0]);
  const Type type{x.type.dtype, plan.graph().shape(node.result())};
  if (type.count() == 0) return plan.deliver(plan.allocate("no elements", type), node.result(), false);
  if (type.rank() == 0) return copy_elements(plan, node);
  if (x.is_free && !x.strides) x = plan.packed(x);
  Ints starts;
  Ints steps;
  for (const Slice::Range& range : attributes_as<Slice>(node.attributes).ranges(x.type.shape)) {
    starts.push_back(range.start);
    steps.push_back(range.count > 1 ? range.step : 1);
  }
  if (std::ranges::count(steps, 1) == type.rank()) {
    const Desc part = x.desc.viewed(
        x.desc.submemory_desc(type.shape, starts, true),
        fmt::format("submemory_desc({{{}}}, {{{}}})", fmt::join(type.shape, ", "), fmt::join(starts, ", ")));
    if (!part) unsupported("oneDNN cannot view a part of this layout that cuts its blocks");
    return plan.deliver({type, part, std::nullopt, x.data}, node.result(), false);
  }
  if (!x.strides) unsupported("oneDNN cannot step through a blocked layout");
  Ints strides = *x.strides;
  Index offset = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    offset += starts[axis] * strides[axis];
    strides[axis] *= steps[axis];
  }
  Memory part = memory_in(type, Layout::strided(strides));
  part.data = static_cast<std::byte*>(x.data) + offset * size_of(type.dtype);
  plan.deliver(part, node.result(), false);
}

Problem concatenation(Plan& plan, const Node& node, const Value& result) {
  std::vector<Argument> parts;
  for (const ValueId id : node.operands) {
    // The library would see a scalar as a vector.
    if (plan.graph().shape(id).empty()) unsupported("a scalar has no axis to be joined along");
    parts.push_back({DNNL_ARG_MULTIPLE_SRC + static_cast<int>(parts.size()), plan.value(id)});
  }
  const auto axis = static_cast<int>(resolve_axis(attributes_as<Concat>(node.attributes).axis, result.type.rank()));
  return {"concat", parts, DNNL_ARG_DST, result.type.shape,
          [axis](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe_concat(attributes, in, out, axis);
          }};
}

}  // namespace

void copy_elements(Plan& plan, const Node& node) {
  const Memory x = plan.value(node.operands[0]);
  const Shape& shape = plan.graph().shape(node.result());
  const std::optional<Memory> view = reshaped(x, shape);
  plan.deliver(view ? *view : plan.view(plan.packed(x, false), shape), node.result(), false);
}

void adapt_movement(Adapters& all) {
  adapt<Cast, Copy, Reshape>(all, copy_elements);
  adapt<Transpose>(all, transpose_by_view);
  adapt<Expand>(all, expand_by_view);
  adapt<Slice>(all, slice_by_view);
  adapt_unchecked<Concat>(all, concatenation);
}

}  // namespace ulphound::onednn
