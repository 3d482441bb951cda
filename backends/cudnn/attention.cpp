// Attention: over a batch of equal sequences, over sequences laid end to end, and over a paged cache.
#include "ulphound/ops/attention.hpp"

#include <cmath>

#include "adapters.hpp"
#include "ulphound/ops/serving.hpp"

namespace ulphound::cudnn {
namespace {

/// What decides whether an attention can be given to cuDNN.
struct Extents {
  Index queries = 0;  ///< Of the longest sequence, as `keys` is.
  Index keys = 0;
  Index head = 0;
  Index value_head = 0;
  bool groups_heads = false;
};

void screen_extents(const Graph& graph, const Node& node, const Extents& extents, bool has_causal_mask) {
  const auto dtype_of = [&](std::size_t slot) { return graph.type(node.operands[slot]).dtype; };
  const DType dtype = dtype_of(0);
  if (dtype_of(1) != dtype || dtype_of(2) != dtype) refuse("cuDNN's attention takes q, k and v of one dtype");
  if (dtype != f16 && dtype != bf16) refuse("cuDNN's attention takes f16 and bf16, not {}", name_of(dtype));
  if (extents.head % 8 != 0 || extents.value_head % 8 != 0)
    refuse("cuDNN's attention needs heads whose size is a multiple of 8");
  // The library plans these two. The first is a known issue in the release notes of 9.18.1.
  if (has_causal_mask && extents.queries == 1 && extents.groups_heads)
    refuse("cuDNN's attention takes no causal mask for one query with grouped heads");
  if (extents.keys == 1) refuse("cuDNN's attention is not given a single key, which PyTorch too keeps from it");
}

void screen_attention(const Graph& graph, const Node& node) {
  if (node.has_operand(4) || node.results.size() > 1) refuse("cuDNN's attention joins no past keys, and gives only y");
  const auto op = attributes_as<Attention>(node.attributes);
  const auto split = [&](std::size_t slot, Index heads) {
    const Shape& x = graph.shape(node.operands[slot]);
    return x.size() == 4 ? x : Shape{x[0], heads, x[1], x[2] / heads};
  };
  const Shape q = split(0, op.q_num_heads);
  const Shape v = split(2, op.kv_num_heads);
  screen_extents(graph, node, {q[2], v[2], q[3], v[3], q[1] != v[1]}, op.is_causal);
}

void screen_sequences(const Graph& graph, const Node& node) {
  const auto op = attributes_as<SequenceAttention>(node.attributes);
  if (op.softcap > 0) refuse("cuDNN's front end takes no softcap for sequences of several lengths");
  // 9.19 and 9.29 plan these, and then fail to compile the kernel for a described device.
  if (node.has_operand(node.op == PagedAttention::name ? 4 : 3)) refuse("the cuDNN adapter takes no sinks");
  const Type& q = graph.type(node.operands[0]);
  const Shape& v = graph.shape(node.operands[2]);
  const Extents extents{std::ranges::max(op.q_lengths), std::ranges::max(op.k_lengths), q.shape[2], v.back(),
                        q.shape[1] != v.end()[-2]};
  // A lone query is the last token, so without a window the front end builds no mask for it.
  screen_extents(graph, node, extents, op.is_causal && op.window > 0);
}

/// The kernels need this, and the library does not check it: see the front end's sdpa_support_surface.h.
void require_aligned(Plan& plan, const Node& node, const Epilogue& epilogue) {
  for (const View& view : {plan.operand(node, 0), plan.operand(node, 1), plan.operand(node, 2), epilogue.result}) {
    if (view.storage.alignment < 16) refuse("cuDNN's attention needs tensors that are aligned to 16 bytes");
  }
}

double scale_for(const std::optional<double>& stated, const View& q) {
  return stated.value_or(1 / std::sqrt(static_cast<double>(q.shape[3])));
}

/// As [batch, heads, sequence, size].
View by_heads(const View& x, Index heads) {
  return x.rank() == 4 ? x : permuted(reshaped(x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads}), {0, 2, 1, 3});
}

void plan_attention(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const auto op = attributes_as<Attention>(node.attributes);
  require_aligned(plan, node, epilogue);
  const View q = by_heads(plan.operand(node, 0), op.q_num_heads);
  const View k = by_heads(plan.operand(node, 1), op.kv_num_heads);
  const View v = by_heads(plan.operand(node, 2), op.kv_num_heads);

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
  require_aligned(plan, node, epilogue);
  const Ints q_lengths = map_each(first_integers(op.sequences()), [&](Index i) { return op.queries_of(i); });
  const Index most_keys = std::ranges::max(op.k_lengths);
  const Ragged q(plan, plan.operand(node, 0), q_lengths);
  const Ragged y(plan, epilogue.result, q_lengths);

  OperationGraph graph(plan.target(), std::string(OpType::name), q.batch.dtype, Work::attention);
  const GraphTensor queries = q.read_by(graph);
  const auto cache = [&](std::size_t slot) {
    const View stated = plan.operand(node, slot);
    return is_paged ? graph.input(permuted(stated, {0, 2, 1, 3})) : Ragged(plan, stated, op.k_lengths).read_by(graph);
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
  const GraphTensor result = graph.attention(queries, keys, values, form);
  graph.store(result, y.batch);
  graph.make_ragged(result, y.starts);
  plan.launch(graph.build());
}

}  // namespace

void adapt_attention(Adapters& all) {
  adapt<Attention>(all, {.plan = plan_attention, .screen = screen_attention});
  adapt<VarlenAttention>(all, {.plan = plan_sequences<VarlenAttention>, .screen = screen_sequences});
  adapt<PagedAttention>(all, {.plan = plan_sequences<PagedAttention>, .screen = screen_sequences});
}

}  // namespace ulphound::cudnn
