// Finding chains of ops to fuse, and turning them into post-ops.
#include "fusion.hpp"

#include <algorithm>
#include <span>

#include "manual.hpp"
#include "problems.hpp"

namespace ulphound::onednn {
namespace {

bool commutes(const Node& node) { return node.op != "sub" && node.op != "div"; }

/// The operand of a node whose making could take the node in as a post-op. A hidden integer is a stored value, and a
/// stated layout asks for one.
ValueId fusable_operand(const Graph& graph, const Node& node) {
  if (!eltwise_algorithm(node) && !binary_algorithm(node)) return omitted;
  for (const ValueId id : std::span(node.operands).first(commutes(node) ? node.operands.size() : 1)) {
    const Value& value = graph.values[id];
    if (graph.is_hidden(id) && graph.use_count(id) == 1 && is_float(value.type.dtype) && !value.layout.is_explicit() &&
        value.type.shape == graph.shape(node.result())) {
      return id;
    }
  }
  return omitted;
}

/// The guide's "Post-ops" allows a layout with a format tag for a full operand, and only row-major for a broadcast one.
bool suits_binary_post_op(const Memory& operand, const Shape& result) {
  const Shape& shape = operand.type.shape;
  if (!operand.strides) return shape == result;
  Ints order = detail::axes_by_stride(shape, *operand.strides);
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
      if (!lone && !takes_post_ops()) return false;
      if (lone && plan_as_reorder(plan_, head_)) return true;
      const Problem problem = problem_for(plan_, head_, graph_.values[result_]);
      const std::optional<Epilogue> epilogue = epilogue_for(problem);
      if (!epilogue) return false;
      plan_.compute(problem, *epilogue, result_,
                    eltwise_algorithm(head_) ? graph_.type(head_.operands[0]).dtype : stored);
      return true;
    } catch (const Stop&) {
      if (lone) throw;
    } catch (const dnnl::error& error) {
      if (error.status != dnnl_unimplemented && error.status != dnnl_invalid_arguments) throw;
      if (lone) {
        unsupported("oneDNN has no kernel for {} in this shape and layout: {}", dtypes_text(graph_, head_, stored),
                    error.what());
      }
    }
    return false;
  }

 private:
  bool takes_post_ops() const {
    const bool reduces = head_.op.starts_with("reduce_") &&
                         graph_.type(head_.operands[0]).count() != graph_.type(head_.result()).count();
    return reduces || eltwise_algorithm(head_) || binary_algorithm(head_) || head_.op.ends_with("_pool") ||
           head_.op == "conv" || head_.op == "conv_transpose" || head_.op == "matmul" ||
           (is_v3 && head_.op == "softmax");
  }

  /// Each primitive's page in the guide lists its post-ops. Only eltwise has no eltwise one, and three have no sum.
  std::optional<Epilogue> epilogue_for(const Problem& problem) {
    const bool takes_sum =
        problem.primitive != "eltwise" && problem.primitive != "pooling" && problem.primitive != "softmax";
    const bool wants_sum = takes_sum && plan_.run().option(fused_add_option) == "sum";
    Epilogue epilogue;
    for (std::size_t i = 1; i < chain_.size(); ++i) {
      const Node& node = graph_.nodes[chain_[i]];
      require_documented(graph_, node, graph_.type(node.result()).dtype);
      if (const auto kind = eltwise_algorithm(node)) {
        if (problem.primitive == "eltwise") return std::nullopt;
        append_eltwise(epilogue.ops, *kind);
        continue;
      }
      const ValueId carried = graph_.nodes[chain_[i - 1]].result();
      const Memory other = plan_.value(node.operands[node.operands[0] == carried ? 1 : 0]);
      if (wants_sum && node.op == "add" && !epilogue.summand && other.type == graph_.type(result_)) {
        epilogue.ops.append_sum();
        epilogue.summand = other;
      } else if (!append_binary(node, other, problem, epilogue)) {
        return std::nullopt;
      }
    }
    return epilogue;
  }

  bool append_binary(const Node& node, const Memory& other, const Problem& problem, Epilogue& epilogue) {
    const Type& result = graph_.type(result_);
    const std::optional<algorithm> kind = binary_algorithm(node);
    if (!kind || problem.result_shape != result.shape) return false;
    Memory operand = plan_.view(other, raised_to(other.type.shape, result.rank()));
    if (!suits_binary_post_op(operand, result.shape)) {
      if (!operand.is_free) return false;
      operand = plan_.packed(operand);
    }
    epilogue.inputs.push_back({DNNL_ARG_ATTR_MULTIPLE_POST_OP(epilogue.ops.len()) | DNNL_ARG_SRC_1, operand});
    epilogue.ops.append_binary(*kind, operand.desc);
    return true;
  }

  Plan& plan_;
  const Graph& graph_;
  std::span<const Index> chain_;
  const Node& head_;
  ValueId result_;
};

}  // namespace

/// A chain is planned where it ends, when all that it reads is made. Where the library refuses it, the longest
/// start of it that the library takes is fused, and the rest is a chain of its own.
void plan_graph(Plan& plan) {
  const Graph& graph = plan.graph();
  std::vector<Ints> chains(graph.nodes.size());
  for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
    if (graph.nodes[index].is_leaf()) continue;
    const ValueId carried = fusable_operand(graph, graph.nodes[index]);
    if (carried != omitted) chains[index] = std::exchange(chains[graph.producer(carried)], {});
    chains[index].push_back(index);
  }
  for (std::span<const Index> chain : chains) {
    while (!chain.empty()) {
      std::size_t length = chain.size();
      while (!ChainPlanner(plan, chain.first(length)).plan()) --length;
      chain = chain.subspan(length);
    }
  }
}

}  // namespace ulphound::onednn
