// Gives the values of a generated graph their layouts.
//
// Most tensors of a case follow one theme, as a library's fast kernels expect. A few then depart from it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ulphound/core/layout_recipe.hpp"
#include "ulphound/graph/infer.hpp"
#include "ulphound/graph/support.hpp"

namespace ulphound::detail {

class LayoutPlan {
 public:
  LayoutPlan(Draw& draw, const Support& support)
      : draw_(draw), random_(draw.random), support_(support.layouts), blas_ops_(support.blas_ops) {
    theme_ = static_cast<Theme>(
        draw.uses("plain layouts", 0)
            ? random_.weighted({1, support_.permuted ? 1 : 0})
            : random_.weighted({40, support_.permuted ? 25 : 0, support_.blocked ? 10 : 0, support_.any ? 25 : 0}));
    block_ = random_.pick<Index>({4, 8, 8, 16, 16});
  }

  void apply(Graph& graph, const OpTable& ops) {
    std::vector<bool> is_weight(graph.values.size());
    std::vector<bool> is_matrix(graph.values.size());
    std::vector<bool> must_differ(graph.values.size());
    std::vector<bool> is_broadcast(graph.values.size());
    for (const Node& node : graph.nodes) {
      if (!node.has_operand(1)) continue;
      if (const auto indexing = infer_node(graph, node, ops).indexing; indexing && indexing->distinct)
        must_differ[node.operands[indexing->slot]] = true;
      if (contains(blas_ops_, node.op))
        is_matrix[node.operands[0]] = is_matrix[node.operands[1]] = is_matrix[node.result()] = true;
      const Traits& traits = ops.at(node.op).traits;
      for (const ValueId id : traits.elementwise ? node.operands : Ints{}) {
        if (id != omitted) is_broadcast[id] = graph.shape(id) != graph.shape(node.result());
      }
      if (traits.is_product()) is_weight[traits.gives_weights ? node.result() : node.operands[1]] = true;
    }
    const double oddness = draw_.uses("odd layouts") ? std::min(0.45, 2.0 / static_cast<double>(is_weight.size())) : 0;
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
      Value& value = graph.values[id];
      const Shape& shape = value.type.shape;
      if (graph.is_hidden(id) && !draw_.now("laid-out hidden values", 0.1, 0.4)) continue;
      const bool is_plain = is_packed(value.type.dtype) || (is_matrix[id] && theme_ != Theme::any) ||
                            (is_broadcast[id] && draw_.uses("plain layouts", 0));
      value.layout = is_plain ? Layout{} : themed(shape);
      const bool may_transpose = is_matrix[id] && graph.is_leaf(id) && shape.size() > 1 && !is_packed(value.type.dtype);
      if (may_transpose && theme_ == Theme::channels_last && draw_.uses("plain layouts", 0))
        value.layout = last_axes_swapped(shape);
      if (support_.any && (is_weight[id] ? draw_.now("packed weights", 0.8, 0.85) : draw_.now("any", 0.3, 0.3))) {
        value.layout = Layout::any();
      } else if (random_.chance(oddness)) {
        const bool may_overlap = graph.is_leaf(id) && graph.nodes[graph.producer(id)].op != "param" && !must_differ[id];
        value.layout = is_packed(value.type.dtype) ? odd_rows(value.type, may_overlap)
                       : is_matrix[id]             ? odd_matrix(shape, may_overlap)
                                                   : odd(shape, value.layout, may_overlap);
      }
      value.layout = plainest_spelling(value.layout, shape);
    }
  }

  /// Moves the slices of one tensor so far apart that its last lies past element 2^31 or 2^32.
  void scatter_one(Graph& graph) {
    Value& value = graph.values[random_.between(0, std::ssize(graph.values) - 1)];
    const Shape& shape = value.type.shape;
    const bool is_plain =
        !value.layout.is_explicit() && shape.size() > 1 && shape[0] > 1 && !is_packed(value.type.dtype);
    if (!support_.gaps || !is_plain || value.type.count() == 0 || value.type.count() > max_scattered_elements) return;
    Ints strides = row_major_strides(shape);
    strides[0] += (Index{1} << random_.pick({31, 31, 32})) / (shape[0] - 1) / 64 * 64 + 64;
    value.layout = Layout::strided(strides);
  }

 private:
  enum class Theme : std::uint8_t { row_major, channels_last, blocked, any };

