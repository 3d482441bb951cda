// Plans the kernels that gather rows: reductions, arg_max, softmax and norms.
#include "planner.hpp"
#include "ulphound/ops/norm.hpp"
#include "ulphound/ops/ordering.hpp"
#include "ulphound/ops/softmax.hpp"

namespace ulphound::cuda::library {
namespace {

/// The axes of x, parted into those from row to row and those along one.
class Rows {
 public:
  Rows(const Planner& planner, std::string primitive, const Reduction& reduction)
      : planner_(planner), x_(planner.operand(0).type), step_(planner.step(std::move(primitive), "")) {
    const std::vector<bool> reduced = reduction.reduced(x_.rank());
    for (Index axis = 0; axis < x_.rank(); ++axis) (reduced[axis] ? along_ : across_).push_back(axis);
    count_ = element_count(take(x_.shape, across_));
    variant_ = planner.choose(Planner::teams(count_, reduction.terms(x_.shape)), step_);
  }

  Index team() const { return variant_.team; }

  template <class... Views>
  Argument across(const Views&... views) const {
    return walk_argument(take(x_.shape, across_), std::array{strides_across(views)...});
  }

  template <class... Views>
  Argument along(const Views&... views) const {
    return walk_argument(take(x_.shape, along_), std::array{take(broadcast_strides(views, x_.rank()), along_)...});
  }

  /// A result that has dropped the reduced axes, with them back in place.
  TensorView with_all_axes(TensorView view) const {
    if (view.type.rank() == x_.rank()) return view;
    for (const Index axis : along_) {
      view.type.shape.insert(view.type.shape.begin() + axis, 1);
      view.layout.strides.insert(view.layout.strides.begin() + axis, 0);
    }
    return view;
  }

  void launch(const std::string& function, std::vector<Argument> arguments) const {
    planner_.launch(step_, {"team.cuh", "rows.cu"}, function, Planner::grid_of(variant_, count_), std::move(arguments));
  }

 private:
  Ints strides_across(const TensorView& view) const { return take(broadcast_strides(view, x_.rank()), across_); }

  const Planner& planner_;
  Type x_;
  Step step_;
  Ints across_;
  Ints along_;
  Index count_ = 0;
  Variant variant_;
};

Argument whole_number(DType number, int value) {
  if (number == i64) return {"long long", Index{value}};
  return number == f64 ? Argument(static_cast<double>(value)) : Argument(static_cast<float>(value));
}

void plan_reduction(const Planner& planner) {
  const std::string& op = planner.node().op;
  const Rows rows(planner, "reduction", planner.attributes<Reduction>());
  const TensorView x = planner.operand(0);
  const TensorView y = rows.with_all_axes(planner.result());
  const DType number = number_for({x.type.dtype});
  std::pair join("Add", whole_number(number, 0));
  if (op == ReduceProd::name) join = {"Multiply", whole_number(number, 1)};
  if (op == ReduceMax::name) join = {"Maximum", extreme(x.type.dtype, number, true)};
  if (op == ReduceMin::name) join = {"Minimum", extreme(x.type.dtype, number, false)};
  rows.launch(instance("reduce", rows.team(), join.first, op == ReduceMean::name, number, x, y),
              {rows.across(x, y), rows.along(x), join.second, x, y});
}

void plan_arg_extreme(const Planner& planner) {
  const auto op = planner.attributes<ArgExtreme>();
  const Rows rows(planner, "arg_extreme", {{op.axis}});
  const TensorView x = planner.operand(0);
  const TensorView y = rows.with_all_axes(planner.result());
  rows.launch(instance("arg_extreme", rows.team(), number_for({x.type.dtype}), x, y),
              {rows.across(x, y), rows.along(x), planner.node().op == ArgMax::name, op.select_last_index, x, y});
}

void plan_softmax(const Planner& planner) {
  const Rows rows(planner, "softmax", {{planner.attributes<Softmax>().axis}});
  const TensorView x = planner.operand(0);
  const TensorView y = planner.result();
  if (x.type.count() == 0) return;
  rows.launch(instance("softmax", rows.team(), real_for({x.type.dtype}), x, y),
              {rows.across(x, y), rows.along(x, y), x, y});
}

void plan_norm(const Planner& planner, const Normalize& op) {
  const Rows rows(planner, "layer_norm", op.reduction());
  const TensorView x = planner.operand(0);
  const TensorView y = planner.result();
  const TensorView scale = planner.operand(1);
  const TensorView bias = planner.operand(2);
  const TensorView mean = planner.result(1);
  const TensorView inverse = planner.result(2);
  const TensorView variance = planner.result(3);
  rows.launch(instance("layer_norm", rows.team(), real_for(planner.operand_dtypes()), x, y, scale, bias, mean, inverse,
                       variance),
              {rows.across(x, y, scale, bias, mean, inverse, variance), rows.along(x, y, scale, bias), op.epsilon,
               op.centered, x, y, scale, bias, mean, inverse, variance});
}

void plan_normalize(const Planner& planner) { plan_norm(planner, planner.attributes<Normalize>()); }

void plan_trailing_norm(const Planner& planner) {
  const bool centered = planner.node().op == LayerNorm::name;
  plan_norm(planner, planner.attributes<TrailingNorm>().core(planner.operand(0).type.rank(), centered));
}

}  // namespace

void add_rows(Adapters& adapters) {
  add<ReduceSum>(adapters, plan_reduction, numbers);
  add<ReduceMean>(adapters, plan_reduction, numbers);
  add<ReduceProd>(adapters, plan_reduction, numbers);
  add<ReduceMax>(adapters, plan_reduction, storable);
  add<ReduceMin>(adapters, plan_reduction, storable);
  add<ArgMax>(adapters, plan_arg_extreme, {}).signatures = {{std::string(ArgMax::name), {numbers}, {i64, i32}}};
  add<ArgMin>(adapters, plan_arg_extreme, {}).signatures = {{std::string(ArgMin::name), {numbers}, {i64, i32}}};
  add<Softmax>(adapters, plan_softmax, floats);
  add<Normalize>(adapters, plan_normalize, floats);
  add<LayerNorm>(adapters, plan_trailing_norm, floats);
  add<RmsNorm>(adapters, plan_trailing_norm, floats);
}

}  // namespace ulphound::cuda::library
