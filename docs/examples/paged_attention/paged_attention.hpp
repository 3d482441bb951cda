// An op of one's own, written with those that exist. Its bounds follow from theirs.
#pragma once

#include <ulphound/graph/rule.hpp>

/// One step of decoding. Each sequence's keys and values lie in the pages that its row of the table lists.
struct PagedAttention {
  static constexpr std::string_view name = "paged_attention";
  static constexpr std::string_view spec = "paged_attention(q[B,H,D], keys[P,S,H,D], values[P,S,H,D], table[B,N])";
  static constexpr ulphound::Arity arity{4, 4};
  static constexpr ulphound::Traits traits{name, 20, ulphound::Growth::normalises};

  ulphound::Index unused = 0;  ///< The slots of each sequence's last page that hold no token.

  void attributes(auto& visit) { visit("unused", unused); }

  /// What is valid. Extents that are tied by `same` shrink together.
  ulphound::Type infer(ulphound::Operands& in) const {
    ulphound::require(in[0].rank() == 3 && in[1].rank() == 4 && in[3].rank() == 2, "the ranks must be 3, 4, 4 and 2");
    const ulphound::Shape& q = in[0].shape;
    const ulphound::Shape& cache = in[1].shape;
    in.same_shape(1, {cache[0], cache[1], q[1], q[2]});
    in.same_shape(2, cache);
    in.same(q[0], in[3].shape[0], "the batches of q and of the table");
    ulphound::require(in[0].count() > 0 && in[3].count() > 0, "q and the table cannot be empty");
    ulphound::require(unused >= 0 && unused < cache[1], "the last page must hold a token");
    in.indexes(3, cache[0]);
    in.gathers(in[3].shape[1] * cache[1] + q[2]);
    return in[0];
  }

  /// Attributes and shapes to try. ulphound adds the dtypes, the data and the layouts.
  static std::optional<ulphound::Proposal> propose(ulphound::Draw& draw) {
    const std::optional<ulphound::Shape> q = draw.first_operand(3, 3);
    if (!q) return std::nullopt;
    const ulphound::Shape cache{draw.random.between(1, 6), draw.random.pick({1, 2, 4, 16}), (*q)[1], (*q)[2]};
    const PagedAttention op{draw.random.between(0, cache[1] - 1)};
    ulphound::Proposal proposal{ulphound::attributes_of(op), {*q, cache, cache, {(*q)[0], draw.random.between(1, 4)}}};
    proposal.requirements[3].dtypes = ulphound::index_dtypes;
    return proposal;
  }

  /// What it means.
  ulphound::Expr expand(const ulphound::Expansion& in) const {
    const ulphound::Shape q = in[0].shape();
    const ulphound::Index slots = in[3].shape()[1] * in[1].shape()[1];
    const auto in_order = [&](const ulphound::Expr& cache) {
      const ulphound::Expr tokens = reshaped(gathered(cache, 0, in[3]), {q[0], slots, q[1], q[2]});
      return permuted(sliced(tokens, 1, 0, slots - unused), {0, 2, 1, 3});
    };
    const ulphound::Expr query = reshaped(in[0], {q[0], q[1], 1, q[2]});
    return reshaped(ulphound::emit("attention", {query, in_order(in[1]), in_order(in[2])}), q);
  }
};
