// The ops of ONNX that become constants, since every shape in a case is known.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "ulphound/onnx/draft.hpp"

namespace ulphound::onnx::detail {

inline bool is_folded(std::string_view op) {
  return op == "Constant" || op == "ConstantOfShape" || op == "Range" || op == "Shape" || op == "Size";
}

inline Index truncated(double x) { return std::isnan(x) ? 0 : static_cast<Index>(std::clamp(x, -0x1p62, 0x1p62)); }

inline Index integer_attribute(const ModelNode& node, const std::string& name, Index fallback) {
  const auto found = node.attributes.find(name);
  if (found != node.attributes.end()) ulphound::detail::read_field(name, found->second, fallback);
  return fallback;
}

inline ValueId input_of(const ModelNode& node, std::size_t slot, const Draft& draft) {
  require(slot < node.inputs.size(), "input {} is missing", slot + 1);
  return draft.find(node.inputs[slot]);
}

inline double folded_number(const ModelNode& node, std::size_t slot, Draft& draft) {
  const Tensor& tensor = draft.fold(input_of(node, slot, draft));
  require(tensor.count() == 1, "input {} must be one number, not {}", slot + 1, to_string(tensor.type));
  return tensor.real(0);
}

inline Tensor fold_constant(const ModelNode& node) {
  if (node.value) return *node.value;
  require(node.attributes.size() == 1, "it must have one value");
  const Attribute& value = node.attributes.begin()->second;
  return tensor_of(value, usual_dtype(value));
}

inline Tensor fold_shape(const ModelNode& node, const Shape& shape) {
  const auto place = [&](const std::string& name, Index fallback) {
    const Index axis = integer_attribute(node, name, fallback);
    return std::clamp<Index>(axis < 0 ? axis + std::ssize(shape) : axis, 0, std::ssize(shape));
  };
  const Index start = place("start", 0);
  const Index end = std::max(start, place("end", max_rank));
  return tensor_of(Ints(shape.begin() + start, shape.begin() + end), i64);
}

inline Tensor fold_range(const ModelNode& node, Draft& draft) {
  const double start = folded_number(node, 0, draft);
  const double step = folded_number(node, 2, draft);
  require(step != 0, "its step is 0");
  const Shape shape{std::max<Index>(truncated(std::ceil((folded_number(node, 1, draft) - start) / step)), 0)};
  check_shape(shape);
  Tensor range({draft.type(input_of(node, 0, draft)).dtype, shape});
  for (Index i = 0; i < range.count(); ++i) range.set_real(i, start + static_cast<double>(i) * step);
  return range;
}

inline void add_constant_of_shape(const ModelNode& node, Draft& draft) {
  const Tensor value = node.value.value_or(Tensor({f32, {}}));
  const Tensor& extents = draft.fold(input_of(node, 0, draft));
  require(value.count() == 1 && extents.type.dtype == i64, "it takes one value, and a shape of i64");
  Shape shape(extents.count());
  for (Index i = 0; i < extents.count(); ++i) shape[i] = extents.integer(i);
  draft.add_leaf(node.outputs[0], {value.type.dtype, shape}, take(value, {0}, {}));
}

inline void add_folded(const ModelNode& node, Draft& draft) {
  const auto add = [&](const Tensor& tensor) { draft.add_leaf(node.outputs[0], tensor.type, tensor); };
  if (node.op == "Constant") {
    add(fold_constant(node));
  } else if (node.op == "Shape") {
    add(fold_shape(node, draft.type(input_of(node, 0, draft)).shape));
  } else if (node.op == "Size") {
    add(tensor_of(draft.type(input_of(node, 0, draft)).count(), i64));
  } else if (node.op == "Range") {
    add(fold_range(node, draft));
  } else {
    add_constant_of_shape(node, draft);
  }
}

}  // namespace ulphound::onnx::detail
