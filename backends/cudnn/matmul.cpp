// matmul and gemm, through cuBLASLt or through cuDNN's own matmul operation.
#include "ulphound/ops/matmul.hpp"

#include "adapters.hpp"
#include "blas.hpp"

namespace ulphound::cudnn {
namespace {

bool uses_blas(const Plan& plan) { return plan.preferences().products != Products::cudnn; }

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
  if (uses_blas(plan)) return launch_blas(plan, product, seen);
  OperationGraph operations("matmul", product.a.dtype, Work::products);
  const DType compute = is_float(product.a.dtype) || is_float(product.b.dtype) ? operations.compute() : i32;
  const Descriptor a = operations.tensor(product.a);
  const Descriptor b = operations.tensor(product.b);
  add_with_epilogue(operations, seen, [&](const Descriptor& y) { return matmul_operation(compute, a, b, y); });
  plan.launch(operations);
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
  Product product{matrix(0, op.trans_a), matrix(1, op.trans_b), uses_blas(plan) ? op.alpha : 1};
  std::vector<Link> rest;
  if (op.alpha != product.alpha) rest.push_back({{CUDNN_POINTWISE_MUL}, {Carried{}, op.alpha}});
  if (node.has_operand(2)) {
    const View c = plan.operand(node, 2);
    const View& y = epilogue.result;
    if (uses_blas(plan) && c.dtype == y.dtype && c.shape == y.shape && c.strides == y.strides) {
      product.c = c;
      product.beta = op.beta;
    } else {
      rest.push_back({{CUDNN_POINTWISE_ADD}, {Carried{}, scaled(plan, c, op.beta)}});
    }
  }
  launch_with(plan, rest, epilogue, [&](const Epilogue& whole) { launch_product(plan, product, whole); });
}

}  // namespace

Descriptor matmul_operation(DType compute, const Descriptor& a, const Descriptor& b, const Descriptor& y) {
  Descriptor settings(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
  settings.set(CUDNN_ATTR_MATMUL_COMP_TYPE, data_type(compute)).finalize("this matmul");
  return Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, settings)
      .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a)
      .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b)
      .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, y);
}

void adapt_matmul(Adapters& all) {
  adapt<Matmul>(all, {.plan = plan_matmul, .role = Fusing::as_head, .follows_operand = false});
  adapt<Gemm>(all, {.plan = plan_gemm, .role = Fusing::as_head, .follows_operand = false});
}

}  // namespace ulphound::cudnn
