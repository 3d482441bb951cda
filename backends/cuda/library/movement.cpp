// Plans the kernels that move elements. Most are one copy between two views.
#include "ulphound/ops/movement.hpp"

#include "planner.hpp"
#include "ulphound/ops/indexing.hpp"
#include "ulphound/ops/slicing.hpp"

namespace ulphound::cuda::library {
namespace {

void advance(TensorView& view, Index axis, Index by) {
  view.data = static_cast<std::byte*>(view.data) +
              by * view.layout.strides[axis] * static_cast<Index>(size_of(view.type.dtype));
}

void launch_copy(const Planner& planner, const TensorView& from, const TensorView& to) {
  planner.launch(planner.step("copy", "strided"), {"team.cuh", "movement.cu"}, instance("copy", from, to),
                 Grid::covering(to.type.count(), geometry::block_size),
                 {walk_argument(from.type.shape, std::array{from.layout.strides}),
                  walk_argument(to.type.shape, std::array{to.layout.strides}), from, to});
}

void plan_reshape(const Planner& planner) { launch_copy(planner, planner.operand(0), planner.result()); }

void plan_transpose(const Planner& planner) {
  TensorView x = planner.operand(0);
  const Ints axes = planner.attributes<Transpose>().permutation(x.type.rank());
  x.type.shape = take(x.type.shape, axes);
  x.layout.strides = take(x.layout.strides, axes);
  launch_copy(planner, x, planner.result());
}

void plan_slice(const Planner& planner) {
  TensorView x = planner.operand(0);
  const std::vector<Slice::Range> ranges = planner.attributes<Slice>().ranges(x.type.shape);
  for (Index axis = 0; axis < x.type.rank(); ++axis) {
    advance(x, axis, ranges[axis].start);
    x.type.shape[axis] = ranges[axis].count;
    x.layout.strides[axis] *= ranges[axis].step;
  }
  launch_copy(planner, x, planner.result());
}

void plan_concat(const Planner& planner) {
  TensorView y = planner.result();
  const Index axis = resolve_axis(planner.attributes<Concat>().axis, y.type.rank());
  for (std::size_t slot = 0; slot < planner.node().operands.size(); ++slot) {
    const TensorView part = planner.operand(slot);
    y.type.shape = part.type.shape;
    launch_copy(planner, part, y);
    advance(y, axis, part.type.shape[axis]);
  }
}

/// The arguments of `gather` and `scatter`. The walk is over `other`.
std::vector<Argument> indexing(const Planner& planner, const TensorView& indexed, const TensorView& other) {
  const TensorView indices = planner.operand(1);
  const Index axis = resolve_axis(planner.attributes<Gather>().axis, indexed.type.rank());
  Ints of_indexed = indexed.layout.strides;
  Ints of_indices = indices.layout.strides;
  const Index stride = std::exchange(of_indexed[axis], 0);
  if (planner.node().op == Gather::name) {
    // All the axes of the indices take the place of one.
    of_indexed.insert(of_indexed.erase(of_indexed.begin() + axis), of_indices.size(), 0);
    of_indices.insert(of_indices.begin(), axis, 0);
    of_indices.resize(of_indexed.size());
  }
  return {walk_argument(other.type.shape, std::array{of_indexed, of_indices, other.layout.strides}),
          static_cast<int>(indexed.type.shape[axis]),
          static_cast<int>(stride),
          indexed,
          indices,
          other};
}

void plan_gather(const Planner& planner) {
  const TensorView x = planner.operand(0);
  const TensorView y = planner.result();
  planner.launch(planner.step("gather", "thread"), {"team.cuh", "movement.cu"},
                 instance("gather", x, planner.operand(1), y), Grid::covering(y.type.count(), geometry::block_size),
                 indexing(planner, x, y));
}

/// Atomics work on the type that is computed in. A result of any other is staged in scratch memory.
void plan_scatter(const Planner& planner) {
  static const std::map<std::string, std::string> joins{
      {"none", "Replace"}, {"add", "Add"}, {"mul", "Multiply"}, {"max", "Maximum"}, {"min", "Minimum"}};
  const std::string& join = joins.at(planner.attributes<ScatterElements>().reduction);
  const TensorView updates = planner.operand(2);
  const TensorView y = planner.result();
  const DType number = number_for(planner.operand_dtypes());
  TensorView totals = y;
  if (y.type.dtype != number) {
    totals = {{number, y.type.shape},
              made_explicit({}, y.type.shape),
              planner.plan().scratch("totals", y.type.count() * size_of(number))};
  }
  launch_copy(planner, planner.operand(0), totals);
  Step step = planner.step("scatter", "atomic");
  if (join == "Add" && number == f32) step.contract = atomic_contract;
  planner.launch(step, {"team.cuh", "movement.cu"}, instance("scatter", join, number, planner.operand(1), updates),
                 Grid::covering(updates.type.count(), geometry::block_size), indexing(planner, totals, updates));
  if (y.type.dtype != number) launch_copy(planner, totals, y);
}

template <class OpType>
void add_indexing(Adapters& adapters, void (*plan)(const Planner&)) {
  for (Signature& signature : add<OpType>(adapters, plan, storable).signatures)
    signature.operands = {signature.result, {i64, i32}, signature.result};
}

}  // namespace

void add_movement(Adapters& adapters) {
  add<Reshape>(adapters, plan_reshape, storable);
  add<Transpose>(adapters, plan_transpose, storable);
  add<Slice>(adapters, plan_slice, storable);
  add<Concat>(adapters, plan_concat, storable);
  add_indexing<Gather>(adapters, plan_gather);
  add_indexing<GatherElements>(adapters, plan_gather);
  add_indexing<ScatterElements>(adapters, plan_scatter);
}

}  // namespace ulphound::cuda::library
