// Layer, RMS, group, instance and batch normalisation, and the gradients of the first and the last.
#include "adapters.hpp"
#include "ulphound/ops/norm.hpp"

namespace ulphound::cudnn {
namespace {

/// How cuDNN is shown a norm. It tells the normalised axes from the shapes of the parameters and the statistics.
struct Normalisation {
  const char* primitive;
  cudnnBackendNormMode_t mode;
  double epsilon;
  View x;
  Shape parameter;
  Shape statistic;

  View as_data(const View& view) const { return reshaped(view, x.shape); }
  View as_statistic(const View& view) const { return ordered_like(reshaped(view, statistic), x); }

  View as_parameter(const View& view) const {
    if (element_count(view.shape) != element_count(parameter))
      refuse("cuDNN needs a scale and a bias with {} elements, not {}", element_count(parameter), to_string(view));
    return ordered_like(reshaped(view, parameter), x);
  }

  View new_statistic(Plan& plan, const char* name) const {
    return plan.temporary(name, {compute_dtype(x.dtype), statistic}, axis_order(x));
  }
};

/// As rows and columns, in four axes, where the strides allow that.
Normalisation over_last_axes(const char* primitive, cudnnBackendNormMode_t mode, const Plan& plan, const Node& node) {
  const auto op = attributes_as<TrailingNorm>(node.attributes);
  const View x = plan.operand(node, 0);
  const Index axis = resolve_axis(op.axis, x.rank());
  for (std::size_t slot = 1; slot <= (node.op == LayerNorm::name ? 2U : 1U) && node.has_operand(slot); ++slot) {
    const Shape given = raised(plan.operand(node, slot), x.rank()).shape;
    if (element_count(std::span(given).first(axis)) > 1) refuse("cuDNN takes no scale or bias that varies by row");
  }
  const Index rows = element_count(std::span(x.shape).first(axis));
  const Index columns = element_count(x.shape) / rows;
  if (const std::optional<View> matrix = try_reshape(x, {rows, columns, 1, 1}))
    return {primitive, mode, op.epsilon, *matrix, {1, columns, 1, 1}, {rows, 1, 1, 1}};
  Normalisation norm{primitive, mode, op.epsilon, x, x.shape, x.shape};
  std::fill(norm.parameter.begin(), norm.parameter.begin() + axis, 1);
  std::fill(norm.statistic.begin() + axis, norm.statistic.end(), 1);
  return norm;
}

Normalisation by_channel(const char* primitive, cudnnBackendNormMode_t mode, const Plan& plan, const Node& node) {
  View x = plan.operand(node, 0);
  Shape image = x.shape;
  if (image.size() < 4) image.insert(image.begin() + 2, 4 - image.size(), 1);
  x = reshaped(x, image);
  Shape parameter(image.size(), 1);
  parameter[1] = image[1];
  Shape statistic = parameter;
  if (mode == CUDNN_INSTANCE_NORM) statistic[0] = image[0];
  return {primitive, mode, attributes_as<Norm>(node.attributes).epsilon, x, parameter, statistic};
}

struct Statistics {
  View mean;
  View inverse_deviation;
};

/// With statistics to store, this is the training phase.
void launch_forward(Plan& plan, const Normalisation& norm, const View& scale, const std::optional<View>& bias,
                    const View& y, const std::optional<Statistics>& statistics, bool is_helper = false) {
  OperationGraph graph(plan.target(), norm.primitive, norm.x.dtype);
  const GraphTensor x = graph.input(norm.x);
  const GraphTensor factor = graph.input(norm.as_parameter(scale));
  const GraphTensor shift = bias ? graph.input(norm.as_parameter(*bias)) : nullptr;
  const auto [result, mean, inverse_deviation] =
      graph.norm(norm.mode, statistics.has_value(), x, factor, shift, graph.number(norm.epsilon, norm.x.rank()));
  graph.store(result, norm.as_data(y));
  if (statistics) {
    graph.store(mean, statistics->mean);
    graph.store(inverse_deviation, statistics->inverse_deviation);
  }
  plan.launch(graph.build(), is_helper);
}

Statistics new_statistics(Plan& plan, const Normalisation& norm) {
  return {norm.new_statistic(plan, "the mean"), norm.new_statistic(plan, "the inverse deviation")};
}

View further_result(Plan& plan, ValueId id) { return plan.place(id, first_integers(plan.graph().type(id).rank())); }

void plan_layer_norm(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const Normalisation norm = over_last_axes("layer_norm", CUDNN_LAYER_NORM, plan, node);
  std::optional<Statistics> statistics;
  if (node.results.size() > 1) {
    const View mean = norm.as_statistic(further_result(plan, node.results[1]));
    statistics = {mean, node.results.size() > 2 ? norm.as_statistic(further_result(plan, node.results[2]))
                                                : norm.new_statistic(plan, "the inverse deviation")};
  }
  const auto bias = node.has_operand(2) ? std::optional(plan.operand(node, 2)) : std::nullopt;
  launch_forward(plan, norm, plan.operand(node, 1), bias, epilogue.result, statistics);
}

void plan_rms_norm(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const Normalisation norm = over_last_axes("rms_norm", CUDNN_RMS_NORM, plan, node);
  launch_forward(plan, norm, plan.operand(node, 1), std::nullopt, epilogue.result, std::nullopt);
}

void plan_instance_norm(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const Normalisation norm = by_channel("instance_norm", CUDNN_INSTANCE_NORM, plan, node);
  launch_forward(plan, norm, plan.operand(node, 1), plan.operand(node, 2), epilogue.result, std::nullopt);
}

/// No engine takes the mode CUDNN_GROUP_NORM. So each group is a row of a layer norm, and a pointwise chain follows.
void plan_group_norm(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const auto op = attributes_as<GroupNorm>(node.attributes);
  const View x = plan.operand(node, 0);
  const View scale = plan.operand(node, 1);
  const View bias = plan.operand(node, 2);
  require_fusable({x.dtype, scale.dtype, bias.dtype, epilogue.result.dtype}, node);
  const Index rows = x.shape[0] * op.num_groups;
  const Index columns = element_count(x.shape) / rows;
  const Normalisation norm{"layer_norm",       CUDNN_LAYER_NORM, op.epsilon, reshaped(x, {rows, columns, 1, 1}),
                           {1, columns, 1, 1}, {rows, 1, 1, 1}};
  const View plain = plan.temporary("the normalised groups", {f32, x.shape}, first_integers(x.rank()));
  launch_forward(plan, norm, plan.constant("a scale of ones", {f32, {columns}}, {1}), std::nullopt, plain,
                 std::nullopt);
  launch_chain(plan, epilogue.after({{{CUDNN_POINTWISE_MUL}, {plain, per_channel(scale, plain)}},
                                     {{CUDNN_POINTWISE_ADD}, {Carried{}, per_channel(bias, plain)}}}));
}

/// No engine takes a batch norm's inference phase alone, so it is a pointwise chain.
void plan_batch_norm_inference(Plan& plan, const Node& node, const Epilogue& epilogue, double epsilon) {
  const View x = plan.operand(node, 0);
  const View inverse_deviation = plan.temporary("the inverse deviation", {f32, {x.shape[1]}}, {0});
  const std::vector<Link> root{{{CUDNN_POINTWISE_ADD}, {plan.operand(node, 4), epsilon}},
                               {{CUDNN_POINTWISE_RSQRT}, {Carried{}}}};
  launch_chain(plan, {root, inverse_deviation}, true);
  launch_chain(plan, epilogue.after({{{CUDNN_POINTWISE_SUB}, {x, per_channel(plan.operand(node, 3), x)}},
                                     {{CUDNN_POINTWISE_MUL}, {Carried{}, per_channel(inverse_deviation, x)}},
                                     {{CUDNN_POINTWISE_MUL}, {Carried{}, per_channel(plan.operand(node, 1), x)}},
                                     {{CUDNN_POINTWISE_ADD}, {Carried{}, per_channel(plan.operand(node, 2), x)}}}));
}

void plan_batch_norm(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const auto op = attributes_as<BatchNorm>(node.attributes);
  if (!op.training_mode) return plan_batch_norm_inference(plan, node, epilogue, op.epsilon);
  if (node.results.size() > 1) refuse("cuDNN's running variance is unbiased, and that of batch_norm is not");
  const Normalisation norm = by_channel("batch_norm", CUDNN_BATCH_NORM, plan, node);
  launch_forward(plan, norm, plan.operand(node, 1), plan.operand(node, 2), epilogue.result, new_statistics(plan, norm));
}

void plan_norm_gradient(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const Normalisation norm = node.op == NormGrad<BatchNorm>::name
                                 ? by_channel("batch_norm", CUDNN_BATCH_NORM, plan, node)
                                 : over_last_axes("layer_norm", CUDNN_LAYER_NORM, plan, node);
  const View scale = plan.operand(node, 1);
  // A forward run gives the statistics. Its y is never read, so the scale can stand in for the bias.
  const Statistics statistics = new_statistics(plan, norm);
  const View y = plan.temporary("the forward result", {norm.x.dtype, norm.x.shape}, axis_order(norm.x));
  launch_forward(plan, norm, scale, scale, y, statistics, true);

  OperationGraph graph(plan.target(), std::string(norm.primitive) + "_backward", norm.x.dtype);
  const std::vector<View> views{norm.as_data(plan.operand(node, 2)), norm.x, norm.as_parameter(scale), statistics.mean,
                                statistics.inverse_deviation};
  const auto in = map_each(views, [&](const View& view) { return graph.input(view); });
  const auto [dx, dscale, dbias] = graph.norm_gradient(norm.mode, in[0], in[1], in[2], in[3], in[4]);
  const auto for_parameter = [&](std::size_t slot) {
    return norm.as_parameter(
        slot < node.results.size()
            ? further_result(plan, node.results[slot])
            : plan.temporary("an unwanted gradient", {scale.dtype, scale.shape}, axis_order(scale)));
  };
  graph.store(dx, norm.as_data(epilogue.result));
  graph.store(dscale, for_parameter(1));
  graph.store(dbias, for_parameter(2));
  plan.launch(graph.build());
}

}  // namespace

void adapt_norms(Adapters& all) {
  adapt<LayerNorm>(all, {plan_layer_norm});
  adapt<RmsNorm>(all, {plan_rms_norm});
  adapt<GroupNorm>(all, {plan_group_norm});
  adapt<InstanceNorm>(all, {plan_instance_norm});
  adapt<BatchNorm>(all, {plan_batch_norm});
  adapt<NormGrad<LayerNorm>, NormGrad<BatchNorm>>(all, {plan_norm_gradient});
}

}  // namespace ulphound::cudnn
