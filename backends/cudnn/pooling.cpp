// Pooling and its gradients, as cuDNN's resampling.
#include "adapters.hpp"
#include "pool_gradient.hpp"
#include "shapes.hpp"
#include "ulphound/ops/pool.hpp"
#include "ulphound/ops/reduce.hpp"

namespace ulphound::cudnn {
namespace {

/// A tensor of one channel or of one pixel is in both layouts, and cuDNN may take it for either.
bool may_be_channels_first(const View& x) {
  return x.shape[1] == 1 || element_count(spatial(x.shape)) == 1 || x.strides[1] != 1;
}

/// Each channel of an image as a channels-last image of its own.
View as_planes(const View& image) {
  Shape shape = image.shape;
  shape[0] *= std::exchange(shape[1], 1);
  View planes = reshaped(image, shape);
  planes.strides[1] = 1;
  return planes;
}

/// Whether padding the end as much as the start leaves the windows as they are.
bool can_be_symmetric(const WindowAxis& axis) {
  const Index room = axis.input + axis.pad_begin - axis.kernel;
  return room + axis.pad_begin >= 0 && (room + axis.pad_begin) / axis.stride == (room + axis.pad_end) / axis.stride;
}

/// A pool in a form that the manual allows. For NCHW that is only with symmetric padding, and the precompiled engine
/// ignores the padding at the end. So other windows go to the generated kernels for NHWC, one channel at a time.
struct DocumentedPool {
  Window window;
  bool by_planes = false;

  DocumentedPool(Window stated, const View& x) : window(over_image(std::move(stated))) {
    if (!may_be_channels_first(x)) return;
    by_planes = !std::ranges::all_of(window.axes, can_be_symmetric);
    if (by_planes) return;
    for (WindowAxis& axis : window.axes) axis.pad_end = axis.pad_begin;
  }

  View seen(const View& view) const { return by_planes ? as_planes(as_image(view)) : as_image(view); }

  void launch(Plan& plan, Computation computation, bool is_helper) const {
    computation.allows_precompiled = !by_planes;
    plan.launch(computation, is_helper);
  }
};

struct Pooling {
  cudnnResampleMode_t mode;
  Window window;

  void confirm(const Plan& plan, const Node& node, const View& x, const View& y) const {
    confirm_extents(
        plan.target(), node, between(window, x, y),
        [&](OperationGraph& graph, const Window& line, auto& from) { return graph.pool(mode, line, from); });
  }

  void launch(Plan& plan, const View& x, const View& y, bool is_helper, std::optional<View> places = {}) const {
    const DocumentedPool pool(window, x);
    if (places) places = pool.seen(*places);
    OperationGraph graph(plan.target(), "pooling", x.dtype);
    graph.store(graph.pool(mode, pool.window, graph.input(pool.seen(x)), places), pool.seen(y));
    pool.launch(plan, graph.build(), is_helper);
  }

