// The reduction primitive, and softmax forward and backward.
#include "problems.hpp"
#include "ulphound/ops/reduce.hpp"
#include "ulphound/ops/softmax.hpp"

namespace ulphound::onednn {
namespace {

bool is_norm(const Node& node) { return node.op == ReduceL1::name || node.op == ReduceL2::name; }

bool reduces_nothing(const Graph& graph, const Node& node) {
  const Index count = graph.type(node.operands[0]).count();
  return node.op.starts_with("reduce_") && count > 0 && count == graph.type(node.result()).count();
}

template <algorithm kind, int power = 0>
Problem reduction(Plan& plan, const Node& node, const Value& /*result*/) {
  if (reduces_nothing(plan.graph(), node)) {
    Problem magnitude = eltwise_problem(plan, node.operands[0], {algorithm::eltwise_abs});
    magnitude.post_ops = {};
    return magnitude;
  }
  const Memory x = plan.value(node.operands[0]);
  return {"reduction",
          {{DNNL_ARG_SRC, x}},
          DNNL_ARG_DST,
          attributes_as<Reduction>(node.attributes).kept_shape(x.type.shape),
          [](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe<dnnl::reduction>(attributes, kind, in[0], out, float{power}, 0.0F);
          },
          all_post_ops};
}

int softmax_axis(const Node& node, const Value& result) {
  return static_cast<int>(resolve_axis(attributes_as<AlongAxis>(node.attributes).axis, result.type.rank()));
}

template <algorithm kind>
Problem softmax(Plan& plan, const Node& node, const Value& result) {
  return {"softmax",
          {{DNNL_ARG_SRC, plan.value(node.operands[0])}},
          DNNL_ARG_DST,
          result.type.shape,
          [axis = softmax_axis(node, result)](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe<SoftmaxForwardPrimitive>(attributes, inference, kind, in[0], out, axis);
          },
          is_v3 ? all_but_sum : PostOpKinds{},
          node.operands[0]};
}

template <algorithm kind>
Problem softmax_gradient(Plan& plan, const Node& node, const Value& result) {
  const int axis = softmax_axis(node, result);
  const Memory y = plan.value(node.operands[1]);
  const auto hint =
      as_hint<SoftmaxForwardPrimitive>(describe<SoftmaxForwardPrimitive>({}, training, kind, y.desc, y.desc, axis));
  return {"softmax backward",
          {{DNNL_ARG_DIFF_DST, plan.value(node.operands[0])}, {DNNL_ARG_DST, y}},
          DNNL_ARG_DIFF_SRC,
          result.type.shape,
          [axis, hint](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe_backward<SoftmaxBackwardPrimitive>(attributes, hint, kind, out, in[0], in[1], axis);
          },
          {},
          node.operands[0]};
}

}  // namespace

bool reduces_to_copy(const Graph& graph, const Node& node) { return reduces_nothing(graph, node) && !is_norm(node); }

void adapt_reductions(Adapters& all) {
  using enum algorithm;
  adapt<ReduceSum>(all, reduction<reduction_sum>);
  adapt<ReduceMean>(all, reduction<reduction_mean>);
  adapt<ReduceMax>(all, reduction<reduction_max>);
  adapt<ReduceMin>(all, reduction<reduction_min>);
  adapt<ReduceProd>(all, reduction<reduction_mul>);
  adapt<ReduceL1>(all, reduction<reduction_norm_lp_sum, 1>);
  adapt<ReduceL2>(all, reduction<reduction_norm_lp_sum, 2>);
  adapt<Softmax>(all, softmax<softmax_accurate>);
  adapt<LogSoftmax>(all, softmax<softmax_log>);
  adapt<SoftmaxGrad>(all, softmax_gradient<softmax_accurate>);
  adapt<LogSoftmaxGrad>(all, softmax_gradient<softmax_log>);
}

}  // namespace ulphound::onednn
