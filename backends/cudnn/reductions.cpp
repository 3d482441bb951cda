// Sums, means, extremes and norms over axes.
//
// The library reduces only a packed channels-last image, into f32: over its channels, over its pixels or over both. So
// the operand is shown as a matrix whose rows are pixels, and a last launch converts the totals to the result.
#include "adapters.hpp"
#include "ulphound/ops/reduce.hpp"

namespace ulphound::cudnn {
namespace {

/// [rows, columns] as that many images of one pixel.
View as_pixels(const View& matrix) {
  if (!is_packed(matrix, {0, 1})) refuse("cuDNN reduces only packed matrices, not {}", to_string(matrix));
  const Shape shape{matrix.shape[0], matrix.shape[1], 1, 1};
  return {matrix.dtype, shape, packed_strides(shape, channels_last(4)), matrix.storage};
}

/// `totals` has the rank of x, with size 1 on each reduced axis.
void launch_reduction(Plan& plan, const Node& node, cudnnReduceTensorOp_t how, const View& x, const View& totals) {
  std::vector<View> views = folded({x, totals});
  const bool by_slices = views[0].rank() == 3 && views[1].shape[0] > 1 && views[0].shape[0] <= most_slices;
  const Index repeats = by_slices ? views[0].shape[0] : 1;
  if (by_slices) views = map_each(views, first_slice);
  if (views[0].rank() > 2) refuse("cuDNN reduces only rows, columns or all, and no strides show {} so", to_string(x));
  for (View& view : views) view = as_pixels(raised(view, 2));

  OperationGraph graph(plan.target(), "reduction", x.dtype);
  GraphTensor terms = graph.input(views[0]);
  if (node.op == ReduceL1::name || node.op == ReduceL2::name) {
    terms = node.op == ReduceL1::name ? graph.pointwise({CUDNN_POINTWISE_ABS}, {terms})
                                      : graph.pointwise({CUDNN_POINTWISE_MUL}, {terms, graph.input(views[0])});
    OperationGraph::keep(terms, views[0]);
  }
  graph.store(graph.reduction(how, terms), views[1]);
  Computation reduction = graph.build();
  reduction.repeats = repeats;
  plan.launch(reduction);
}

template <cudnnReduceTensorOp_t how>
void plan_reduction(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const View x = plan.operand(node, 0);
  require_fusable({x.dtype, epilogue.result.dtype}, node);
  const Type kept{f32, attributes_as<Reduction>(node.attributes).kept_shape(x.shape)};
  const Index terms = element_count(x.shape) / kept.count();
  const View y = reshaped(epilogue.result, kept.shape);
  if (terms == 1) {
    const bool is_norm = node.op == ReduceL1::name || node.op == ReduceL2::name;
    return launch_chain(plan, {{{{is_norm ? CUDNN_POINTWISE_ABS : CUDNN_POINTWISE_IDENTITY}, {x}}}, y});
  }
  // The kernels join their parts with atomics, so the totals start as the reduction's identity.
  constexpr double start = how == CUDNN_REDUCE_TENSOR_ADD ? 0 : how == CUDNN_REDUCE_TENSOR_MAX ? -infinity : infinity;
  const View totals = plan.temporary("the totals", kept, axis_order(x));
  const View starts = plan.constant("the totals' first values", {f32, {kept.count()}}, {start});
  launch_chain(plan, {{{{}, {starts}}}, {f32, starts.shape, starts.strides, totals.storage}}, true);
  launch_reduction(plan, node, how, x, totals);

  Link last{{node.op == ReduceL2::name ? CUDNN_POINTWISE_SQRT : CUDNN_POINTWISE_IDENTITY}, {totals}};
  if (node.op == ReduceMean::name) last = {{CUDNN_POINTWISE_MUL}, {totals, 1 / static_cast<double>(terms)}};
  launch_chain(plan, {{last}, y}, true);
}

}  // namespace

void adapt_reductions(Adapters& all) {
  adapt<ReduceSum, ReduceMean, ReduceL1, ReduceL2>(all, {plan_reduction<CUDNN_REDUCE_TENSOR_ADD>});
  adapt<ReduceMax>(all, {plan_reduction<CUDNN_REDUCE_TENSOR_MAX>});
  adapt<ReduceMin>(all, {plan_reduction<CUDNN_REDUCE_TENSOR_MIN>});
}

}  // namespace ulphound::cudnn
