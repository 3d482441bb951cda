// Faults of fusion and of rewrites: each op is right alone, and wrong in some company.
#include "fault.hpp"
#include "loops.hpp"

namespace ulphound::faulty {
namespace {

/// The call that an elementwise op is fused into. A post-op cannot change the shape.
std::optional<Call> host_of(const Call& call, std::size_t slot, std::string_view op) {
  if (!call.is_real() || call.shape(slot) != call.result().type.shape) return std::nullopt;
  return call.fused(slot, op);
}

void activate_before_sum(Call& call) {
  std::optional<Call> add = host_of(call, 0, "add");
  for (std::size_t slot = 0; add && slot < 2; ++slot) {
    if (!host_of(*add, slot, "conv") && !host_of(*add, slot, "matmul")) continue;
    map(add->x(slot), [](double x) { return std::max(x, 0.0); });
    return call.give(reals_of(add->y()));
  }
}

void add_bias_per_column(Call& call) {
  const Shape& bias = call.shape(1);
  if (!host_of(call, 0, "matmul") || bias.size() < 2 || bias.back() != 1) return;
  const Index rows = bias[bias.size() - 2];
  const Index columns = call.shape(0).back();
  if (rows == 1) return;
  const Reals addends = call.reals(1);
  Reals y = call.reals(0);
  for (Index i = 0; i < std::ssize(y); ++i) y[i] += addends[i % columns % rows];
  call.give(y);
}

void commute_post_op(Call& call) {
  if (host_of(call, 1, "conv")) std::swap(call.x(0), call.x(1));
}

void fold_scale_into_weights(Call& call) {
  std::optional<Call> conv = host_of(call, 0, "conv");
  if (!conv || !conv->is_real() || !conv->node.has_operand(2) || call.count(1) != 1) return;
  conv->x(1) = converted(conv->x(1), f64);
  map(conv->x(1), [scale = call.x(1).real(0)](double w) { return w * scale; });
  call.give(reals_of(conv->y_as(f64)));
}

void elide_by_shape(Call& call) {
  if (call.operand(0).type == call.result().type) call.y() = call.x(0);
}

void read_through_cast(Call& call) {
  std::optional<Call> cast = call.fused(0, "cast");
  if (cast && cast->is_real() && call.is_real()) call.x(0) = cast->x(0);
}

void fuse_into_output(Call& call) {
  const bool fusable = call.maker(0).op == "conv" || call.maker(0).op == "matmul";
  if (fusable && call.is_real() && call.operand(0).type == call.result().type) store(call.views[0], call.y());
}

void elide_factor_near_one(Call& call) {
  if (!call.is_real() || !call.is_constant(1) || call.count(1) != 1) return;
  if (std::trunc(call.x(1).real(0)) == 1) call.x(1).set_real(0, 1);
}

}  // namespace

Kind fusion_faults() {
  return {
      "fusion",
      {
          {"post-op-order", "after conv or matmul, add and relu run in reverse", {"relu"}, {3, 3}, activate_before_sum},
          {"per-row-bias", "after matmul, a per-row addend goes by column", {"add"}, {2, 5}, add_bias_per_column},
          {"reversed-post-op", "z - conv is conv - z, and so for div", {"sub", "div"}, {2, 3}, commute_post_op},
          {"unscaled-bias",
           "a scalar is folded into conv's weights, not its bias",
           {"mul"},
           {2, 4},
           fold_scale_into_weights},
          {"square-transpose", "one that keeps the shape is taken for a no-op", {"transpose"}, {1, 4}, elide_by_shape},
          {"elided-cast", "a cast between floats is skipped", arithmetic, {2, 2}, read_through_cast},
          {"fused-past-output",
           "it is fused into a product that is also an output",
           {"relu"},
           {2, 2},
           fuse_into_output},
          {"constant-near-one",
           "a constant that truncates to 1 is dropped",
           {"mul", "div"},
           {1, 2},
           elide_factor_near_one},
      }};
}

}  // namespace ulphound::faulty
