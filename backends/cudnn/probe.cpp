// Asks the library for one small, plain problem of each family of ops, in each dtype.
#include "adapters.hpp"

namespace ulphound::cudnn {
namespace {

/// A node that stands for several ops. Operands of rank 1 are parameters, which may have a dtype of their own.
struct Sample {
  std::vector<std::string> ops;
  std::vector<Shape> operands;
  Shape result;
  Attributes attributes{};
  std::vector<std::optional<DType>> parameter_dtypes{std::nullopt};
};

const Shape cube{8, 8, 8, 8};
const Shape line{8};
const Attributes one_tap{{"kernel_shape", Ints{1, 1}}};
const Shape tokens{8, 8, 8};
const Attributes one_sequence{{"k_lengths", Ints{8}}, {"q_lengths", Ints{8}}};
const Sample plain_convolution{{"conv"}, {cube, {8, 8, 1, 1}}, cube};

std::vector<Sample> samples() {
  const Attributes training{{"training_mode", Index{1}}};
  return {plain_convolution,
          {{"conv_transpose", "conv_grad_input"}, {cube, {8, 8, 1, 1}}, cube},
          {{"conv_grad_weight"}, {cube, cube}, {8, 8, 1, 1}, one_tap},
          {{"matmul", "gemm"}, {{8, 8}, {8, 8}}, {8, 8}},
          {{"max_pool", "average_pool", "global_max_pool", "global_average_pool"}, {cube}, cube, one_tap},
          {{"average_pool_grad", "max_pool_grad"}, {cube, cube}, cube, one_tap},
          {{"layer_norm", "rms_norm"}, {cube, line}, cube, {}, {std::nullopt, f32}},
          {{"layer_norm_grad"}, {cube, line, cube}, cube, {}, {std::nullopt, f32}},
          {{"instance_norm"}, {cube, line, line}, cube, {}, {f32}},
          {{"batch_norm"}, {cube, line, line, line, line}, cube, training, {f32}},
          {{"batch_norm_grad"}, {cube, line, cube}, cube, training, {f32}},
          {{"group_norm"}, {cube, line, line}, cube, {}, {std::nullopt, f32}},
          {{"reduce_sum", "reduce_mean", "reduce_max", "reduce_min", "reduce_l1", "reduce_l2"}, {cube}, {1, 1, 1, 1}},
          {{"attention"}, {cube, cube, cube}, cube},
          {{"varlen_attention"}, {tokens, tokens, tokens}, tokens, one_sequence}};
}

Signature signature_of(const Sample& sample, DType dtype, DType parameter) {
  Signature signature{sample.ops[0], {}, {dtype}};
  for (const Shape& shape : sample.operands) signature.operands.push_back({shape.size() == 1 ? parameter : dtype});
  return signature;
}

/// Empty if the sample has a plan.
std::string obstacle_to(Library& library, const Preferences& preferences, const Sample& sample,
                        const Signature& signature) {
  Graph graph;
  Node node{sample.ops[0], {}, {}, sample.attributes, {}};
  for (const Shape& shape : sample.operands)
    node.operands.push_back(
        graph.add_leaf({"x", {signature.operand(node.operands.size()).members()[0], shape}, {}}, {}));
  graph.outputs = node.results = {graph.add_value({"y", {signature.result.members()[0], sample.result}, {}})};
  graph.nodes.push_back(node);
  try {
    Plan plan(library, graph, preferences);
    plan_graph(plan, [](const Ints& /*nodes*/) {});
    return "";
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
}

/// Samples whose operands differ in dtype, each with the signature that it stands for. The first dtype of each set is
/// the one that is tried.
std::vector<std::pair<Sample, Signature>> mixed_samples() {
  const Shape matrix{16, 16};
  // With one pixel, a tensor is channels-last too.
  const Shape pixels{16, 16, 1, 1};
  std::vector<std::pair<Sample, Signature>> all{
      {{{"conv"}, {pixels, pixels}, pixels}, {"conv", {fp8_dtypes, fp8_dtypes, {f32}}, fusable_dtypes}},
      {{{"matmul"}, {matrix, matrix}, matrix}, {"matmul", {fp8_dtypes}, fusable_dtypes}},
      {{{"scaled_matmul"}, {matrix, matrix, {}, {}}, matrix},
       {"scaled_matmul", {fp8_dtypes, fp8_dtypes, {f32}, {f32}, {f32, f16, bf16}}, fusable_dtypes}}};
  for (const DType result : {i32, f32, i8}) all.push_back({plain_convolution, {"conv", {{i8}, {i8}, {f32}}, {result}}});
  for (const DType dtype : {f16, bf16}) {
    all.push_back({{{"paged_attention"}, {tokens, cube, cube, {1, 1}}, tokens, one_sequence},
                   {"paged_attention", {{dtype}, {dtype}, {dtype}, {i32}, {f32}}, {dtype}}});
  }
  return all;
}

}  // namespace

Support probe_support(Library& library, Products products) {
  const Preferences preferences{.products = products, .builds = false};
  const auto takes = [&](const Sample& sample, const Signature& signature) {
    return obstacle_to(library, preferences, sample, signature).empty();
  };
  Support support{.layouts = {.zero_strides = false, .negative_strides = false}, .blas_ops = {"matmul", "gemm"}};
  for (const Sample& sample : samples()) {
    for (const DType dtype : {f64, f32, f16, bf16}) {
      std::vector<Signature> found;
      for (const std::optional<DType> parameter : sample.parameter_dtypes) {
        const Signature signature = signature_of(sample, dtype, parameter.value_or(dtype));
        if (!contains(found, signature) && takes(sample, signature)) found.push_back(signature);
      }
      for (const Signature& signature : found) {
        for (const std::string& op : sample.ops) support.signatures.emplace_back(signature).op = op;
      }
    }
  }
  for (const auto& [sample, signature] : mixed_samples()) {
    if (takes(sample, signature)) support.signatures.push_back(signature);
  }
  support.has_conditions = true;
  for (const auto& [op, adapter] : adapters()) {
    if (adapter.screen != nullptr) support.partial_ops.push_back(op);
  }
  // One engine generates every pointwise kernel, and converts each operand as it loads it.
  if (!takes({{"exp"}, {line}, line}, {"exp", {{f32}}, {f32}})) return support;
  for (const auto& [op, adapter] : adapters()) {
    if (adapter.role == Fusing::anywhere) support.signatures.push_back({op, {fusable_dtypes}, fusable_dtypes});
  }
  return support;
}

std::string failed_control(Library& library) {
  return obstacle_to(library, {}, plain_convolution, signature_of(plain_convolution, f32, f32));
}

}  // namespace ulphound::cudnn
