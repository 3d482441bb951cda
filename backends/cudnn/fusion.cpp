// Cuts a graph into launches: each op with as long an epilogue as the library takes.
#include "adapters.hpp"
#include "ulphound/ops/movement.hpp"

namespace ulphound::cudnn {
namespace {

const Adapter& adapter_for(const Node& node) {
  const auto found = adapters().find(node.op);
  if (found == adapters().end()) refuse("the cuDNN adapter has no {}", node.op);
  return found->second;
}

void require_plannable(const Graph& graph) {
  for (const auto& [name, type, layout] : graph.values) {
    if (type.count() == 0) refuse("cuDNN takes no empty tensor, and {} is {}", name, ulphound::to_string(type));
    if (type.dtype == boolean) refuse("cuDNN packs a bool into one bit, and {} has a byte for each", name);
  }
  for (const Node& node : graph.nodes) {
    try {
      if (!node.is_leaf()) adapter_for(node).check(graph, node);
    } catch (const InputError& mistake) {
      refuse("this {} is invalid: {}", node.op, mistake.what());
    }
  }
}

/// The pointwise node that can take a node's result without its being stored, if there is one.
std::optional<Index> follower(const Plan& plan, const Node& node) {
  const Graph& graph = plan.graph();
  const Uses& uses = plan.uses();
  const ValueId carried = node.result();
  // A cast must round, and a stated layout must be written.
  if (node.op == Cast::name || node.results.size() > 1 || !uses.is_hidden(carried) || uses.count(carried) != 1 ||
      graph.values[carried].layout.is_explicit()) {
    return std::nullopt;
  }
  const auto reader = graph.nodes.begin() + uses.last_reader(carried);
  const auto is_ready = [&](ValueId id) { return id == carried || plan.has(id); };
  const bool fuses = adapter_for(*reader).role == Fusing::anywhere &&
                     graph.shape(reader->result()) == graph.shape(carried) &&
                     std::ranges::all_of(reader->operands, is_ready);
  return fuses ? std::optional(reader - graph.nodes.begin()) : std::nullopt;
}

Ints longest_chain(const Plan& plan, Index head) {
  Ints chain{head};
  if (adapter_for(plan.graph().nodes[head]).role == Fusing::never) return chain;
  // Each start of a refused chain is tried in turn, so a chain without a limit would take quadratic time.
  constexpr std::size_t longest = 32;
  for (std::optional<Index> next; chain.size() < longest && (next = follower(plan, plan.graph().nodes[chain.back()]));)
    chain.push_back(*next);
  return chain;
}

/// The order of axes for a result whose layout is free: that of the first operand that is like it.
Ints order_for(const Plan& plan, const Node& head, const Shape& shape) {
  const Adapter& adapter = adapter_for(head);
  for (const ValueId id : head.operands) {
    if (id == omitted || !adapter.follows_operand) continue;
    const View operand = plan.value(id);
    if (adapter.role == Fusing::anywhere ? operand.shape == shape : operand.rank() == std::ssize(shape))
      return axis_order(operand);
  }
  return first_integers(std::ssize(shape));
}

void plan_chain(Plan& plan, const Ints& chain) {
  const std::vector<Node>& nodes = plan.graph().nodes;
  const Node& head = nodes[chain.front()];
  const ValueId result = nodes[chain.back()].result();
  plan.begin(chain);
  Epilogue epilogue{{}, plan.place(result, order_for(plan, head, plan.graph().shape(result)))};
  for (std::size_t i = 1; i < chain.size(); ++i) {
    std::ranges::copy(links_of(plan, nodes[chain[i]], nodes[chain[i - 1]].result()),
                      std::back_inserter(epilogue.links));
  }
  adapter_for(head).plan(plan, head, epilogue);
}

/// Plans as much of the chain as fuses, and returns that much.
Ints plan_longest(Plan& plan, Ints chain) {
  if (chain.size() == 1) {
    plan_chain(plan, chain);
  } else {
    plan.either([&] { plan_chain(plan, chain); },
                [&] { chain = plan_longest(plan, {chain.begin(), chain.end() - 1}); });
  }
  return chain;
}

}  // namespace

const Adapters& adapters() {
  static const Adapters table = [] {
    Adapters all;
    for (const auto family : {adapt_attention, adapt_convolutions, adapt_matmul, adapt_norms, adapt_pointwise,
                              adapt_pooling, adapt_reductions}) {
      family(all);
    }
    return all;
  }();
  return table;
}

void screen_graph(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    const auto found = adapters().find(node.op);
    if (found != adapters().end() && found->second.screen != nullptr) found->second.screen(graph, node);
  }
}

void plan_graph(Plan& plan, const std::function<void(const Ints& nodes)>& before) {
  const Graph& graph = plan.graph();
  require_plannable(graph);
  screen_graph(graph);
  std::vector<bool> done(graph.nodes.size());
  for (Index head = 0; head < std::ssize(graph.nodes); ++head) {
    if (done[head] || graph.nodes[head].is_leaf()) continue;
    const Ints chain = longest_chain(plan, head);
    before(chain);
    for (const Index index : plan_longest(plan, chain)) done[index] = true;
  }
}

}  // namespace ulphound::cudnn
