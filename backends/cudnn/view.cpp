// Stride arithmetic.
#include "view.hpp"

#include <numeric>

#include "api.hpp"

namespace ulphound::cudnn {
namespace {

void erase_axis(View& view, Index axis) {
  view.shape.erase(view.shape.begin() + axis);
  view.strides.erase(view.strides.begin() + axis);
}

/// Whether an axis and the next are one run of elements, or are both broadcast.
bool runs_on(const View& view, Index axis) {
  if (view.shape[axis] == 1 || view.shape[axis + 1] == 1) return view.shape[axis] == view.shape[axis + 1];
  return view.strides[axis] == view.strides[axis + 1] * view.shape[axis + 1];
}

/// Gives each axis of size 1 the stride that it would have in a row-major tensor.
View with_plain_unit_axes(View view) {
  Index next = 1;
  for (Index axis = view.rank() - 1; axis >= 0; --axis) {
    if (view.shape[axis] == 1) view.strides[axis] = next;
    next = std::max(next, view.strides[axis] * view.shape[axis]);
  }
  return view;
}

}  // namespace

std::string to_string(const View& view) {
  return ulphound::to_string(Type{view.dtype, view.shape}) + ulphound::to_string(view.strides);
}

std::string to_string(const std::vector<View>& views) {
  return fmt::format("{}", fmt::join(map_each(views, [](const View& view) { return to_string(view); }), ", "));
}

Ints axis_order(const View& view) {
  Ints axes = axes_by_stride(view.shape, view.strides);
  std::ranges::reverse(axes);
  return axes;
}

View permuted(const View& view, const Ints& axes) {
  return {view.dtype, take(view.shape, axes), take(view.strides, axes), view.storage};
}

View transposed(const View& view) {
  Ints axes = first_integers(view.rank());
  std::swap(axes[view.rank() - 2], axes[view.rank() - 1]);
  return permuted(view, axes);
}

View raised(View view, Index rank) {
  const Index span = reach(view.shape, view.strides).second + 1;
  while (view.rank() < rank) {
    view.shape.insert(view.shape.begin(), 1);
    view.strides.insert(view.strides.begin(), span);
  }
  return view;
}

/// From the innermost axis outward, each new axis takes its extent from the run of evenly spaced elements at hand.
std::optional<View> try_reshape(const View& view, const Shape& shape) {
  if (shape == view.shape) return view;
  View seen{view.dtype, shape, Ints(shape.size()), view.storage};
  Index source = view.rank();
  Index run = 1;
  Index stride = 1;
  for (Index axis = seen.rank() - 1; axis >= 0; --axis) {
    while (run % shape[axis] != 0) {
      if (--source < 0) return std::nullopt;
      if (run == 1) stride = view.strides[source];
      if (view.shape[source] > 1 && view.strides[source] != run * stride) return std::nullopt;
      run *= view.shape[source];
    }
    seen.strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return with_plain_unit_axes(seen);
}

View reshaped(const View& view, const Shape& shape) {
  if (const std::optional<View> seen = try_reshape(view, shape)) return *seen;
  refuse("no strides show {} as {}", to_string(view), ulphound::to_string(shape));
}

View rebroadcast(const View& view, const Shape& from, const Shape& to) {
  View wide = raised(view, std::ssize(from));
  if (from == to) return wide;
  for (Index axis = 0; axis < wide.rank(); ++axis) {
    if (std::exchange(wide.shape[axis], from[axis]) == 1) wide.strides[axis] = 0;
  }
  wide = reshaped(wide, to);
  for (Index axis = 0; axis < wide.rank(); ++axis) {
    if (wide.strides[axis] == 0) wide.shape[axis] = 1;
  }
  return with_plain_unit_axes(wide);
}

View ordered_like(View view, const View& model) {
  if (view.shape == model.shape) return view;
  const Ints packed = packed_strides(view.shape, axis_order(model));
  for (Index axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1) view.strides[axis] = packed[axis];
  }
  return view;
}

View per_channel(const View& vector, const View& image) {
  Shape shape(image.rank(), 1);
  shape[1] = vector.shape[0];
  return ordered_like(reshaped(vector, shape), image);
}

View as_image(View view) {
  if (view.rank() != 3) return view;
  view.strides.insert(view.strides.begin() + 2, view.shape[2] * view.strides[2]);
  view.shape.insert(view.shape.begin() + 2, 1);
  return view;
}

Ints channels_last(Index rank) {
  Ints order = first_integers(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

bool is_packed(const View& view, const Ints& order) {
  const Ints packed = packed_strides(view.shape, order);
  return std::ranges::all_of(order,
                             [&](Index axis) { return view.shape[axis] == 1 || view.strides[axis] == packed[axis]; });
}

std::vector<View> folded(std::vector<View> views) {
  const Ints order = axis_order(views[0]);
  for (View& view : views) view = permuted(view, order);
  for (Index axis = views[0].rank() - 1; axis >= 0; --axis) {
    const bool joins =
        axis + 1 < views[0].rank() && std::ranges::all_of(views, [&](const View& view) { return runs_on(view, axis); });
    if (views[0].shape[axis] > 1 && !joins) continue;
    for (View& view : views) {
      if (joins) view.shape[axis + 1] *= view.shape[axis];
      erase_axis(view, axis);
    }
  }
  return views;
}

View first_slice(View view) {
  view.storage.step = view.shape[0] == 1 ? 0 : view.strides[0] * static_cast<Index>(size_of(view.dtype));
  view.storage.alignment = std::gcd(view.storage.alignment, view.storage.step);
  erase_axis(view, 0);
  return view;
}

}  // namespace ulphound::cudnn
