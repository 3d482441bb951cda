// Attention: over a batch of equal sequences, over sequences laid end to end, and over a paged cache.
#include "ulphound/ops/attention.hpp"

#include <cmath>

#include "adapters.hpp"
#include "ulphound/ops/serving.hpp"

namespace ulphound::cudnn {
namespace {

/// Refuses what the library plans, but its release notes or its users rule out.
void require_trusted(const View& q, const View& k, Index keys, bool has_causal_mask) {
  if (q.dtype != f16 && q.dtype != bf16) refuse("cuDNN's attention takes f16 and bf16, not {}", name_of(q.dtype));
  // A known issue in the release notes of 9.18.1.
  if (has_causal_mask && q.shape[2] == 1 && q.shape[1] != k.shape[1])
    refuse("cuDNN's attention takes no causal mask for one query with grouped heads");
  if (keys == 1) refuse("cuDNN's attention is not given a single key, which PyTorch too keeps from it");
}

double scale_for(const std::optional<double>& stated, const View& q) {
  return stated.value_or(1 / std::sqrt(static_cast<double>(q.shape[3])));
}

/// As [batch, heads, sequence, size].
View by_heads(const View& x, Index heads) {
  return x.rank() == 4 ? x : permuted(reshaped(x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads}), {0, 2, 1, 3});
}

void plan_attention(Plan& plan, const Node& node, const Epilogue& epilogue) {
  if (node.has_operand(4) || node.results.size() > 1) refuse("cuDNN's attention joins no past keys, and gives only y");
  const auto op = attributes_as<Attention>(node.attributes);
  const View q = by_heads(plan.operand(node, 0), op.q_num_heads);
  const View k = by_heads(plan.operand(node, 1), op.kv_num_heads);
  const View v = by_heads(plan.operand(node, 2), op.kv_num_heads);
  require_trusted(q, k, k.shape[2], op.is_causal);

  OperationGraph graph(plan.target(), "attention", q.dtype, Work::attention);
  const GraphTensor queries = graph.input(q);
  const GraphTensor keys = graph.input(k);
  const GraphTensor values = graph.input(v);
  AttentionForm form{scale_for(op.scale, q), op.softcap, op.is_causal};
  if (node.has_operand(3)) form.bias = graph.input(raised(plan.operand(node, 3), 4));
  graph.store(graph.attention(queries, keys, values, form), by_heads(epilogue.result, op.q_num_heads));
  plan.launch(graph.build());
}

/// A table of i32, as [entries,1,1,1].
View integer_table(Plan& plan, const char* name, const Ints& entries) {
  if (std::ranges::max(entries) > max_of(i32)) refuse("{} do not fit an i32", name);
  return plan.constant(name, {i32, {std::ssize(entries), 1, 1, 1}}, {entries.begin(), entries.end()});
}

/// [tokens, heads, size] as cuDNN's ragged layout: a batch of the longest sequence, and the element where each starts.
struct Ragged {
  View batch;
  View starts;

  Ragged(Plan& plan, const View& tokens, const Ints& lengths) {
    const Index longest = std::ranges::max(lengths);
    const Index span = reach(take(tokens.shape, Ints{1, 2}), take(tokens.strides, Ints{1, 2})).second + 1;
    const Index step = tokens.shape[0] == 1 ? span : tokens.strides[0];
    if (step < span) refuse("cuDNN's ragged layout has the tokens outermost, and {} does not", to_string(tokens));
    batch = {tokens.dtype,
             {std::ssize(lengths), tokens.shape[1], longest, tokens.shape[2]},
             {longest * step, tokens.strides[1], step, tokens.strides[2]},
             tokens.storage};
    Ints offsets{0};
    for (const Index length : lengths) offsets.push_back(offsets.back() + length * step);
    starts = integer_table(plan, "the starts of the sequences", offsets);
  }

  GraphTensor read_by(OperationGraph& graph) const {
    GraphTensor tensor = graph.input(batch);
    graph.make_ragged(tensor, starts);
    return tensor;
  }
};

template <class OpType>
void plan_sequences(Plan& plan, const Node& node, const Epilogue& epilogue) {
  constexpr bool is_paged = std::is_same_v<OpType, PagedAttention>;
  const auto op = attributes_as<OpType>(node.attributes);
  if (op.softcap > 0) refuse("cuDNN's front end takes no softcap for sequences of several lengths");
  const Ints q_lengths = map_each(first_integers(op.sequences()), [&](Index i) { return op.queries_of(i); });
  const Index most_keys = std::ranges::max(op.k_lengths);
  const Ragged q(plan, plan.operand(node, 0), q_lengths);
  const Ragged y(plan, epilogue.result, q_lengths);

  OperationGraph graph(plan.target(), std::string(OpType::name), q.batch.dtype, Work::attention);
  const GraphTensor queries = q.read_by(graph);
  const auto cache = [&](std::size_t slot) {
    const View stated = plan.operand(node, slot);
    const auto ragged = is_paged ? std::nullopt : std::optional(Ragged(plan, stated, op.k_lengths));
    const View seen = ragged ? ragged->batch : permuted(stated, {0, 2, 1, 3});
    // A lone query is the last token, so without a window the front end builds no mask for it.
    require_trusted(q.batch, seen, most_keys, op.is_causal && op.window > 0);
    return ragged ? ragged->read_by(graph) : graph.input(seen);
  };
  const GraphTensor keys = cache(1);
  const GraphTensor values = cache(2);
  AttentionForm form{scale_for(op.scale, q.batch), 0, op.is_causal, op.window >= most_keys ? 0 : op.window};
  form.q_lengths = graph.input(integer_table(plan, "the numbers of queries", q_lengths));
  form.k_lengths = graph.input(integer_table(plan, "the numbers of keys", op.k_lengths));
  if (is_paged) {
    const View table = plan.operand(node, 3);
    if (table.dtype != i32) refuse("cuDNN's page tables are i32, not {}", name_of(table.dtype));
    form.k_pages = graph.input(reshaped(table, {table.shape[0], 1, table.shape[1], 1}));
    form.v_pages = graph.input(reshaped(table, {table.shape[0], 1, table.shape[1], 1}));
  }
  if (const std::size_t slot = is_paged ? 4 : 3; node.has_operand(slot))
    form.sinks = graph.input(reshaped(plan.operand(node, slot), {1, q.batch.shape[1], 1, 1}));
  const GraphTensor result = graph.attention(queries, keys, values, form);
  graph.store(result, y.batch);
  graph.make_ragged(result, y.starts);
  plan.launch(graph.build());
}

}  // namespace

void adapt_attention(Adapters& all) {
  adapt<Attention>(all, {plan_attention});
  adapt<VarlenAttention>(all, {plan_sequences<VarlenAttention>});
  adapt<PagedAttention>(all, {plan_sequences<PagedAttention>});
}

}  // namespace ulphound::cudnn
