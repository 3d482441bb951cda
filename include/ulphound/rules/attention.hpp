// Rules for attention and rotary embedding, which are written with other ops.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "ulphound/ops/attention.hpp"
#include "ulphound/ops/window.hpp"
#include "ulphound/rules/rule.hpp"

namespace ulphound {
namespace detail {

/// As [batch, heads, sequence, size].
inline Expr split_heads(const Expr& x, Index heads) {
  const Shape shape = x.shape();
  return x.rank() == 4 ? x : permuted(reshaped(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

inline Expr join_heads(const Expr& x, const Shape& shape) {
  return shape.size() == 4 ? x : reshaped(permuted(x, {0, 2, 1, 3}), shape);
}

/// The shape of an operand of `rank` that holds [batch, heads, sequence, size].
inline Shape packed_heads(const Shape& x, std::size_t rank) { return rank == 4 ? x : Shape{x[0], x[2], x[1] * x[3]}; }

/// [batch, heads, sequence, size], and the rank in which the op takes it.
inline std::optional<std::pair<Shape, std::size_t>> draw_heads(Draw& draw) {
  const std::optional<Shape> x = draw.first_operand(3, 4);
  if (!x || element_count(*x) == 0) return std::nullopt;
  if (x->size() == 4) return std::pair(*x, 4);
  Index heads = draw.random.between(1, 4);
  while ((*x)[2] % heads != 0) --heads;
  return std::pair(Shape{(*x)[0], heads, (*x)[1], (*x)[2] / heads}, 3);
}

}  // namespace detail

template <>
struct Rule<Attention> {
  static constexpr Traits traits{"attention", 20, Growth::normalises};

  static std::optional<Proposal> propose(Draw& draw) {
    const auto drawn = detail::draw_heads(draw);
    if (!drawn) return std::nullopt;
    const auto& [q, rank] = *drawn;
    Random& random = draw.random;
    Index heads = random.chance(0.5) ? q[1] : random.between(1, q[1]);
    while (q[1] % heads != 0) --heads;
    Attention op{random.chance(0.4), rank == 3 ? q[1] : 0, rank == 3 ? heads : 0};
    if (random.chance(0.25)) op.scale = random.pick({0.125, 0.25, 1.0});
    if (random.chance(0.1)) op.softcap = 2;
    const Index keys = random.chance(0.5) ? q[2] : draw.positive_extent();
    if (draw.focus() == Focus::training && std::min(keys, q[2]) == 1) return std::nullopt;
    const Index size = random.chance(0.7) ? q[3] : draw.positive_extent();
    const Index past = random.chance(0.3) ? draw.positive_extent() : 0;
    Proposal proposal{attributes_of(op),
                      {detail::packed_heads(q, rank),
                       detail::packed_heads({q[0], heads, keys, q[3]}, rank),
                       detail::packed_heads({q[0], heads, keys, size}, rank),
                       {q[2], past + keys}}};
    const Requirement like_q{.typed_like = 0, .fill = Fill{Fill::Kind::normal}};
    proposal.requirements = {{0, {real_dtypes}}, {1, like_q}, {2, like_q}, {3, like_q}, {4, like_q}, {5, like_q}};
    if (random.chance(0.3)) proposal.operands[3].insert(proposal.operands[3].begin(), {q[0], 1});
    if (!op.is_causal && past + keys > 2 && random.chance(0.4))
      proposal.requirements[3] = {.dtypes = {boolean}, .fill = Fill{Fill::Kind::ramp}};
    if (random.chance(0.6)) proposal.omitted_slots = {3};
    if (past == 0) return proposal;
    proposal.operands.insert(proposal.operands.end(), {{q[0], heads, past, q[3]}, {q[0], heads, past, size}});
    proposal.results = 3;
    return proposal;
  }

  static std::vector<Expr> expand(const Attention& op, const Expansion& in) {
    const Expr q = detail::split_heads(in[0], op.q_num_heads);
    const auto with_past = [&](std::size_t slot) {
      const Expr fresh = detail::split_heads(in[slot], op.kv_num_heads);
      return in[slot + 3] ? joined({in[slot + 3], fresh}, 2) : fresh;
    };
    const Expr keys = with_past(1);
    const Expr values = with_past(2);
    // The root's budget lets a kernel apply the scale to either factor, to both, or to their product.
    const Expr root = emit("sqrt", {q.number(op.scale.value_or(1 / std::sqrt(static_cast<double>(q.shape()[3]))))});
    const Expr raw = emit("matmul", {q * root, transposed(for_each_head(keys, q) * root)});
    const Expr capped = op.softcap > 0 ? emit("tanh", {raw / op.softcap}) * op.softcap : raw;
    const Expr masked = with_masks(op, capped, in);
    const Expr weights = in[3] ? masked_softmax(op, masked, in) : emit("softmax", {masked});
    const Expr y = emit("matmul", {weights, as_wide_as(for_each_head(values, q), weights)});
    const std::vector<Expr> stages{raw, capped, masked, weights};
    return {detail::join_heads(y, in.results[0].shape), keys, values, stages[op.qk_matmul_output_mode]};
  }

 private:
  static Expr as_wide_as(const Expr& x, const Expr& other) {
    return size_of(x.dtype()) >= size_of(other.dtype()) ? x : emit("identity", {x}, {}, other.dtype());
  }

  /// Each group of query heads shares one head of x.
  static Expr for_each_head(const Expr& x, const Expr& q) {
    const Index heads = q.shape()[1];
    if (x.shape()[1] == 1 || x.shape()[1] == heads) return x;
    Ints sources = first_integers(heads);
    for (Index& source : sources) source /= heads / x.shape()[1];
    return gathered(x, 1, x.indices(sources));
  }

  /// A query that the masks leave no key has weights of 0. Its scores are replaced too, to keep NaN out of a gradient.
  static Expr masked_softmax(const Attention& op, const Expr& scores, const Expansion& in) {
    const Expr bias = with_masks(op, scores.number(0, {1, 1, scores.shape()[2], scores.shape()[3]}), in);
    const Expr zero = scores.number(0);
    // The comparison is with a finite number, for libraries that leave infinity undefined.
    const Expr is_shut = emit("less", {reduced("reduce_max", bias, {-1}), bias.number(-format_of(bias.dtype()).max)});
    return where(is_shut, zero, emit("softmax", {where(is_shut, zero, scores)}));
  }

  static Expr with_masks(const Attention& op, Expr scores, const Expansion& in) {
    if (in[3]) scores = in[3].dtype() == boolean ? where(in[3], scores, scores.number(-infinity)) : scores + in[3];
    if (!op.is_causal) return scores;
    // Unless the scores are shown or masked too, a huge number does as well, and suits libraries that leave infinity
    // undefined.
    const double closed = in.results.size() > 3 || in[3] ? -infinity : -0x1p100;
    const Index past = in[4] ? in[4].shape()[2] : 0;
    const Shape shape = spatial(scores.shape());
    std::vector<double> bias(element_count(shape));
    for (Index i = 0; i < std::ssize(bias); ++i) bias[i] = i % shape[1] > i / shape[1] + past ? closed : 0;
    return scores + scores.constant(scores.dtype(), shape, bias);
  }
};

template <>
struct Rule<RotaryEmbedding> {
  static constexpr Traits traits{"rotary_embedding", 8, Growth::multiplies};

  static std::optional<Proposal> propose(Draw& draw) {
    const auto drawn = detail::draw_heads(draw);
    if (!drawn || drawn->first[3] < 2) return std::nullopt;
    const auto& [x, rank] = *drawn;
    const Index pairs = draw.random.chance(0.7) ? x[3] / 2 : draw.random.between(1, x[3] / 2);
    const RotaryEmbedding op{draw.random.chance(0.5), rank == 3 ? x[1] : 0, 2 * pairs == x[3] ? 0 : 2 * pairs};
    const bool positions = draw.random.chance(0.5);
    const Shape table = positions ? Shape{draw.positive_extent(), pairs} : Shape{x[0], x[2], pairs};
    Proposal proposal{attributes_of(op), {detail::packed_heads(x, rank), table, table}};
    if (positions) proposal.operands.push_back({x[0], x[2]});
    proposal.requirements = {{0, {real_dtypes}}, {1, {.typed_like = 0}}, {2, {.typed_like = 0}}, {3, {{i64}}}};
    return proposal;
  }

  static Expr expand(const RotaryEmbedding& op, const Expansion& in) {
    const Expr x = as_float(detail::split_heads(in[0], op.num_heads));
    const Shape shape = x.shape();
    const Index pairs = in[1].shape().back();
    const auto table = [&](std::size_t slot) {
      return reshaped(in[3] ? gathered(in[slot], 0, in[3]) : in[slot], {shape[0], 1, shape[2], pairs, 1});
    };
    const auto half = [&](Index which) {
      const Expr part =
          op.interleaved ? sliced(x, 3, which, 2 * pairs, 2) : sliced(x, 3, which * pairs, (which + 1) * pairs);
      return reshaped(part, {shape[0], shape[1], shape[2], pairs, 1});
    };
    const Expr cos = table(1);
    const Expr sin = table(2);
    const Expr first = half(0);
    const Expr second = half(1);
    const Expr both = joined({first * cos - second * sin, first * sin + second * cos}, op.interleaved ? 4 : 3);
    const Expr turned = reshaped(both, {shape[0], shape[1], shape[2], 2 * pairs});
    const Expr y = 2 * pairs == shape[3] ? turned : joined({turned, sliced(x, 3, 2 * pairs, shape[3])}, 3);
    return detail::join_heads(y, in.results[0].shape);
  }
};

}  // namespace ulphound
