// Convolution, its transpose and its two gradients.
#include "adapters.hpp"
#include "shapes.hpp"
#include "ulphound/ops/conv.hpp"

namespace ulphound::cudnn {
namespace {

const char* primitive_of(Direction direction) {
  if (direction == Direction::to_output) return "convolution";
  return direction == Direction::to_input ? "convolution_backward_data" : "convolution_backward_filter";
}

GraphTensor sliding_convolution(OperationGraph& graph, const Window& window, const GraphTensor& x) {
  return graph.convolution(Direction::to_output, window, x, graph.input(one_line(window.axes[0].kernel)));
}

/// A transposed convolution's output padding is a negative end padding. Short of a stride, it adds no window.
Window without_negative_pads(Window window) {
  for (WindowAxis& axis : window.axes) {
    if (axis.pad_begin < 0 || axis.pad_end <= -axis.stride)
      refuse("cuDNN cannot extend a transposed convolution by a whole stride, or at its start");
    axis.pad_end = std::max<Index>(axis.pad_end, 0);
  }
  return window;
}

/// The epilogue as the manual allows it after a convolution: on images, and with few kinds of broadcast.
Epilogue on_images(Epilogue epilogue, Index channels) {
  // The result comes first, so it is an image by the time that an operand is compared with it.
  for (View* view : epilogue.views()) {
    *view = as_image(*view);
    if (!is_documented_broadcast(view->shape, epilogue.result.shape, channels))
      refuse("cuDNN does not broadcast {} over the result of a convolution", to_string(*view));
  }
  return epilogue;
}

template <class OpType, Direction direction>
void plan_convolution(Plan& plan, const Node& node, const Epilogue& epilogue) {
  using enum Direction;
  const View first = plan.operand(node, 0);
  const View second = plan.operand(node, 1);
  const View& result = epilogue.result;
  const View& x = direction == to_input ? result : first;
  const View& y = direction == to_input ? first : direction == to_weights ? second : result;
  const ConvGeometry geometry = attributes_as<OpType>(node.attributes).geometry(first.shape, second.shape);
  Window window = between(without_negative_pads(geometry.window), x, y);
  for (std::size_t i = 0; direction == to_weights && i < window.axes.size(); ++i)
    window.axes[i].kernel = result.shape[i + 2];
  confirm_extents(plan.target(), node, window, sliding_convolution);

  std::vector<Link> bias;
  if (node.has_operand(2)) bias = {{{CUDNN_POINTWISE_ADD}, {Carried{}, per_channel(plan.operand(node, 2), result)}}};
  launch_with(plan, bias, epilogue, [&](const Epilogue& whole) {
    OperationGraph graph(plan.target(), primitive_of(direction), first.dtype, Work::products);
    const bool fuses = !whole.links.empty();
    const GraphTensor a = graph.input(fuses ? as_image(first) : first);
    const GraphTensor b = graph.input(fuses ? as_image(second) : second);
    Epilogue seen = whole.seen_as(result.shape);
    if (fuses) seen = on_images(seen, direction == to_weights ? 0 : 1);
    add_epilogue(graph, graph.convolution(direction, fuses ? over_image(window) : window, a, b), seen);
    plan.launch(graph.build());
  });
}

template <class OpType, Direction direction>
void adapt_convolution(Adapters& all) {
  adapt<OpType>(all, {.plan = plan_convolution<OpType, direction>, .role = Fusing::as_head, .asks_for_shape = true});
}

}  // namespace

void adapt_convolutions(Adapters& all) {
  using enum Direction;
  adapt_convolution<Conv, to_output>(all);
  adapt_convolution<ConvTranspose, to_input>(all);
  adapt_convolution<ConvGradInput, to_input>(all);
  adapt_convolution<ConvGradWeight, to_weights>(all);
}

}  // namespace ulphound::cudnn
