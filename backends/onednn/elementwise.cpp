// The eltwise, binary and PReLU primitives, forward and backward.
#include <algorithm>
#include <limits>

#include "problems.hpp"
#include "ulphound/ops/activation.hpp"
#include "ulphound/ops/binary.hpp"
#include "ulphound/ops/logic.hpp"

namespace ulphound::onednn {
namespace {

/// The guide wants the lower limit at or below the upper one. Where they cross, ONNX gives the upper one.
Function clip_function(const Clip& op) {
  constexpr double endless = std::numeric_limits<double>::infinity();
  const double upper = op.max.value_or(endless);
  return {algorithm::eltwise_clip, static_cast<float>(std::min(op.min.value_or(-endless), upper)),
          static_cast<float>(upper)};
}

std::optional<Function> function_named(std::string_view op, const Attributes& given) {
  using enum algorithm;
  // In 2.x, soft_relu and hardswish have no parameters.
  static const std::map<std::string_view, Function> fixed{
      {Relu::name, {eltwise_relu}},
      {Abs::name, {eltwise_abs}},
      {Neg::name, {eltwise_linear, -1}},
      {Not::name, {eltwise_linear, -1, 1}},
      {Round::name, {eltwise_round}},
      {Exp::name, {eltwise_exp}},
      {Log::name, {eltwise_log}},
      {Sqrt::name, {eltwise_sqrt}},
      {Reciprocal::name, {eltwise_pow, 1, -1}},
      {Tanh::name, {eltwise_tanh}},
      {Sigmoid::name, {eltwise_logistic}},
      {Mish::name, {eltwise_mish}},
      {Softplus::name, is_v3 ? Function{eltwise_soft_relu, 1} : Function{eltwise_soft_relu}},
      {HardSwish::name, is_v3 ? Function{eltwise_hardswish, 1.0F / 6, 0.5} : Function{eltwise_hardswish}}};
  if (const auto found = fixed.find(op); found != fixed.end()) return found->second;
  const auto with = [](algorithm kind, double alpha, double beta = 0) {
    return Function{kind, static_cast<float>(alpha), static_cast<float>(beta)};
  };
  if (op == Gelu::name) return Function{attributes_as<Gelu>(given).uses_tanh() ? eltwise_gelu_tanh : eltwise_gelu_erf};
  if (op == Clip::name) return clip_function(attributes_as<Clip>(given));
  if (op == LeakyRelu::name) return with(eltwise_relu, attributes_as<LeakyRelu>(given).alpha);
  if (op == Elu::name) return with(eltwise_elu, attributes_as<Elu>(given).alpha);
  if (op == Swish::name) return with(eltwise_swish, attributes_as<Swish>(given).alpha);
#if DNNL_VERSION_MAJOR >= 3
  if (op == HardSigmoid::name) {
    const auto line = attributes_as<HardSigmoid>(given);
    return with(eltwise_hardsigmoid, line.alpha, line.beta);
  }
#endif
  return std::nullopt;
}

Problem eltwise(Plan& plan, const Node& node, const Value& /*result*/) {
  return eltwise_problem(plan, node.operands[0], *eltwise_function(node));
}

Problem eltwise_gradient(Plan& plan, const Node& node, const Value& /*result*/) {
  const Function f = *function_named(std::string_view(node.op).substr(0, node.op.rfind("_grad")), node.attributes);
  const Memory x = plan.value(node.operands[1]);
  const auto hint = as_hint<dnnl::eltwise_forward>(describe_eltwise({}, training, f, x.desc, x.desc));
  return {.primitive = "eltwise backward",
          .inputs = {{DNNL_ARG_DIFF_DST, plan.value(node.operands[0])}, {DNNL_ARG_SRC, x}},
          .result_id = DNNL_ARG_DIFF_SRC,
          .result_shape = x.type.shape,
          .describe =
              [f, hint](const Attr& attributes, const Descs& in, const Desc& out) {
                using Primitive = dnnl::eltwise_backward;
                if constexpr (is_v3) {
                  return describe_backward<Primitive>(attributes, hint, f.kind, out, in[0], in[1], f.alpha, f.beta);
                } else {
                  return describe_backward<Primitive>(attributes, hint, f.kind, in[0], in[1], f.alpha, f.beta);
                }
              },
          .overwritable = node.operands[0],
          .keeps_dtype = true};
}

Memory in_rank(Plan& plan, ValueId id, Index rank) {
  return plan.view(plan.value(id), raised_to(plan.graph().shape(id), rank));
}

Problem binary(Plan& plan, const Node& node, const Value& result) {
  const std::optional<algorithm> kind = binary_algorithm(node);
  if (!kind) unsupported("oneDNN has no primitive for {} of {} operands", node.op, node.operands.size());
  const Index rank = result.type.rank();
  return {"binary",
          {{DNNL_ARG_SRC_0, in_rank(plan, node.operands[0], rank)},
           {DNNL_ARG_SRC_1, in_rank(plan, node.operands[1], rank), true}},
          DNNL_ARG_DST,
          result.type.shape,
          [kind](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe<dnnl::binary>(attributes, *kind, in[0], in[1], out);
          },
          all_post_ops,
          node.operands[0]};
}

#if ULPHOUND_DNNL_VERSION >= 307
/// The guide's "Binary" wants the condition in s8, with the shape and layout of the first choice.
Problem selection(Plan& plan, const Node& node, const Value& result) {
  const Shape& shape = result.type.shape;
  Memory first = plan.repeated(plan.value(node.operands[1]), shape);
  const bool is_stated_block = !first.is_free && first.type.shape == plan.graph().shape(node.operands[1]);
  if (first.strides ? first.repeats_elements() : !is_stated_block) first = plan.packed(first);
  first.is_free = false;
  const Layout layout = first.strides ? Layout::strided(*first.strides) : plan.graph().values[node.operands[1]].layout;
  const Memory condition = plan.allocate("the condition", {i8, shape}, memory_in({i8, shape}, layout).desc);
  plan.reorder(plan.repeated(plan.value(node.operands[0]), shape), condition);
  return {
      .primitive = "binary",
      .inputs = {{DNNL_ARG_SRC_0, first}, {DNNL_ARG_SRC_1, in_rank(plan, node.operands[2], std::ssize(shape)), true}},
      .result_shape = shape,
      .describe =
          [condition](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe<dnnl::binary>(attributes, algorithm::binary_select, in[0], in[1], condition.desc, out);
          },
      .post_ops = all_post_ops,
      .fixed = {{DNNL_ARG_SRC_2, condition}}};
}
#endif

Described describe_prelu(const Attr& attributes, dnnl::prop_kind kind, const Desc& x, const Desc& slope,
                         const Desc& y) {
  if constexpr (is_v3) {
    return describe<dnnl::prelu_forward>(attributes, kind, x, slope, y);
  } else {
    return describe<dnnl::prelu_forward>(attributes, kind, x, slope);
  }
}

std::vector<Argument> prelu_inputs(Plan& plan, const Node& node) {
  const Memory x = plan.value(node.operands[0]);
  if (x.type.rank() > 5) unsupported("oneDNN's PReLU takes at most 5 axes");
  return {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, in_rank(plan, node.operands[1], x.type.rank()), true}};
}

Problem prelu(Plan& plan, const Node& node, const Value& result) {
  return {.primitive = "prelu",
          .inputs = prelu_inputs(plan, node),
          .result_shape = result.type.shape,
          .describe = [](const Attr& attributes, const Descs& in,
                         const Desc& out) { return describe_prelu(attributes, inference, in[0], in[1], out); },
          .keeps_dtype = true};
}

Problem prelu_gradient(Plan& plan, const Node& node, const Value& result) {
  std::vector<Argument> inputs = prelu_inputs(plan, node);
  inputs.push_back({DNNL_ARG_DIFF_DST, plan.value(node.operands[2])});
  const Desc x = inputs[0].memory.desc;
  const Type slope = inputs[1].memory.type;
  const ValueId named = named_result(node, 1);
  const bool as_slope = named == omitted || plan.graph().type(named).dtype == slope.dtype;
  if (!as_slope && slope.dtype != f32) unsupported("oneDNN gives the gradient of a slope in the slope's dtype");
  const std::optional<Memory> stated = as_slope ? plan.stated_layout(named, slope.shape) : std::nullopt;
  return {.primitive = "prelu backward",
          .inputs = inputs,
          .result_id = DNNL_ARG_DIFF_SRC,
          .result_shape = result.type.shape,
          .describe =
              [hint = as_hint<dnnl::prelu_forward>(describe_prelu({}, training, x, any_layout(slope), x)),
               dslope = stated ? stated->desc : any_layout(slope)](const Attr& attributes, const Descs& in,
                                                                   const Desc& out) {
                if constexpr (is_v3) {
                  return describe_backward<dnnl::prelu_backward>(attributes, hint, in[0], in[1], out, dslope, in[2]);
                } else {
                  return describe_backward<dnnl::prelu_backward>(attributes, hint, in[0], in[1], in[2], dslope);
                }
              },
          .keeps_dtype = true,
          .side_results = {{DNNL_ARG_DIFF_WEIGHTS, slope, named}}};
}

template <class... Functions>
void adapt_with_gradients(Adapters& all) {
  adapt<Functions...>(all, eltwise);
  adapt<GradOf<Functions>...>(all, eltwise_gradient);
}

}  // namespace

