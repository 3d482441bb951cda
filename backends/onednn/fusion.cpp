// Finding chains of ops to fuse, and turning them into post-ops.
#include "fusion.hpp"

#include <algorithm>
#include <span>

#include "dtypes.hpp"
#include "problems.hpp"

namespace ulphound::onednn {
namespace {

bool commutes(const Node& node) {
  return node.op == "add" || node.op == "mul" || node.op == "min" || node.op == "max" || node.op == "equal";
}

/// The algorithm of a post-op that has operands in memory.
std::optional<algorithm> post_op_algorithm(const Node& node) {
#if ULPHOUND_DNNL_VERSION >= 309
  if (node.op == "where") return algorithm::binary_select;
#endif
  return binary_algorithm(node);
}

/// The operands that a post-op has in its arithmetic. A select's condition stands before them.
std::span<const ValueId> data_of(const Node& node) {
  return std::span(node.operands).subspan(node.op == "where" ? 1 : 0);
}

/// The operand whose producer could run this node as a post-op, or `omitted`. A hidden value that is an integer, or has
/// a stated layout, must really be stored, and so cannot be fused away.
ValueId fusable_operand(const Graph& graph, const Uses& uses, const Node& node) {
  if (!eltwise_function(node) && !post_op_algorithm(node)) return omitted;
  for (const ValueId id : data_of(node).first(commutes(node) ? node.operands.size() : 1)) {
    const Value& value = graph.values[id];
    if (uses.is_hidden(id) && uses.count(id) == 1 && is_float(value.type.dtype) && !value.layout.is_explicit() &&
        value.type.shape == graph.shape(node.result()) && graph.nodes[uses.producer(id)].results.size() == 1) {
      return id;
    }
  }
  return omitted;
}

/// The guide's "Post-ops" allows a layout with a format tag for a full operand, and only row-major for a broadcast one.
bool suits_binary_post_op(const Memory& operand, const Shape& result) {
  const Shape& shape = operand.type.shape;
  if (!operand.strides) return shape == result;
  Ints order = axes_by_stride(shape, *operand.strides);
  std::ranges::reverse(order);
  return *operand.strides == (shape == result ? packed_strides(shape, order) : row_major_strides(shape));
}

class ChainPlanner {
 public:
  ChainPlanner(Plan& plan, std::span<const Index> chain)
      : plan_(plan),
        graph_(plan.graph()),
        chain_(chain),
        head_(graph_.nodes[chain.front()]),
        result_(graph_.nodes[chain.back()].result()) {}

  /// Plans the chain as one primitive. A lone node that cannot be planned is `unsupported`.
  bool plan() {
    plan_.serve({chain_.begin(), chain_.end()});
    const DType stored = graph_.type(result_).dtype;
    const bool lone = chain_.size() == 1;
    try {
      require_documented(graph_, head_, stored);
      if (try_to_plan(lone)) return true;
    } catch (const Stop&) {
      if (lone) throw;
    } catch (const dnnl::error& error) {
      if (!is_refusal(error)) throw;
      if (lone) {
        unsupported("oneDNN has no kernel for {} in this shape and layout: {}", dtypes_text(graph_, head_, stored),
                    error.what());
      }
    }
    plan_.abandon();
    return false;
  }

 private:
  bool try_to_plan(bool lone) {
    const Adapter& adapter = adapter_for(head_);
    if (const auto reorder = reduces_to_copy(graph_, head_) ? copy_elements : adapter.reorder) {
      if (lone) reorder(plan_, head_);
      return lone;
    }
    const Problem problem = adapter.problem(plan_, head_, graph_.values[result_]);
    const std::optional<Epilogue> epilogue = epilogue_for(problem);
    if (epilogue) plan_.compute(problem, *epilogue, result_);
    return epilogue.has_value();
  }

