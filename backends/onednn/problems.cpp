// The operands and descriptor of each op's primitive.
#include "problems.hpp"

#include <map>

#include "ulphound/ops/conv.hpp"
#include "ulphound/ops/matmul.hpp"
#include "ulphound/ops/movement.hpp"
#include "ulphound/ops/pool.hpp"
#include "ulphound/ops/reduce.hpp"
#include "ulphound/ops/softmax.hpp"
#include "ulphound/ops/unary.hpp"

namespace ulphound::onednn {
namespace {

using Attr = dnnl::primitive_attr;
using Descs = std::vector<Desc>;

/// A window in oneDNN's terms, where dilation counts from 0 and ceil mode is more padding.
struct WindowDims {
  Ints kernel, strides, dilations, before, after;

  explicit WindowDims(const Window& window) {
    for (const WindowAxis& axis : window.axes) {
      kernel.push_back(axis.kernel);
      strides.push_back(axis.stride);
      dilations.push_back(axis.dilation - 1);
      before.push_back(axis.pad_begin);
      after.push_back(axis.pad_end + axis.overhang());
    }
  }
};

/// Grouped weights have one more axis in front.
Shape grouped(Shape weights, Index groups) {
  if (groups == 1) return weights;
  weights[0] /= groups;
  weights.insert(weights.begin(), groups);
  return weights;
}

template <class OpType>
ConvGeometry geometry_of(const Graph& graph, const Node& node) {
  return attributes_as<OpType>(node.attributes).geometry(graph.shape(node.operands[0]), graph.shape(node.operands[1]));
}

Memory weights_of(Plan& plan, const Node& node, const ConvGeometry& conv) {
  return plan.view(plan.value(node.operands[1]), grouped(conv.weight_shape(), conv.groups));
}

template <class Primitive>
Problem forward_problem(Plan& plan, const Node& node, const char* name, algorithm kind, const Memory& weights,
                        const Window& window) {
  Problem problem{name,
                  {{DNNL_ARG_SRC, plan.value(node.operands[0]), true}, {DNNL_ARG_WEIGHTS, weights, true}},
                  DNNL_ARG_DST,
                  plan.graph().shape(node.result()),
                  [kind, w = WindowDims(window)](const Attr& attributes, const Descs& in, const Desc& out) {
                    return describe<Primitive>(attributes, inference, kind, in[0], in[1],
                                               in.size() > 2 ? in[2] : Desc(), out, w.strides, w.dilations, w.before,
                                               w.after);
                  }};
  if (node.has_operand(2)) problem.inputs.push_back({DNNL_ARG_BIAS, plan.value(node.operands[2]), true});
  return problem;
}

Problem convolution(Plan& plan, const Node& node, const Value& /*result*/) {
  const ConvGeometry conv = geometry_of<Conv>(plan.graph(), node);
  return forward_problem<dnnl::convolution_forward>(plan, node, "convolution", algorithm::convolution_direct,
                                                    weights_of(plan, node, conv), conv.window);
}

/// oneDNN's weights are (out, in) here, where ONNX's are (in, out).
Problem deconvolution(Plan& plan, const Node& node, const Value& /*result*/) {
  const ConvGeometry conv = geometry_of<ConvTranspose>(plan.graph(), node);
  const Memory weights = weights_of(plan, node, conv);
  Ints order = first_integers(weights.type.rank());
  const std::size_t first = conv.groups == 1 ? 0 : 1;
  std::swap(order[first], order[first + 1]);
  return forward_problem<dnnl::deconvolution_forward>(plan, node, "deconvolution", algorithm::deconvolution_direct,
                                                      permuted(weights, order), conv.window);
}

/// The forward convolution that a backward one wants as a hint, with every layout left to the library.
/// It must outlive the walk through the implementations, which keeps a bare pointer to it.
dnnl::convolution_forward::primitive_desc forward_hint(const ConvGeometry& conv, DType dtype) {
  const WindowDims w(conv.window);
  return {describe<dnnl::convolution_forward>(
              {}, dnnl::prop_kind::forward_training, algorithm::convolution_direct,
              any_layout({dtype, conv.input_shape()}), any_layout({dtype, grouped(conv.weight_shape(), conv.groups)}),
              any_layout({dtype, conv.output_shape()}), w.strides, w.dilations, w.before, w.after)
              .get()};
}

Problem input_gradient(Plan& plan, const Node& node, const Value& /*result*/) {
  const ConvGeometry conv = geometry_of<ConvGradInput>(plan.graph(), node);
  const Memory dy = plan.value(node.operands[0]);
  return {"convolution backward data",
          {{DNNL_ARG_DIFF_DST, dy, true}, {DNNL_ARG_WEIGHTS, weights_of(plan, node, conv), true}},
          DNNL_ARG_DIFF_SRC,
          conv.input_shape(),
          [hint = forward_hint(conv, dy.type.dtype), w = WindowDims(conv.window)](const Attr& attributes,
                                                                                  const Descs& in, const Desc& out) {
            return describe_backward<dnnl::convolution_backward_data>(attributes, hint, algorithm::convolution_direct,
                                                                      out, in[1], in[0], w.strides, w.dilations,
                                                                      w.before, w.after);
          }};
}

Problem weight_gradient(Plan& plan, const Node& node, const Value& /*result*/) {
  const ConvGeometry conv = geometry_of<ConvGradWeight>(plan.graph(), node);
  const Memory x = plan.value(node.operands[0]);
  return {"convolution backward weights",
          {{DNNL_ARG_SRC, x, true}, {DNNL_ARG_DIFF_DST, plan.value(node.operands[1]), true}},
          DNNL_ARG_DIFF_WEIGHTS,
          grouped(conv.weight_shape(), conv.groups),
          [hint = forward_hint(conv, x.type.dtype), w = WindowDims(conv.window)](const Attr& attributes,
                                                                                 const Descs& in, const Desc& out) {
            return describe_backward<dnnl::convolution_backward_weights>(
                attributes, hint, algorithm::convolution_direct, in[0], out, in[1], w.strides, w.dilations, w.before,
                w.after);
          }};
}

/// The guide's "Matrix Multiplication" wants plain layouts, with a stride of 1 along a row or a column of each
/// source, and along a row of the result.
Problem matmul(Plan& plan, const Node& node, const Value& result) {
  const Shape& a = plan.graph().shape(node.operands[0]);
  const Shape& b = plan.graph().shape(node.operands[1]);
  const Shape batch = Matmul::batch_of(result.type.shape, a, b);
  const auto as_batch = [&](const Matmul::Matrices& matrices) {
    Shape shape = raised_to(matrices.batch, std::ssize(batch));
    shape.insert(shape.end(), {matrices.rows, matrices.columns});
    return shape;
  };
  const auto require_contiguous = [](const Memory& memory, bool either_way) {
    const auto is_unit = [&](Index back) { return memory.strides && *(memory.strides->end() - back) == 1; };
    if (memory.is_free || is_unit(1) || (either_way && is_unit(2))) return memory;
    unsupported("oneDNN's matmul needs a plain layout with contiguous {}",
                either_way ? "rows or columns" : "result rows");
  };
  const Shape shape = as_batch({batch, Matmul::left(a).rows, Matmul::right(b).columns});
  if (result.layout.is_explicit()) require_contiguous(plan.view(memory_in(result.type, result.layout), shape), false);
  const Memory left = require_contiguous(plan.view(plan.value(node.operands[0]), as_batch(Matmul::left(a))), true);
  const Memory right = require_contiguous(plan.view(plan.value(node.operands[1]), as_batch(Matmul::right(b))), true);
  return {"matmul",
          {{DNNL_ARG_SRC, left, true}, {DNNL_ARG_WEIGHTS, right, true}},
          DNNL_ARG_DST,
          shape,
          [](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe<dnnl::matmul>(attributes, in[0], in[1], out);
          }};
}

Problem pooling(Plan& plan, const Node& node, const Value& result) {
  const auto op = attributes_as<AveragePool>(node.attributes);
  const Memory x = plan.value(node.operands[0]);
  const Window window = op.window(x.type.shape);
  if (op.count_include_pad && std::ranges::any_of(window.axes, &WindowAxis::overhang)) {
    unsupported("oneDNN would count the overhang of ceil_mode as padding");
  }
  const algorithm kind = node.op == MaxPool::name ? algorithm::pooling_max
                         : op.count_include_pad   ? algorithm::pooling_avg_include_padding
                                                  : algorithm::pooling_avg_exclude_padding;
  return {"pooling",
          {{DNNL_ARG_SRC, x}},
          DNNL_ARG_DST,
          result.type.shape,
          [kind, w = WindowDims(window)](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe<Pooling>(attributes, inference, kind, in[0], out, w.strides, w.kernel, w.dilations,
                                     w.before, w.after);
          }};
}

Problem reduction(Plan& plan, const Node& node, const Value& /*result*/) {
  const Memory x = plan.value(node.operands[0]);
  const algorithm kind = node.op == ReduceSum::name    ? algorithm::reduction_sum
                         : node.op == ReduceMean::name ? algorithm::reduction_mean
                                                       : algorithm::reduction_max;
  return {"reduction",
          {{DNNL_ARG_SRC, x}},
          DNNL_ARG_DST,
          attributes_as<Reduction>(node.attributes).kept_shape(x.type.shape),
          [kind](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe<dnnl::reduction>(attributes, kind, in[0], out, 0.0F, 0.0F);
          }};
}

Problem softmax(Plan& plan, const Node& node, const Value& result) {
  const auto axis = static_cast<int>(resolve_axis(attributes_as<Softmax>(node.attributes).axis, result.type.rank()));
  return {"softmax",
          {{DNNL_ARG_SRC, plan.value(node.operands[0])}},
          DNNL_ARG_DST,
          result.type.shape,
          [axis](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe_softmax(attributes, in[0], out, axis);
          }};
}

Problem eltwise(Plan& plan, const Node& node, algorithm kind) {
  const Memory x = plan.value(node.operands[0]);
  return {"eltwise",
          {{DNNL_ARG_SRC, x}},
          DNNL_ARG_DST,
          x.type.shape,
          [kind](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe_eltwise(attributes, kind, in[0], out);
          }};
}

Problem binary(Plan& plan, const Node& node, algorithm kind) {
  const Type& result = plan.graph().type(node.result());
  const auto source = [&](std::size_t slot) {
    const Memory memory = plan.value(node.operands[slot]);
    return plan.view(memory, raised_to(memory.type.shape, result.rank()));
  };
  return {"binary",
          {{DNNL_ARG_SRC_0, source(0)}, {DNNL_ARG_SRC_1, source(1), true}},
          DNNL_ARG_DST,
          result.shape,
          [kind](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe<dnnl::binary>(attributes, kind, in[0], in[1], out);
          }};
}

template <class T>
std::optional<T> look_up(const std::map<std::string_view, T>& table, std::string_view name) {
  const auto found = table.find(name);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<algorithm> eltwise_algorithm(const Node& node) {
  static const std::map<std::string_view, algorithm> table{{"relu", algorithm::eltwise_relu},
                                                           {"exp", algorithm::eltwise_exp},
                                                           {"tanh", algorithm::eltwise_tanh},
                                                           {"sigmoid", algorithm::eltwise_logistic}};
  if (node.op != Gelu::name) return look_up(table, node.op);
  return attributes_as<Gelu>(node.attributes).uses_tanh() ? algorithm::eltwise_gelu_tanh : algorithm::eltwise_gelu_erf;
}

std::optional<algorithm> binary_algorithm(const Node& node) {
  static const std::map<std::string_view, algorithm> table{
      {"add", algorithm::binary_add}, {"sub", algorithm::binary_sub}, {"mul", algorithm::binary_mul},
      {"div", algorithm::binary_div}, {"min", algorithm::binary_min}, {"max", algorithm::binary_max}};
  return node.operands.size() == 2 ? look_up(table, node.op) : std::nullopt;
}

Shape raised_to(Shape shape, Index rank) {
  shape.insert(shape.begin(), rank - std::ssize(shape), 1);
  return shape;
}

bool plan_as_reorder(Plan& plan, const Node& node) {
  // The reduction primitive refuses to reduce nothing.
  const bool reduces_nothing = node.op.starts_with("reduce_") && plan.graph().type(node.operands[0]).count() > 0 &&
                               plan.graph().type(node.operands[0]).count() == plan.graph().type(node.result()).count();
  if (node.op != Cast::name && node.op != Transpose::name && node.op != Reshape::name && !reduces_nothing) return false;
  Memory x = plan.value(node.operands[0]);
  if (node.op == Transpose::name) x = permuted(x, attributes_as<Transpose>(node.attributes).permutation(x.type.rank()));
  const Shape& shape = plan.graph().shape(node.result());
  const std::optional<Memory> view = reshaped(x, shape);
  plan.deliver(view ? *view : plan.view(plan.packed(x, false), shape), node.result(), false);
  return true;
}

Problem problem_for(Plan& plan, const Node& node, const Value& result) {
  static const std::map<std::string_view, Problem (*)(Plan&, const Node&, const Value&)> table{
      {Conv::name, convolution},
      {ConvTranspose::name, deconvolution},
      {ConvGradInput::name, input_gradient},
      {ConvGradWeight::name, weight_gradient},
      {Matmul::name, matmul},
      {MaxPool::name, pooling},
      {AveragePool::name, pooling},
      {ReduceSum::name, reduction},
      {ReduceMean::name, reduction},
      {ReduceMax::name, reduction},
      {Softmax::name, softmax}};
  if (const auto kind = eltwise_algorithm(node)) return eltwise(plan, node, *kind);
  if (const auto kind = binary_algorithm(node)) return binary(plan, node, *kind);
  if (const auto make = look_up(table, node.op)) return (*make)(plan, node, result);
  unsupported("oneDNN has no primitive for {} of {} operands", node.op, node.operands.size());
}

}  // namespace ulphound::onednn