  /// `tensors` are what the operation needs of the forward run.
  void launch_backward(Plan& plan, const View& dy, const View& dx, PoolTensors tensors) const {
    const DocumentedPool pool(window, dx);
    tensors[CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DYDESC] = dy;
    tensors[CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DXDESC] = dx;
    for (auto& [name, view] : tensors) view = pool.seen(view);
    pool.launch(plan, pool_gradient(plan.target(), mode, pool.window, tensors), false);
  }
};

cudnnResampleMode_t mode_of(const MaxPool& /*op*/) { return CUDNN_RESAMPLE_MAXPOOL; }
cudnnResampleMode_t mode_of(const AveragePool& op) {
  return op.count_include_pad ? CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING : CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING;
}

/// cuDNN has no ceil_mode. The end padding becomes what the last window needs: more if that hangs over it, and less if
/// ONNX has dropped a window that would start there.
template <class OpType>
Pooling pooling_of(const Node& node, const View& x) {
  const auto op = attributes_as<OpType>(node.attributes);
  Pooling pooling{mode_of(op), op.window(x.shape)};
  for (WindowAxis& axis : pooling.window.axes) {
    if (axis.span() != axis.kernel) refuse("cuDNN has no dilated pooling");
    if (axis.overhang() > 0 && pooling.mode == CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING)
      refuse("cuDNN would count the overhang of ceil_mode as padding");
    if (op.ceil_mode) axis.pad_end = std::max<Index>(axis.source(axis.output - 1, axis.kernel - 1) + 1 - axis.input, 0);
  }
  return pooling;
}

template <class OpType>
void plan_pool(Plan& plan, const Node& node, const Epilogue& epilogue) {
  if (node.results.size() > 1) refuse("cuDNN gives the places of maxima only within their windows");
  const View x = plan.operand(node, 0);
  const Pooling pooling = pooling_of<OpType>(node, x);
  pooling.confirm(plan, node, x, epilogue.result);
  pooling.launch(plan, x, epilogue.result, false);
}

template <cudnnResampleMode_t mode>
void plan_global_pool(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const View x = plan.operand(node, 0);
  if (x.rank() < 3 || x.rank() > 5) refuse("cuDNN pools over 1 to 3 axes, not {}", x.rank() - 2);
  Pooling pooling{mode, {}};
  for (const Index extent : spatial(x.shape)) pooling.window.axes.push_back({.input = extent, .kernel = extent});
  pooling.launch(plan, x, epilogue.result, false);
}

template <class OpType>
void plan_pool_gradient(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const View x = plan.operand(node, 0);
  const View dy = plan.operand(node, 1);
  const Pooling pooling = pooling_of<OpType>(node, x);
  pooling.confirm(plan, node, epilogue.result, dy);
  const auto with_values = [&](const View& y) {
    pooling.launch_backward(
        plan, dy, epilogue.result,
        {{CUDNN_ATTR_OPERATION_RESAMPLE_BWD_XDESC, x}, {CUDNN_ATTR_OPERATION_RESAMPLE_BWD_YDESC, y}});
  };
  const bool is_channels_first =
      may_be_channels_first(epilogue.result) && std::ranges::all_of(pooling.window.axes, can_be_symmetric);
  if (pooling.mode != CUDNN_RESAMPLE_MAXPOOL) {
    // The engine for NCHW fails without x and y, though an average's gradient depends on neither. So dy can serve as y.
    if (is_channels_first) return with_values(dy);
    return pooling.launch_backward(plan, dy, epilogue.result, {});
  }
  // The engines for channels-last tensors read the places of the maxima. The others find them again from x and y.
  const View y = plan.temporary("the maxima", {x.dtype, dy.shape}, axis_order(dy));
  const auto by_places = [&] {
    const DType dtype = pooling.window.taps() <= max_of(i8) ? i8 : i32;
    const View places = plan.temporary("the places of the maxima", {dtype, dy.shape}, axis_order(dy));
    pooling.launch(plan, x, y, true, places);
    pooling.launch_backward(plan, dy, epilogue.result, {{CUDNN_ATTR_OPERATION_RESAMPLE_BWD_IDXDESC, places}});
  };
  const auto by_values = [&] {
    pooling.launch(plan, x, y, true);
    with_values(y);
  };
  if (!is_channels_first) return by_places();
  plan.either(by_places, by_values);
}

}  // namespace

void adapt_pooling(Adapters& all) {
  adapt<MaxPool>(all, {.plan = plan_pool<MaxPool>, .asks_for_shape = true});
  adapt<AveragePool>(all, {.plan = plan_pool<AveragePool>, .asks_for_shape = true});
  adapt<PoolGrad<MaxPool>>(all, {plan_pool_gradient<MaxPool>});
  adapt<PoolGrad<AveragePool>>(all, {plan_pool_gradient<AveragePool>});
  adapt<GlobalMaxPool>(all, {plan_global_pool<CUDNN_RESAMPLE_MAXPOOL>});
  adapt<GlobalAveragePool>(all, {plan_global_pool<CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING>});
}

}  // namespace ulphound::cudnn
