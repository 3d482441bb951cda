// Rules for the ops of a training step. The generator places grad and assign itself, so they have no weight.
#pragma once

#include <optional>
#include <vector>

#include "ulphound/ops/training.hpp"
#include "ulphound/rules/unary.hpp"

namespace ulphound {
namespace detail {

struct PlacedByGenerator {
  static std::optional<Proposal> propose(Draw& /*draw*/) { return std::nullopt; }
};

}  // namespace detail

template <>
struct Rule<SoftmaxCrossEntropy> {
  static constexpr Traits traits{.kind = "softmax_cross_entropy", .weight = 10, .sums_exponentials = true};

  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> x = draw.first_operand(2, 4);
    if (!x || (*x)[1] < 2 || element_count(*x) == 0) return std::nullopt;
    Shape labels = *x;
    labels.erase(labels.begin() + 1);
    SoftmaxCrossEntropy op{draw.random.pick({"mean", "mean", "sum", "none"})};
    // The mean of no samples is undefined.
    if ((op.reduction != "mean" || element_count(labels) > 8) && draw.random.chance(0.3)) op.ignore_index = 1;
    Proposal proposal{attributes_of(op), {*x, labels}};
    if (draw.random.chance(0.3)) proposal.operands.push_back({(*x)[1]});
    proposal.requirements = {{0, {real_dtypes}}, {1, {index_dtypes}}, {2, {.positive = true, .typed_like = 0}}};
    return proposal;
  }

  static std::vector<Expr> expand(const SoftmaxCrossEntropy& op, const Expansion& in) {
    const Expr logs = emit("log_softmax", {in[0]}, {{"axis", Index{1}}});
    Shape column = logs.shape();
    column[1] = 1;
    Expr labels = reshaped(in[1], column);
    Expr weights = logs.number(1, column);
    Expr ignored;
    if (op.ignore_index) {
      ignored = emit("equal", {labels, labels.indices({*op.ignore_index}, {})});
      labels = where(ignored, labels.indices({0}, {}), labels);
    }
    if (in[2]) weights = gathered(in[2], 0, labels);
    const auto counted = [&](const Expr& x) { return ignored ? where(ignored, x.number(0), x) : x; };
    const auto total = [](const Expr& x) { return emit("reduce_sum", {x}, {{"keepdims", Index{0}}}); };
    const Expr losses = counted(-emit("gather_elements", {logs, labels}, {{"axis", Index{1}}}) * weights);
    if (op.reduction == "none") return {reshaped(losses, in[1].shape()), logs};
    return {op.reduction == "sum" ? total(losses) : total(losses) * inverse(total(counted(weights))), logs};
  }
};

template <>
struct Rule<Grad> : detail::PlacedByGenerator {
  static constexpr Traits traits{"grad", 0};

  static Expr expand(const Grad& /*op*/, const Expansion& in) {
    return {in[0].builder(), in[0].builder().gradient(in[0].id(), in[1].id())};
  }
};

template <>
struct Rule<Sync> {
  static constexpr Traits traits{.kind = "sync", .weight = 3, .keeps_dtype = true};
  static std::optional<Proposal> propose(Draw& draw) { return detail::propose_any_operand(draw); }
  static Expr expand(const Sync& /*op*/, const Expansion& in) { return in[0]; }
};

template <>
struct Rule<Assign> : detail::PlacedByGenerator {
  static constexpr Traits traits{"assign", 0};
  static Expr expand(const Assign& /*op*/, const Expansion& in) { return in[1]; }
};

}  // namespace ulphound
