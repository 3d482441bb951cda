// Asks the library for one small, plain problem in each documented combination of dtypes.
#include "probe.hpp"

#include <map>

#include "fusion.hpp"
#include "manual.hpp"
#include "problems.hpp"

namespace ulphound::onednn {
namespace {

/// A node of the op over 2x2x2 tensors, which suit every op but for a few attributes.
Node sample_node(const std::string& op) {
  Node node{op, {0, 1}, {2}, {}, {}};
  if (!op.starts_with("conv") && op != "matmul" && !binary_algorithm(node)) node.operands = {0};
  if (op.starts_with("conv")) node.attributes["pads"] = Ints{1, 0};
  if (op == "conv_grad_input") node.attributes["input_shape"] = Ints{2, 2, 2};
  if (op == "conv_grad_weight") node.attributes["kernel_shape"] = Ints{2};
  if (op.ends_with("_pool")) node.attributes["kernel_shape"] = Ints{1};
  if (op.starts_with("reduce_")) node.attributes["axes"] = Ints{2};
  return node;
}

bool can_plan(const Node& node, DType first, DType second, DType result, detail::BufferPool& pool) {
  Job job;
  for (const DType dtype : {first, second}) {
    job.graph.add_leaf({{}, {dtype, {2, 2, 2}}, Layout::any()}, {});
    job.leaves.emplace_back(job.graph.values.back().type);
  }
  job.graph.outputs = {
      job.graph.add_value({{}, {result, {2, 2, node.op.starts_with("reduce_") ? 1 : 2}}, Layout::any()})};
  job.graph.nodes.push_back(node);
  const StepListener nobody;
  Run run(job, pool, nobody);
  try {
    Plan plan(run);
    plan_graph(plan);
    return true;
  } catch (const Stop&) {
    return false;
  }
}

}  // namespace

Support probe_support() {
  Support support;
  support.layouts = {.negative_strides = false, .blocked = true, .any = true};
  support.blas_ops = {"matmul"};
  detail::BufferPool pool;
  for (const Signature& documented : documented_signatures()) {
    const Node node = sample_node(documented.op);
    for (const DType first : documented.operand(0).members()) {
      for (const DType second : node.operands.size() > 1 ? documented.operand(1).members() : std::vector{first}) {
        Signature found{documented.op, {{first}, {second}}, {}};
        for (const DType result : documented.result.members()) {
          if (can_plan(node, first, second, result, pool)) found.result = found.result | DTypeSet{result};
        }
        if (documented.operands.size() > 2) found.operands.push_back(documented.operands[2]);
        if (!found.result.empty()) support.signatures.push_back(std::move(found));
      }
    }
  }
  return support;
}

}  // namespace ulphound::onednn
