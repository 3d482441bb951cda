// The search for the extent that cuDNN takes, one axis at a time.
#include "shapes.hpp"

#include "recording.hpp"
#include "transcript.hpp"

namespace ulphound::cudnn {
namespace {

/// The descriptor that cuDNN refuses for the window along one axis, if any. No engine need take the whole graph.
std::optional<Descriptor> refused_part(const Target& target, const WindowAxis& axis, const Sliding& sliding) {
  OperationGraph graph(target, "window", f32);
  graph.store(sliding(graph, {{axis}}, graph.input(one_line(axis.input))), one_line(axis.output));
  try {
    graph.build();
  } catch (const Rejection& rejection) {
    if (rejection.descriptor.kind() != CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) return rejection.descriptor;
  }
  return std::nullopt;
}

/// A window that cuDNN takes with no extent at all is refused later, with the cause.
Index extent_by_cudnn(const Target& target, const WindowAxis& ours, const Sliding& sliding) {
  if (!refused_part(target, ours, sliding)) return ours.output;
  WindowAxis axis = ours;
  const Index most = (axis.input + axis.pad_begin + axis.pad_end) / axis.stride + 2;
  for (axis.output = 1; axis.output <= most; ++axis.output) {
    if (!refused_part(target, axis, sliding)) return axis.output;
  }
  return ours.output;
}

}  // namespace

View one_line(Index extent) { return {f32, {1, 1, extent}, {extent, extent, 1}, {}}; }

Window over_image(Window window) {
  if (window.axes.size() == 1) window.axes.insert(window.axes.begin(), WindowAxis{});
  return window;
}

Window between(Window window, const View& input, const View& output) {
  for (std::size_t i = 0; i < window.axes.size(); ++i) {
    window.axes[i].input = input.shape[i + 2];
    window.axes[i].output = output.shape[i + 2];
  }
  return window;
}

void confirm_extents(const Target& target, const Node& node, const Window& window, const Sliding& sliding) {
  Ints theirs;
  for (const WindowAxis& axis : window.axes) theirs.push_back(extent_by_cudnn(target, axis, sliding));
  if (const Ints ours = window.each(&WindowAxis::output); theirs != ours) {
    const WindowAxis& disputed = window.axes[std::ranges::mismatch(theirs, ours).in1 - theirs.begin()];
    draft([&](Transcript& transcript) { transcript.ask(refused_part(target, disputed, sliding).value(), false); });
    throw Stop(Verdict::mismatch,
               fmt::format("over {}, the window of this {} has {} places in cuDNN, and {} in the case",
                           fmt::join(window.each(&WindowAxis::input), "x"), node.op, fmt::join(theirs, "x"),
                           fmt::join(ours, "x")));
  }
}

}  // namespace ulphound::cudnn
