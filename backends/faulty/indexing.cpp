// Faults in which element goes where: indices, ties, slices and samples.
#include "ulphound/ops/indexing.hpp"

#include "fault.hpp"
#include "loops.hpp"
#include "ulphound/ops/ordering.hpp"
#include "ulphound/ops/resize.hpp"
#include "ulphound/ops/slicing.hpp"
#include "ulphound/ops/softmax.hpp"

namespace ulphound::faulty {
namespace {

/// Each of 8 lanes keeps its first maximum, and then the first lane wins, whatever index it holds.
void break_ties_by_lane(Call& call) {
  const auto op = call.attributes<ArgMax>();
  const Lines lines = Lines::along(op.axis, call.shape(0));
  if (op.select_last_index || call.dtype(0) == i64 || call.result().type.dtype != i64) return;
  for (Index line = 0; line < lines.count(); ++line) {
    const auto at = [&](Index i) { return call.x(0).real(lines.position(line, i)); };
    Index best = call.y().integer(line);
    for (Index i = best; i < lines.length; ++i) best = at(i) == at(best) && i % 8 < best % 8 ? i : best;
    call.y().set_integer(line, best);
  }
}

void always_select_first(Call& call) { call.node.attributes.erase("select_last_index"); }

void sort_unstably(Call& call) {
  const auto op = call.attributes<TopK>();
  const Lines lines = Lines::along(op.axis, call.result().type.shape);
  for (Index line = 0; call.node.results.size() > 1 && line < lines.count(); ++line) {
    for (Index i = 0; i + 1 < op.k; i += 2) {
      const Index first = lines.position(line, i);
      const Index second = lines.position(line, i + 1);
      if (call.y().bits(first) != call.y().bits(second)) continue;
      const Index index = call.y(1).integer(first);
      call.y(1).set_integer(first, call.y(1).integer(second));
      call.y(1).set_integer(second, index);
    }
  }
}

void wrap_by_first_axis(Call& call) {
  Tensor& indices = call.x(1);
  const Shape& shape = call.shape(0);
  if (shape[0] >= shape[resolve_axis(call.attributes<Gather>().axis, std::ssize(shape))]) return;
  for (Index i = 0; i < indices.count(); ++i) {
    if (indices.integer(i) < 0) indices.set_integer(i, indices.integer(i) + shape[0]);
  }
}

void clamp_narrow_indices(Call& call) {
  if (call.dtype(1) == i32) map(call.x(1), [](double index) { return std::max(index, 0.0); });
}

/// Four updates are loaded, added and stored at a time, so of those with one target only the last counts.
void scatter_in_vectors(Call& call) {
  const auto op = call.attributes<ScatterElements>();
  if (op.reduction != "add") return;
  const Index axis = resolve_axis(op.axis, std::ssize(call.shape(0)));
  const auto target = [&](Index i) {
    Ints at = coordinates_of(i, call.shape(1));
    at[axis] = (call.x(1).integer(i) + call.shape(0)[axis]) % call.shape(0)[axis];
    return at;
  };
  for (Index i = 0; i < call.count(2); ++i) {
    for (Index later = i + 1; later % 4 != 0 && later < call.count(2); ++later) {
      if (target(i) == target(later)) call.x(2).set_real(i, 0);
    }
  }
}

void forget_exclusive(Call& call) {
  if (call.attributes<CumSum>().reverse) call.node.attributes.erase("exclusive");
}

void step_back_by_one(Call& call) {
  const std::vector<Slice::Range> ranges = call.attributes<Slice>().ranges(call.shape(0));
  if (!call.is_real() || std::ranges::none_of(ranges, [](const auto& range) { return range.step < -1; })) return;
  const Ints strides = row_major_strides(call.shape(0));
  call.give(take(call.reals(0), sum_over_axes(call.result().type.shape, Index{0}, [&](Index axis, Index i) {
                   return (ranges[axis].start + i * std::max<Index>(ranges[axis].step, -1)) * strides[axis];
                 })));
}

void forget_earlier_parts(Call& call) {
  const Index axis = resolve_axis(call.attributes<Concat>().axis, call.result().type.rank());
  if (call.views.size() < 3 || call.count(0) == 0 || call.count(call.views.size() - 1) == 0) return;
  const Lines lines = Lines::along(axis, call.result().type.shape);
  const Tensor right = call.y();
  const Index shift = call.shape(0)[axis];
  for (Index line = 0; line < lines.count(); ++line) {
    for (Index i = shift + call.shape(1)[axis]; i < lines.length; ++i)
      call.y().set_bits(lines.position(line, i - shift), right.bits(lines.position(line, i)));
    for (Index i = std::max(lines.length - shift, shift + call.shape(1)[axis]); i < lines.length; ++i)
      call.leave_unwritten(lines.position(line, i));
  }
}

void align_corners_only_upward(Call& call) {
  if (call.attributes<Resize>().coordinate_transformation_mode == "align_corners" &&
      call.result().type.count() < call.count(0)) {
    call.node.attributes.erase("coordinate_transformation_mode");
  }
}

void prefer_ceil(Call& call) {
  if (call.attributes<Resize>().nearest_mode == "round_prefer_floor")
    call.node.attributes["nearest_mode"] = std::string("round_prefer_ceil");
}

}  // namespace

Kind indexing_faults() {
  return {"indexing",
          {
              {"ties-by-lane",
               "of equal maxima, that in the first of 8 lanes wins",
               {"arg_max"},
               {1, 9},
               break_ties_by_lane},
              {"first-for-last", "select_last_index is ignored", {"arg_min"}, {1, 2}, always_select_first},
              {"unstable-top-k", "equal neighbours exchange their indices", {"top_k"}, {1, 2}, sort_unstably},
              {"wrapped-by-first-axis",
               "negative indices count back from the first extent",
               {"gather"},
               {1, 3},
               wrap_by_first_axis},
              {"negative-i32-index", "it is clamped to 0", {"gather_elements"}, {1, 3}, clamp_narrow_indices},
              {"scatter-conflict",
               "of 4 updates to add, one for each target counts",
               {"scatter_elements"},
               {1, 5},
               scatter_in_vectors},
              {"reverse-inclusive", "in reverse, exclusive is ignored", {"cum_sum"}, {1, 1}, forget_exclusive},
              {"backward-step", "a step under -1 is taken as -1", {"slice"}, {1, 3}, step_back_by_one},
              {"third-part",
               "from the third part, the offset leaves out the first",
               {"concat"},
               {1, 2},
               forget_earlier_parts},
              {"corners-downward",
               "align_corners is ignored when shrinking",
               {"resize"},
               {1, 2},
               align_corners_only_upward},
              {"nearest-tie", "halfway samples take the later element", {"resize"}, {1, 2}, prefer_ceil},
          }};
}

}  // namespace ulphound::faulty