std::optional<Function> eltwise_function(const Node& node) { return function_named(node.op, node.attributes); }

/// A truth value is a u8 that holds 0 or 1.
std::optional<algorithm> binary_algorithm(const Node& node) {
  using enum algorithm;
  static const std::map<std::string_view, algorithm> table{{Add::name, binary_add},
                                                           {Sub::name, binary_sub},
                                                           {Mul::name, binary_mul},
                                                           {Div::name, binary_div},
                                                           {Min::name, binary_min},
                                                           {Max::name, binary_max},
                                                           {Equal::name, binary_eq},
                                                           {Less::name, binary_lt},
                                                           {LessOrEqual::name, binary_le},
                                                           {Greater::name, binary_gt},
                                                           {GreaterOrEqual::name, binary_ge},
                                                           {And::name, binary_min},
                                                           {Or::name, binary_max},
                                                           {Xor::name, binary_ne}};
  const auto found = table.find(node.op);
  return found == table.end() || node.operands.size() != 2 ? std::nullopt : std::optional(found->second);
}

Problem eltwise_problem(Plan& plan, ValueId x, Function function) {
  return {
      .primitive = "eltwise",
      .inputs = {{DNNL_ARG_SRC, plan.value(x)}},
      .result_shape = plan.graph().shape(x),
      .describe = [function](const Attr& attributes, const Descs& in,
                             const Desc& out) { return describe_eltwise(attributes, inference, function, in[0], out); },
      .post_ops = {.binary = true},
      .overwritable = x,
      .keeps_dtype = true};
}