  std::optional<Epilogue> epilogue_for(const Problem& problem) {
    const PostOpKinds& takes = problem.post_ops;
    const bool wants_sum = takes.sum && plan_.run().option(fused_add_option.name) == "sum";
    Epilogue epilogue;
    for (std::size_t i = 1; i < chain_.size(); ++i) {
      const Node& node = graph_.nodes[chain_[i]];
      require_documented(graph_, node, graph_.type(node.result()).dtype);
      if (const auto function = eltwise_function(node)) {
        const bool is_taken = takes.eltwise || (takes.relu && i == 1 && node.op == "relu");
        if (!is_taken) return std::nullopt;
        epilogue.ops.push_back({*function});
        continue;
      }
      const ValueId carried = graph_.nodes[chain_[i - 1]].result();
      const Memory other = plan_.value(data_of(node)[data_of(node)[0] == carried ? 1 : 0]);
      if (wants_sum && node.op == "add" && !epilogue.summand && other.type == graph_.type(result_)) {
        epilogue.ops.emplace_back();
        epilogue.summand = other;
      } else if (!takes.binary || !append_binary(node, other, problem, epilogue)) {
        return std::nullopt;
      }
    }
    return epilogue;
  }

  bool append_binary(const Node& node, const Memory& other, const Problem& problem, Epilogue& epilogue) {
    const Type& result = graph_.type(result_);
    const std::optional<algorithm> kind = post_op_algorithm(node);
    if (!kind || problem.result_shape != result.shape) return false;
    Memory operand = plan_.view(other, raised_to(other.type.shape, result.rank()));
    if (!suits_binary_post_op(operand, result.shape)) {
      if (!operand.is_free) return false;
      operand = plan_.packed(operand);
    }
    const auto position = static_cast<int>(epilogue.ops.size());
    epilogue.inputs.push_back({DNNL_ARG_ATTR_MULTIPLE_POST_OP(position) | DNNL_ARG_SRC_1, operand});
    epilogue.ops.push_back({{*kind}, operand.desc});
    if (node.op != "where") return true;
    const std::optional<Memory> condition = condition_from(plan_.value(node.operands[0]));
    if (!condition) return false;
    epilogue.inputs.push_back({DNNL_ARG_ATTR_MULTIPLE_POST_OP(position) | DNNL_ARG_SRC_2, *condition});
    epilogue.ops.back().condition = condition->desc;
    return true;
  }

  /// In s8, and in the layout of the result, as the guide's "Binary" wants. The guide promises no broadcasting of it,
  /// yet the library's own graph API passes such masks. So it is asked, and may refuse.
  std::optional<Memory> condition_from(const Memory& mask) {
    const Value& result = graph_.values[result_];
    const Type type{i8, raised_to(mask.type.shape, result.type.rank())};
    Memory wanted = row_major(type);
    if (type.shape == result.type.shape) {
      if (result.layout == Layout::any() || result.layout.is_blocked() || plan_.run().uses().is_hidden(result_))
        return std::nullopt;
      wanted = memory_in(type, Layout::strided(made_explicit(result.layout, type.shape).strides));
      if (!suits_binary_post_op(wanted, type.shape)) return std::nullopt;
    }
    Memory condition = plan_.allocate("the condition", type, wanted.desc);
    plan_.reorder(plan_.view(mask, type.shape), condition);
    return condition;
  }

  Plan& plan_;
  const Graph& graph_;
  std::span<const Index> chain_;
  const Node& head_;
  ValueId result_;
};

}  // namespace

/// A chain is planned at its last node, when all its operands exist. If the library refuses the chain, the longest
/// prefix that it takes is fused, and the rest is a chain of its own.
void plan_graph(Plan& plan) {
  constexpr std::size_t most_post_ops = 32;  // The library's own limit.
  const Graph& graph = plan.graph();
  const Uses& uses = plan.run().uses();
  std::vector<Ints> chains(graph.nodes.size());
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    if (graph.nodes[index].is_leaf()) continue;
    require_valid(graph, graph.nodes[index]);
    const ValueId carried = fusable_operand(graph, uses, graph.nodes[index]);
    if (carried != omitted) chains[index] = std::exchange(chains[uses.producer(carried)], {});
    chains[index].push_back(index);
  }
  for (std::span<const Index> chain : chains) {
    while (!chain.empty()) {
      std::size_t length = std::min(chain.size(), 1 + most_post_ops);
      while (!ChainPlanner(plan, chain.first(length)).plan()) --length;
      chain = chain.subspan(length);
    }
  }
}

}  // namespace ulphound::onednn
