// Rules for ops that cut tensors apart, join them, and extend their edges.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "ulphound/ops/slicing.hpp"
#include "ulphound/rules/gathering.hpp"

namespace ulphound {
namespace detail {

/// Where element i of a padded axis comes from, if i counts from the first element that was there.
inline Index source_of_padding(std::string_view mode, Index i, Index extent) {
  const auto modulo = [&](Index period) { return (i % period + period) % period; };
  if (mode == "wrap") return modulo(extent);
  if (mode == "edge" || extent == 1) return std::clamp<Index>(i, 0, extent - 1);
  const Index phase = modulo(2 * extent - 2);
  return phase < extent ? phase : 2 * extent - 2 - phase;
}

}  // namespace detail

template <>
struct Rule<Concat> {
  static constexpr Traits traits{.kind = "concat", .weight = 22, .moves = true};

  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> x = draw.first_operand(1, max_rank);
    if (!x) return std::nullopt;
    const Index axis = draw.axis_of(*x);
    Proposal proposal{attributes_of(Concat{draw.spelling_of(axis, std::ssize(*x))}),
                      std::vector<Shape>(1 + draw.random.weighted({1, 12, 5, 2}), *x)};
    proposal.subject = draw.random.between(0, std::ssize(proposal.operands) - 1);
    for (std::size_t slot = 0; slot < proposal.operands.size(); ++slot) {
      if (slot != proposal.subject && draw.random.chance(0.7)) proposal.operands[slot][axis] = draw.extent();
    }
    return proposal;
  }

  static Bound reference(const Concat& op, const Evaluation& in) {
    std::vector<std::size_t> slots;
    Ints positions;
    const Index outer = Lines::along(op.axis, in.result().shape).outer;
    for (std::size_t slot = 0; slot < in.size(); ++slot) slots.push_back(slot);
    for (Index row = 0; row < outer; ++row) {
      Index start = 0;
      for (const std::size_t slot : slots) {
        const Index run = in.bound(slot).size() / outer;
        for (Index i = 0; i < run; ++i) positions.push_back(start + row * run + i);
        start += in.bound(slot).size();
      }
    }
    return take(detail::end_to_end(in, slots), positions);
  }

  static Expr gradient(const Concat& op, const Backward& in) {
    const Index axis = resolve_axis(op.axis, in.dy.rank());
    Index start = 0;
    for (std::size_t slot = 0; slot < in.slot; ++slot) start += in.x[slot].shape()[axis];
    return sliced(in.dy, axis, start, start + in.x[in.slot].shape()[axis]);
  }
};

template <>
struct Rule<Slice> {
  static constexpr Traits traits{.kind = "slice", .weight = 14, .moves = true};

  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> x = draw.first_operand(1, max_rank);
    if (!x) return std::nullopt;
    Slice op;
    const Index surely = draw.axis_of(*x);
    for (Index axis = 0; axis < std::ssize(*x); ++axis) {
      if (axis != surely && draw.random.chance(0.6)) continue;
      const Index extent = (*x)[axis];
      const Index low = draw.random.between(0, extent / 2);
      const Index high = draw.random.between(low + 1, extent + 1);
      const Index step = draw.random.pick<Index>({1, 1, 1, 2, 3, -1, -2});
      op.starts.push_back(step > 0 ? draw.spelling_of(low, extent) : high - 1);
      op.ends.push_back(step > 0 ? high : low - 1 - extent);
      op.axes.push_back(draw.spelling_of(axis, std::ssize(*x)));
      op.steps.push_back(step);
    }
    return Proposal{attributes_of(op), {*x}};
  }

  static Bound reference(const Slice& op, const Evaluation& in) { return take(in.bound(0), sources(op, in.shape(0))); }

  static Expr gradient(const Slice& op, const Backward& in) {
    const Expr places = in.dy.indices(sources(op, in.x[0].shape()));
    const Expr line = scattered(in.dy.number(0, {in.x[0].count()}), 0, places, reshaped(in.dy, places.shape()));
    return reshaped(line, in.x[0].shape());
  }

 private:
  static Ints sources(const Slice& op, const Shape& x) {
    const std::vector<Slice::Range> ranges = op.ranges(x);
    const Ints strides = row_major_strides(x);
    return sum_over_axes(
        map_each(ranges, [](const Slice::Range& range) { return range.count; }), Index{0},
        [&](Index axis, Index i) { return (ranges[axis].start + i * ranges[axis].step) * strides[axis]; });
  }
};

