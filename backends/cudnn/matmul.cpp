// matmul, gemm and scaled_matmul, through cuBLASLt or through cuDNN's own matmul operation.
#include "ulphound/ops/matmul.hpp"

#include "adapters.hpp"
#include "blas.hpp"
#include "ulphound/ops/linear.hpp"

namespace ulphound::cudnn {
namespace {

/// The adapter gives cuBLASLt no 8-bit floats.
bool uses_blas(const Plan& plan, const View& a) {
  return plan.preferences().products != Products::cudnn && !fp8_dtypes.has(a.dtype);
}

/// As [batch, rows, columns], where the batch is that of the result or else 1.
View as_batch(const View& x, const Matmul::Matrices& matrices, const Shape& batch) {
  const Index count = element_count(matrices.batch);
  if (count != 1 && count != element_count(batch))
    refuse("no one stride repeats {} over a batch of {}", to_string(x), ulphound::to_string(batch));
  return reshaped(x, {count, matrices.rows, matrices.columns});
}

void launch_product(Plan& plan, const Product& product, const Epilogue& epilogue) {
  const Shape shape{std::max(product.a.shape[0], product.b.shape[0]), product.a.shape[1], product.b.shape[2]};
  const Epilogue seen = epilogue.seen_as(shape);
  if (uses_blas(plan, product.a)) return launch_blas(plan, product, seen);
  // 9.8 asks cuBLASLt through a handle that it does not have, and crashes. 9.12 does not.
  if (plan.target().handle == nullptr && cudnnGetVersion() < 91200)
    refuse("cuDNN before 9.12 plans a product only on a device");
  OperationGraph graph(plan.target(), "matmul", product.a.dtype, Work::products);
  const GraphTensor a = graph.input(product.a);
  add_epilogue(graph, graph.matmul(a, graph.input(product.b)), seen);
  plan.launch(graph.build());
}

void plan_matmul(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const View a = plan.operand(node, 0);
  const View b = plan.operand(node, 1);
  const Shape batch = Matmul::batch_of(epilogue.result.shape, a.shape, b.shape);
  launch_product(plan, {as_batch(a, Matmul::left(a.shape), batch), as_batch(b, Matmul::right(b.shape), batch)},
                 epilogue);
}

View scaled(Plan& plan, const View& c, double beta) {
  if (beta == 1) return c;
  const View product = plan.temporary("beta c", {compute_dtype(c.dtype), c.shape}, axis_order(c));
  launch_chain(plan, {{{{CUDNN_POINTWISE_MUL}, {c, beta}}}, product}, true);
  return product;
}

void plan_gemm(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const auto op = attributes_as<Gemm>(node.attributes);
  const auto matrix = [&](std::size_t slot, bool flips) {
    const View x = raised(plan.operand(node, slot), 3);
    return flips ? transposed(x) : x;
  };
  const bool by_blas = uses_blas(plan, plan.operand(node, 0));
  Product product{matrix(0, op.trans_a), matrix(1, op.trans_b), by_blas ? op.alpha : 1};
  std::vector<Link> rest;
  if (op.alpha != product.alpha) rest.push_back({{CUDNN_POINTWISE_MUL}, {Carried{}, op.alpha}});
  if (node.has_operand(2)) {
    const View c = plan.operand(node, 2);
    const View& y = epilogue.result;
    if (by_blas && c.dtype == y.dtype && c.shape == y.shape && c.strides == y.strides) {
      product.c = c;
      product.beta = op.beta;
    } else {
      rest.push_back({{CUDNN_POINTWISE_ADD}, {Carried{}, scaled(plan, c, op.beta)}});
    }
  }
  launch_with(plan, rest, epilogue, [&](const Epilogue& whole) { launch_product(plan, product, whole); });
}

void screen_scaled_matmul(const Graph& graph, const Node& node) {
  for (const std::size_t slot : {0, 1}) {
    if (!fp8_dtypes.has(graph.type(node.operands[slot]).dtype))
      refuse("the cuDNN adapter takes only f8e4m3 and f8e5m2 factors in scaled_matmul");
    const Shape& scales = graph.shape(node.operands[slot + 2]);
    if (!scales.empty() && scales[1] > 1) refuse("the cuDNN adapter takes at most one scale for each row");
  }
}

/// The scales multiply the sums, as an epilogue.
void plan_scaled_matmul(Plan& plan, const Node& node, const Epilogue& epilogue) {
  const Product product{raised(plan.operand(node, 0), 3), transposed(raised(plan.operand(node, 1), 3))};
  const View a_scale = raised(plan.operand(node, 2), 2);
  const View b_scale = raised(plan.operand(node, 3), 2);
  require_fusable({a_scale.dtype, b_scale.dtype}, node);
  std::vector<Link> own{{{CUDNN_POINTWISE_MUL}, {Carried{}, a_scale}},
                        {{CUDNN_POINTWISE_MUL}, {Carried{}, transposed(b_scale)}}};
  if (node.has_operand(4)) own.push_back({{CUDNN_POINTWISE_ADD}, {Carried{}, plan.operand(node, 4)}});
  launch_with(plan, own, epilogue, [&](const Epilogue& whole) { launch_product(plan, product, whole); });
}

}  // namespace

void adapt_matmul(Adapters& all) {
  adapt<Matmul>(all, {.plan = plan_matmul, .role = Fusing::as_head, .follows_operand = false});
  adapt<ScaledMatmul>(
      all,
      {.plan = plan_scaled_matmul, .role = Fusing::as_head, .follows_operand = false, .screen = screen_scaled_matmul});
  adapt<Gemm>(all, {.plan = plan_gemm, .role = Fusing::as_head, .follows_operand = false});
}

}  // namespace ulphound::cudnn
