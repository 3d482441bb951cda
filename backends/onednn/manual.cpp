// The contracts of oneDNN. Quoted titles are pages of its developer guide, version 3.13.
#include "manual.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "dtypes.hpp"
#include "isa.hpp"
#include "ulphound/ops/linear.hpp"

namespace ulphound::onednn {
namespace {

constexpr const char* usual = "usual";
constexpr const char* generated = ", generated code";
constexpr const char* saturating = "int8 without VNNI";
constexpr const char* halving = "s8 convolution without VNNI";
constexpr const char* grouped_pairs = "int8 in groups without VNNI";
constexpr const char* flushing = "bf16";
constexpr const char* bf16_sums = "bf16 average pooling";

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
  return contract;
}

/// The guide gives no accuracy for functions. The reference kernels call the C library, and keep the usual budgets.
/// The generated kernels need a few ULPs more, as measured. Their log is off by far more, and is in the ledger.
Contract with_generated_functions(Contract contract) {
  // exp subtracts n ln 2 with one constant, whose error adds 0.03 e |x|; without FMA, the product adds 0.5 e |x|.
  contract.budgets["exp"] = contract.budgets["sigmoid"] = {.growth = 0.55};
  // The piecewise polynomial of the AVX-512 kernels is off by up to 2.65 e |x|, the others by 0.87.
  contract.budgets["gelu"] = {.per_input = 3};
  // softplus rounds 1 + e^x, and then adds a multiple of ln 2 to the logarithm: up to 1.13 e max(1, |x|).
  contract.budgets["softplus"] = {.absolute = 1.25, .per_input = 1.25};
  return contract;
}

bool sums_int8_exactly(const std::string& kernel) {
  const auto has = [&](const char* part) { return kernel.find(part) != std::string::npos; };
  return has("vnni") || has("amx") || has("avx10") || kernel.starts_with("ref") ||
         (has("gemm") && !has("brg") && gemm_has_vnni());
}

std::string arithmetic_of(const Graph& graph, const Ints& nodes, const std::string& kernel) {
  const Node& head = graph.nodes[nodes.front()];
  const DType source = graph.type(head.operands[0]).dtype;
  if (head.op.starts_with("average_pool") && source == bf16) return bf16_sums;
  const bool convolves = head.op.find("conv") != std::string::npos;
  if ((convolves || head.op.find("matmul") != std::string::npos) && int8.has(source) && !sums_int8_exactly(kernel)) {
    const ValueId weights = head.operands[head.op.starts_with("qlinear") ? 3 : 1];
    if (!is_byte(graph.type(weights).dtype)) return usual;
    if (head.op == "scaled_matmul" && attributes_as<GroupedScales>(head.attributes).block_size > 0)
      return grouped_pairs;
    return convolves && source == i8 ? halving : saturating;
  }
  const auto is_bf16 = [&](ValueId id) { return id != omitted && graph.type(id).dtype == bf16; };
  const auto has_bf16 = [&](Index index) {
    return is_bf16(graph.nodes[index].result()) || std::ranges::any_of(graph.nodes[index].operands, is_bf16);
  };
  return std::ranges::any_of(nodes, has_bf16) || kernel.find("amx") != std::string::npos ? flushing : usual;
}

}  // namespace

void declare_contracts(Identity& identity) {
  identity.contract = usual_contract();
  std::map<std::string, Contract> all{{usual, identity.contract}};
  const auto derive = [&](const char* name, const char* base) -> Contract& { return all[name] = all.at(base); };
  // "Nuances of int8 Computations"
  derive(saturating, usual).int8_pairs_saturate = true;
  derive(halving, saturating).int8_weights_halved = true;
  // Pairs saturate within groups too. The oracle sums such a scaled_matmul in floats, so it has no bound to give.
  derive(grouped_pairs, usual).transform_growth = std::numeric_limits<double>::infinity();
  // "Data Types": hardware for low precision may flush subnormals, as the bf16 instructions do.
  derive(flushing, usual).flushes_subnormals = true;
  // "Pooling", in its table of accumulation types.
  derive(bf16_sums, flushing).accumulator = bf16;
  for (const auto& [name, contract] : all) {
    identity.kernel_contracts[name] = contract;
    identity.kernel_contracts[name + generated] = with_generated_functions(contract);
  }
}

std::string contract_for(const Graph& graph, const Ints& nodes, const std::string& kernel) {
  // The reference deconvolution hands its work, and its post-ops, to a convolution that may be generated.
  const bool is_reference = kernel.starts_with("ref") && !graph.nodes[nodes.front()].op.starts_with("conv_transpose");
  return arithmetic_of(graph, nodes, kernel) + (is_reference ? "" : generated);
}

}  // namespace ulphound::onednn