template <>
struct Rule<Split> {
  static constexpr Traits traits{.kind = "split", .weight = 6, .keeps_dtype = true};

  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> x = draw.first_operand(1, max_rank);
    if (!x) return std::nullopt;
    const Index axis = draw.axis_of(*x);
    const Index parts = draw.random.between(2, 3);
    if ((*x)[axis] < parts) return std::nullopt;
    Split op{draw.spelling_of(axis, std::ssize(*x))};
    if (draw.random.chance(0.4)) {
      op.num_outputs = parts;
    } else {
      Index left = (*x)[axis];
      for (Index later = parts - 1; later > 0; --later)
        left -= op.split.emplace_back(draw.random.between(1, left - later));
      op.split.push_back(left);
    }
    return Proposal{.attributes = attributes_of(op), .operands = {*x}, .results = static_cast<std::size_t>(parts)};
  }

  static std::vector<Expr> expand(const Split& op, const Expansion& in) {
    const Index axis = resolve_axis(op.axis, in[0].rank());
    std::vector<Expr> parts;
    Index start = 0;
    for (const Type& part : in.results) {
      parts.push_back(sliced(in[0], axis, start, start + part.shape[axis]));
      start += part.shape[axis];
    }
    return parts;
  }
};

template <>
struct Rule<Pad> {
  static constexpr Traits traits{.kind = "pad", .weight = 16, .moves = true};

  static std::optional<Proposal> propose(Draw& draw) {
    const bool is_image = !draw.subject && draw.random.chance(0.6);
    const std::optional<Shape> x = draw.first_operand(is_image ? 3 : 1, is_image ? 5 : max_rank);
    if (!x) return std::nullopt;
    Pad op{Ints(2 * x->size()), draw.random.pick({"constant", "constant", "constant", "edge", "reflect", "wrap"})};
    if (op.mode == "constant" && draw.random.chance(0.4)) op.constant_value = draw.random.pick({1.0, 2.0});
    // An image is mostly padded in space alone.
    const std::size_t first = x->size() > 2 && draw.random.chance(0.7) ? 2 : 0;
    for (std::size_t i = 0; i < op.pads.size(); ++i) {
      const Index extent = (*x)[i % x->size()];
      if (i % x->size() < first || draw.random.chance(0.4)) continue;
      op.pads[i] = draw.random.pick<Index>({1, 1, 1, 2, 3});
      if (op.mode == "reflect") op.pads[i] = std::clamp<Index>(extent - 1, 0, op.pads[i]);
      if (op.mode == "constant" && draw.now("negative pads", 0.3, 0.4)) op.pads[i] = -1;
    }
    return Proposal{attributes_of(op), {*x}};
  }

  static Expr expand(const Pad& op, const Expansion& in) {
    Expr y = in[0];
    const auto amounts = op.amounts(y.rank());
    for (Index axis = 0; axis < y.rank(); ++axis) {
      const auto [before, after] = amounts[axis];
      if (before < 0 || after < 0)
        y = sliced(y, axis, std::max<Index>(-before, 0), y.shape()[axis] + std::min<Index>(after, 0));
      if (before > 0 || after > 0) y = extended(op, y, axis, std::max<Index>(before, 0), std::max<Index>(after, 0));
    }
    return y;
  }

 private:
  static Expr extended(const Pad& op, const Expr& x, Index axis, Index before, Index after) {
    Shape shape = x.shape();
    if (op.mode != "constant") {
      Ints sources = first_integers(before + shape[axis] + after);
      for (Index& i : sources) i = detail::source_of_padding(op.mode, i - before, shape[axis]);
      return gathered(x, axis, x.indices(sources));
    }
    const auto border = [&](Index width) {
      shape[axis] = width;
      return x.constant(x.dtype(), shape, {op.constant_value});
    };
    std::vector<Expr> parts{x};
    if (before > 0) parts.insert(parts.begin(), border(before));
    if (after > 0) parts.push_back(border(after));
    return emit(Concat::name, parts, {{"axis", axis}}, x.dtype());
  }
};

}  // namespace ulphound