Memory applied(Plan& plan, Function function, const Memory& x) {
  Memory y = plan.allocate("an intermediate value", x.type);
  plan.assist("eltwise", describe_eltwise(with_our_scratchpad(), inference, function, x.desc, y.desc),
              {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
  return y;
}

Memory combined(Plan& plan, algorithm kind, const Memory& a, const Memory& b) {
  Memory y = plan.allocate("an intermediate value", {f32, a.type.shape});
  plan.assist("binary", describe<dnnl::binary>(with_our_scratchpad(), kind, a.desc, b.desc, y.desc),
              {{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, y}});
  return y;
}

void adapt_elementwise(Adapters& all) {
  adapt<Neg, Not, Round, Reciprocal>(all, eltwise);
  adapt_with_gradients<Relu, Abs, Clip, Exp, Log, Sqrt, Tanh, Sigmoid, Gelu, LeakyRelu, Elu, Softplus, HardSwish, Mish,
                       Swish>(all);
  if constexpr (is_v3) adapt_with_gradients<HardSigmoid>(all);
  adapt_unchecked<Add, Sub, Mul, Div, Min, Max, Equal, Less, LessOrEqual, Greater, GreaterOrEqual, And, Or, Xor>(
      all, binary);
#if ULPHOUND_DNNL_VERSION >= 307
  adapt<Where>(all, selection);
#endif
  adapt_unchecked<Prelu>(all, prelu);
  adapt<PreluGrad>(all, prelu_gradient);
}

}  // namespace ulphound::onednn