  Layout themed(const Shape& shape) const {
    if (theme_ == Theme::any) return Layout::any();
    if (shape.size() < 3 || theme_ == Theme::row_major) return {};
    if (theme_ == Theme::channels_last) return channels_last(shape);
    return Layout::blocked(first_integers(std::ssize(shape)), {{1, block_}});
  }

  Layout blocked_anyhow(Index rank) {
    const Index size = random_.pick<Index>({4, 8, 16});
    const std::vector<Block> blocks = random_.pick<std::vector<Block>>(
        {{{1, size}}, {{1, size}}, {{0, size}}, {{1, size}, {0, size}}, {{0, size}, {1, size}}});
    return Layout::blocked(first_integers(rank), blocks);
  }

  Layout odd(const Shape& shape, const Layout& usual, bool may_overlap) {
    if (support_.blocked && shape.size() > 1 && random_.chance(0.12)) return blocked_anyhow(std::ssize(shape));
    LayoutRecipe recipe = LayoutRecipe::of(shape, usual.is_strided() ? usual : Layout{});
    if (support_.permuted && shape.size() > 1 && random_.chance(0.4)) {
      if (random_.chance(0.5)) {
        std::swap(recipe.axes[0], recipe.axes[1]);
      } else {
        random_.shuffle(recipe.axes);
      }
    }
    return loosened(recipe, shape, may_overlap, 0);
  }

  /// Perhaps transposed, with its batch axes in any order, and mostly with a leading dimension larger than need be.
  Layout odd_matrix(const Shape& shape, bool may_overlap) {
    LayoutRecipe recipe = LayoutRecipe::of(shape, {});
    if (shape.size() < 2) return loosened(recipe, shape, may_overlap, shape.size());
    if (support_.permuted && may_overlap && random_.chance(0.5)) std::swap(recipe.axes[0], recipe.axes[1]);
    if (support_.permuted && random_.chance(0.3))
      std::swap(recipe.axes[1], recipe.axes[random_.between(1, std::ssize(shape) - 1)]);
    if (support_.gaps && random_.chance(0.6)) recipe.axes[1].gap = draw_gap();
    return loosened(recipe, shape, may_overlap, 1);
  }

  /// Packed rows stay whole, so their layout is drawn as if each byte or block were one element.
  Layout odd_rows(const Type& type, bool may_overlap) {
    const Index unit = packing_of(type.dtype);
    Shape units = type.shape;
    if (units.size() < 2 || units.back() % unit != 0 || type.count() == 0) return {};
    units.back() /= unit;
    LayoutRecipe recipe = LayoutRecipe::of(units, {});
    if (support_.gaps && random_.chance(0.6)) recipe.axes[1].gap = draw_gap();
    Layout layout = loosened(recipe, units, may_overlap, 1);
    for (Index& stride : layout.strides) stride *= unit;
    layout.strides.back() = 1;
    layout.offset *= unit;
    return layout;
  }

  Index draw_gap() { return random_.pick<Index>({1, 1, 2, 3, 8, 16}); }

  /// Adds gaps, odd strides and an offset. The innermost `kept` axes stay packed.
  Layout loosened(LayoutRecipe recipe, const Shape& shape, bool may_overlap, std::size_t kept) {
    for (LayoutRecipe::Axis& level : std::span(recipe.axes).subspan(kept)) {
      const Index extent = shape[level.axis];
      if (support_.gaps && draw_.now("gaps", 0.5, &level == recipe.axes.data() ? 0.15 : 0.4)) level.gap = draw_gap();
      if (support_.gaps && extent == 1 && draw_.now("strides on unit axes", 0.4)) {
        level.gap = random_.pick<Index>({-max_bounded_elements, 1, 2, element_count(shape)});
      }
      level.reversed = support_.negative_strides && extent > 1 && draw_.now("negative strides", 0.2, 0.4);
      level.repeated = support_.zero_strides && may_overlap && draw_.now("zero strides", 0.12, 0.35);
    }
    if (support_.offsets && draw_.now("offsets", 0.35)) recipe.offset = random_.between(1, 3);
    return recipe.apply(shape);
  }

  Draw& draw_;
  Random& random_;
  const LayoutSupport& support_;
  const std::vector<std::string>& blas_ops_;
  Theme theme_ = Theme::row_major;
  Index block_ = 8;
};

}  // namespace ulphound::detail
