// Building memory descriptors from a case's layouts.
#include "memory.hpp"

#include <algorithm>
#include <map>

namespace ulphound::onednn {
namespace {

dnnl::memory::dims dims_of(const Ints& list) { return list.empty() ? dnnl::memory::dims{1} : list; }

dnnl::memory::format_tag tag_named(const std::string& name) {
  static const auto tags = [] {
    std::map<std::string, dnnl::memory::format_tag> all;
    for (int number = dnnl_a; number < dnnl_format_tag_last; ++number) {
      all.emplace(dnnl_fmt_tag2str(static_cast<dnnl_format_tag_t>(number)),
                  static_cast<dnnl::memory::format_tag>(number));
    }
    return all;
  }();
  const auto found = tags.find(name);
  if (found == tags.end()) unsupported("oneDNN has no layout {}", name);
  return found->second;
}

/// Strides for `to`, if it only splits axes of `from`, or adds and drops axes of size 1.
/// An axis that stays keeps its stride. A new one gets the stride that packs it around those inside it.
std::optional<Ints> strides_for(const Shape& from, const Ints& strides, const Shape& to) {
  Ints result(to.size());
  Index source = std::ssize(from);
  Index left = 1;
  Index stride = 1;
  for (Index axis = std::ssize(to); axis-- > 0;) {
    const Index extent = to[axis];
    if (left == 1 && source > 0 && (extent != 1 || from[source - 1] == 1)) {
      do {
        --source;
      } while (extent != 1 && from[source] == 1 && source > 0);
      left = from[source];
      stride = strides[source];
    }
    if (extent == 0 ? left != 0 : left % extent != 0) return std::nullopt;
    result[axis] = stride;
    left = extent == 0 ? 1 : left / extent;
    stride *= std::max<Index>(extent, 1);
  }
  return result;
}

}  // namespace

Memory memory_in(const Type& type, const Layout& layout) {
  const dnnl::memory::data_type dtype = data_type(type.dtype);
  if (layout.is_blocked()) {
    const std::string tag = block_tag(layout);
    return {type, {Desc(type.shape, dtype, tag_named(tag)), {.tag = tag}}, std::nullopt};
  }
  const Desc desc(dims_of(type.shape), dtype, dims_of(layout.strides), true);
  if (!desc || std::ranges::any_of(layout.strides, [](Index stride) { return stride < 0; })) {
    unsupported("oneDNN cannot describe {} with strides {}", to_string(type), to_string(layout.strides));
  }
  return {type, desc, layout.strides};
}

Desc any_layout(const Type& type) {
  return {dims_of(type.shape), data_type(type.dtype), dnnl::memory::format_tag::any};
}

std::optional<Memory> reshaped(const Memory& memory, const Shape& shape) {
  if (shape == memory.type.shape) return memory;
  Memory view = memory;
  view.type.shape = shape;
  if (memory.strides) {
    const bool packed = *memory.strides == row_major_strides(memory.type.shape);
    view.strides = packed ? row_major_strides(shape) : strides_for(memory.type.shape, *memory.strides, shape);
    if (!view.strides) return std::nullopt;
    view.desc = memory_in(view.type, Layout::strided(*view.strides)).desc;
  } else {
    // The library's reshape is not defined for dropping or joining a padded axis, so it only adds and splits.
    const Shape& from = memory.type.shape;
    const bool only_adds = std::ranges::count(shape, 1) >= std::ranges::count(from, 1) && shape.size() > from.size();
    if (!only_adds || !strides_for(from, row_major_strides(from), shape)) return std::nullopt;
    view.desc = memory.desc.viewed(memory.desc.reshape(dims_of(shape), true),
                                   fmt::format("reshape({{{}}})", fmt::join(dims_of(shape), ", ")));
  }
  return view.desc ? std::optional(view) : std::nullopt;
}

Memory permuted(const Memory& memory, const Ints& order) {
  if (order.size() < 2) return memory;
  Memory view = memory;
  view.type.shape = take(memory.type.shape, order);
  if (memory.strides) view.strides = take(*memory.strides, order);
  std::vector<int> destinations(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) destinations[order[i]] = static_cast<int>(i);
  view.desc = memory.desc.viewed(memory.desc.permute_axes(destinations),
                                 fmt::format("permute_axes({{{}}})", fmt::join(destinations, ", ")));
  return view;
}

Shape raised_to(Shape shape, Index rank) {
  if (std::ssize(shape) > rank) unsupported("{} does not broadcast to rank {}", to_string(shape), rank);
  shape.insert(shape.begin(), rank - std::ssize(shape), 1);
  return shape;
}

}  // namespace ulphound::onednn
