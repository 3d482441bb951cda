// The contracts and dtype tables of oneDNN. Quoted titles are pages of its developer guide, version 3.13.
#include "manual.hpp"

#include <algorithm>

#include "isa.hpp"

namespace ulphound::onednn {
namespace {

constexpr const char* saturating = "int8 without VNNI";
constexpr const char* halving = "s8 convolution without VNNI";
constexpr const char* flushing = "bf16";
constexpr const char* bf16_sums = "bf16 average pooling";

constexpr DTypeSet int8{i8, u8};
constexpr DTypeSet fp8{f8e4m3, f8e5m2};
constexpr DTypeSet floats{f32, bf16, f16};
constexpr DTypeSet common = floats | int8 | DTypeSet{i32};

Contract usual_contract() {
  Contract contract;
  // "Data Types": conversions are faithful, integers saturate and floats do not; sums are f32 or s32, and all
  // that follows a sum is f32.
  contract.faithful_stores = true;
  contract.integer_overflow = Overflow::saturate;
  contract.integer_accumulator_bits = 32;
  contract.integers_through_float = true;

  // "API", on input validation: NaN has unexpected consequences. Nothing is said of infinity.
  contract.special_values = false;
  // The adapter fuses only across hidden values.
  contract.rereads_outputs = true;
  // The guide gives no accuracy for functions. Measured: the usual budgets hold, but for the range reduction of exp.
  // It subtracts n ln 2 with one constant, whose error adds 0.03 e |x|; without FMA, rounding the product adds 0.5 e
  // |x|.
  contract.budgets["exp"] = contract.budgets["sigmoid"] = {.growth = 0.55};
  // Measured: the piecewise polynomial of the AVX-512 kernels is off by up to 2.65 e |x|, the others by 0.87.
  contract.budgets["gelu"] = {.per_input = 3};
  return contract;
}

bool sums_int8_exactly(const std::string& kernel) {
  const auto has = [&](const char* part) { return kernel.find(part) != std::string::npos; };
  return has("vnni") || has("amx") || has("avx10") || kernel.starts_with("ref") ||
         (has("gemm") && !has("brg") && gemm_has_vnni());
}

std::vector<Signature> make_signatures() {
  std::vector<Signature> all;
  const auto list = [&](std::initializer_list<const char*> ops, const std::vector<DTypeSet>& operands,
                        DTypeSet result) {
    for (const char* op : ops) all.push_back({op, operands, result});
  };
  // "Convolution", which covers deconvolution too.
  const auto forward = {"conv", "conv_transpose"};
  list(forward, {{f32}, {f32}, {f32}}, DTypeSet{f32} | int8);
  list(forward, {{f16}, {f16}, {f16, f32}}, DTypeSet{f16, f32} | int8);
  list(forward, {{bf16}, {bf16}, {bf16, f32}}, {bf16, f32});
  list(forward, {int8, {i8}, common}, common);
  list(forward, {fp8, fp8, {f32}}, fp8 | floats);
  for (const DType dtype : floats.members()) list({"conv_grad_input", "conv_grad_weight"}, {{dtype}}, {dtype, f32});
  // "Matrix Multiplication". Integer weights for a float source need an attribute that this adapter does not set.
  list({"matmul"}, {{f32}}, {f32});
  list({"matmul"}, {{f16}}, DTypeSet{f16, f32} | int8);
  list({"matmul"}, {{bf16}}, {bf16, f32});
  list({"matmul"}, {{bf16, f16}, fp8}, floats);
  list({"matmul"}, {fp8}, fp8 | floats);
  list({"matmul"}, {int8}, common - DTypeSet{f16});
  // "Pooling"
  const auto pools = {"max_pool", "average_pool"};
  for (const DType dtype : common.members()) list(pools, {{dtype}}, {dtype});
  list(pools, {int8}, int8 | DTypeSet{f32, f16});
  list(pools, {{f32, f16}}, int8);
  // "Binary". It divides in f32 and then rounds, which is not the truncating division of integers.
  list({"add", "sub", "mul", "min", "max"}, {common}, common);
  list({"div"}, {common}, floats);
  list({"div"}, {floats, common}, common);
  list({"div"}, {common, floats}, common);
  // "Eltwise". It keeps its dtype; the adapter converts an f32 result with a reorder.
  const auto functions = {"relu", "exp", "tanh", "sigmoid", "gelu"};
  for (const DType dtype : common.members()) list(functions, {{dtype}}, dtype == f32 ? common : DTypeSet{dtype});
  // "Softmax" and "Reduction"
  list({"softmax", "reduce_sum", "reduce_mean", "reduce_max"}, {floats | int8}, floats | int8);
  // "Reorder": there is none between bf16, f16 and s32.
  const auto reorders = {"cast", "transpose", "reshape"};
  constexpr DTypeSet apart{bf16, f16, i32};
  list(reorders, {(common | fp8) - apart}, common | fp8);
  for (const DType dtype : apart.members()) list(reorders, {{dtype}}, ((common | fp8) - apart) | DTypeSet{dtype});
  return all;
}

}  // namespace

void declare_contracts(Identity& identity) {
  identity.contract = usual_contract();
  // "Nuances of int8 Computations"
  (identity.kernel_contracts[saturating] = identity.contract).int8_pairs_saturate = true;
  (identity.kernel_contracts[halving] = identity.kernel_contracts[saturating]).int8_weights_halved = true;
  // "Data Types": hardware for low precision may flush subnormals, as the bf16 instructions do.
  (identity.kernel_contracts[flushing] = identity.contract).flushes_subnormals = true;
  // "Pooling", in its table of accumulation types.
  (identity.kernel_contracts[bf16_sums] = identity.kernel_contracts[flushing]).accumulator = bf16;
}

std::string contract_for(const Graph& graph, const Ints& nodes, const std::string& kernel) {
  const Node& head = graph.nodes[nodes.front()];
  const DType source = graph.type(head.operands[0]).dtype;
  if (head.op == "average_pool" && source == bf16) return bf16_sums;
  const bool convolves = head.op == "conv" || head.op == "conv_transpose";
  if ((convolves || head.op == "matmul") && int8.has(source) && !sums_int8_exactly(kernel)) {
    return convolves && source == i8 ? halving : saturating;
  }
  const auto is_bf16 = [&](ValueId id) { return id != omitted && graph.type(id).dtype == bf16; };
  const auto has_bf16 = [&](Index index) {
    return is_bf16(graph.nodes[index].result()) || std::ranges::any_of(graph.nodes[index].operands, is_bf16);
  };
  return std::ranges::any_of(nodes, has_bf16) || kernel.find("amx") != std::string::npos ? flushing : "";
}

const std::vector<Signature>& documented_signatures() {
  static const std::vector<Signature> all = make_signatures();
  return all;
}

std::string dtypes_text(const Graph& graph, const Node& node, DType result) {
  std::string text = node.op;
  for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
    if (!node.has_operand(slot)) continue;
    text += fmt::format(" {} {}",
                        slot == 0   ? "of"
                        : slot == 1 ? "by"
                                    : "and",
                        name_of(graph.type(node.operands[slot]).dtype));
  }
  return fmt::format("{} giving {}", text, name_of(result));
}

void require_documented(const Graph& graph, const Node& node, DType result) {
  // The reference for memory::desc: a primitive need compute nothing with zero-volume memory.
  const auto is_empty = [&](ValueId id) { return id != omitted && graph.type(id).count() == 0; };
  if (node.op != "concat" && !is_empty(node.result()) && std::ranges::any_of(node.operands, is_empty)) {
    unsupported("oneDNN does not define the result of {} over an empty axis", node.op);
  }
  const auto matches = [&](const Signature& signature) {
    bool fits = signature.op == node.op && signature.result.has(result);
    for (std::size_t slot = 0; fits && slot < node.operands.size(); ++slot) {
      fits = !node.has_operand(slot) || signature.operand(slot).has(graph.type(node.operands[slot]).dtype);
    }
    return fits;
  };
  if (std::ranges::none_of(documented_signatures(), matches))
    unsupported("oneDNN has no {}", dtypes_text(graph, node, result));
}

}  // namespace ulphound::onednn
