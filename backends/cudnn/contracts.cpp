// The contracts of cuDNN and cuBLASLt. docs/libraries.md gives the source of each clause.
//
// An engine with the note TENSOR_CORE may round its operands to TF32, which is why PyTorch drops those to forbid TF32.
// That they truncate is assumed. The 6x6 Winograd bound assumes the usual points 0, +-1, +-2 and infinity.
// On a device, the likeliest false alarms are ties in max_pool_grad, a one-pass variance in a norm, a fused engine that
// rounds before its bias, attention weights that are subnormal in f16, and a NaN in the unused part of a page.
#include "contracts.hpp"

#include <limits>

#include "ulphound/ops/unary.hpp"

namespace ulphound::cudnn {
namespace {

constexpr const char* ordinary = "ordinary";
constexpr const char* strict_nan = "strict NaN";
constexpr const char* tensor_cores = "tensor cores";
constexpr const char* f16_operands = "f16 operands";
constexpr const char* f16_sums = "f16 sums";
constexpr const char* bf16_sums = "bf16 sums";
constexpr const char* mild_transform = "FFT or 4x4 Winograd";
constexpr const char* steep_transform = "6x6 Winograd";
constexpr const char* unknown_transform = "unknown transform";
constexpr const char* narrow_transform = "16-bit transform";
constexpr const char* attention = "attention";
constexpr const char* with_tanh_gelu = ", tanh gelu";
constexpr const char* with_fp8_result = ", fp8 result";

/// The relative error of the instruction tanh.approx.f32, 2^-11, in units of f32's epsilon.
constexpr double fast_tanh = 0x1p12;

Contract ordinary_contract() {
  Contract contract;
  // Only an engine with the note STRICT_NAN_PROP promises anything of NaN.
  contract.special_values = false;
  // --use_fast_math is among the options that the library gives NVRTC.
  contract.flushes_subnormals = true;
  contract.integer_overflow = Overflow::saturate;
  contract.integer_accumulator_bits = 32;
  contract.integers_through_float = true;
  // The adapter fuses only across hidden values.
  contract.rereads_outputs = true;

  // The library writes its functions with CUDA's intrinsics. __expf is off by 2 + 1.173 |x| ULP and __fdividef by 2,
  // each counted from the rounded result. __logf, __sinf and __cosf have absolute errors of up to 3.6 e.
  contract.budgets["exp"] = contract.budgets["sigmoid"] = {.growth = 1.173};
  contract.budgets["div"] = {.relative = 2.5};
  contract.budgets["log"] = {.absolute = 3.1};
  contract.budgets["tanh"] = {.relative = fast_tanh};
  // Past pi, the argument is first multiplied by a rounded 1 / 2 pi, which moves it by under 2 e |x|.
  contract.budgets["sin"] = contract.budgets["cos"] = {.absolute = 3.6, .per_input = 2};
  // alpha (__expf(x) - 1), where (2.5 + 1.173 |x|) e^x is at most 2.5.
  contract.budgets["elu"] = {.absolute = 2.5};
  // __logf(1 + __expf(-|x|)): 3.1 from the logarithm, 0.5 from the sum and 1.25 from the exponential.
  contract.budgets["softplus"] = {.absolute = 4.85};
  // __fdividef(x, 1 + __expf(-alpha x)), where rounding alpha x adds half a ULP to the growth.
  contract.budgets["swish"] = {.relative = 5.5, .growth = 1.673};
  return contract;
}

/// 16-bit floats may be kept so between the passes of a transform, where they can overflow. Nothing bounds that.
const char* transform_contract(const Notes& notes, bool is_narrow) {
  const auto has = [&](cudnnBackendNumericalNote_t note) { return contains(notes, note); };
  if (is_narrow || has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
      has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION)) {
    return narrow_transform;
  }
  if (has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) || has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13)) return unknown_transform;
  if (has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6)) return steep_transform;
  const bool is_mild = has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4) || !has(CUDNN_NUMERICAL_NOTE_WINOGRAD);
  return is_mild ? mild_transform : unknown_transform;
}

/// The note that excuses most decides.
const char* product_contract(const Notes& notes, DTypeSet dtypes, DType factor) {
  const auto has = [&](cudnnBackendNumericalNote_t note) { return contains(notes, note); };
  const Notes transforms{CUDNN_NUMERICAL_NOTE_FFT, CUDNN_NUMERICAL_NOTE_WINOGRAD,
                         CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6,
                         CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13};
  if (std::ranges::any_of(transforms, has)) return transform_contract(notes, dtypes.has(f16) || dtypes.has(bf16));
  if (has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION)) return dtypes.has(bf16) ? bf16_sums : f16_sums;
  // The PTX ISA, under wgmma.mma_async, has sums of 8-bit floats "higher than half precision but lower than single".
  if (has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) && fp8_dtypes.has(factor)) return f16_sums;
  if (has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)) return f16_operands;
  return has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) ? tensor_cores : ordinary;
}

}  // namespace

void declare_contracts(Identity& identity) {
  identity.contract = ordinary_contract();
  std::map<std::string, Contract> all{{ordinary, identity.contract}};
  const auto derive = [&](const char* name, const char* base) -> Contract& { return all[name] = all.at(base); };
  derive(strict_nan, ordinary).special_values = true;
  // f32 operands reach tensor cores as TF32, and that has no note of its own.
  derive(tensor_cores, ordinary).operand_precision = 11;
  all[tensor_cores].accumulator_truncates = true;
  derive(f16_operands, tensor_cores).operands_through_f16 = true;
  // The manual has the result of a down-converted product "up-converted to FP32", so it too has been an f16.
  all[f16_operands].passes_through = {f16};
  derive(f16_sums, tensor_cores).accumulator = f16;
  derive(bf16_sums, tensor_cores).accumulator = bf16;
  // For Winograd's y = A'((G w) (B' x)), the growth along one axis is the largest sum over i of |A[i,j]| |G[i]|
  // |B'[i]|. With Lavin and Gray's matrices that is 3.9 for a tile of 4 and 20.1 for a tile of 6. Two axes square it,
  // and the overlap of tiles doubles it for a weight gradient. Three FFTs of 2^16 points lose 3 * 16 * 6.7 u (Higham,
  // Accuracy and Stability, 24.1), which is 10 times the 32 operations that the bound counts.
  derive(mild_transform, ordinary).transform_growth = 32;
  derive(steep_transform, ordinary).transform_growth = 1024;
  // So much that only an error past the largest possible result counts.
  derive(unknown_transform, tensor_cores).transform_growth = 0x1p24;
  derive(narrow_transform, ordinary).transform_growth = std::numeric_limits<double>::infinity();
  derive(attention, ordinary).accumulator_truncates = true;

  const auto add_variants = [&](const char* suffix, const auto& change) {
    for (auto [name, contract] : std::map(all)) {
      change(contract);
      all[name + suffix] = contract;
    }
  };
  // One budget covers both forms of gelu, and only x (1 + tanh) / 2 is this coarse.
  add_variants(with_tanh_gelu, [](Contract& each) { each.budgets["gelu"] = {.per_input = 2 + fast_tanh / 2}; });
  // The instruction that converts to an 8-bit float exists only with .satfinite.
  add_variants(with_fp8_result, [](Contract& each) { each.float_overflow = Overflow::saturate; });
  identity.kernel_contracts.insert(all.begin(), all.end());
}

std::string contract_for(const Notes& notes, Work work, const std::vector<View>& views, const Graph& graph,
                         const Ints& nodes) {
  DTypeSet dtypes;
  for (const View& view : views) dtypes = dtypes | DTypeSet{view.dtype};
  // The engines that fuse at run time report tensor cores even for a graph with no product.
  std::string name = work == Work::products ? product_contract(notes, dtypes, views[0].dtype) : ordinary;
  if (work == Work::attention) name = attention;
  // A fused max or relu is fmaxf, which drops a NaN.
  if (name == ordinary && work == Work::products && nodes.size() == 1 &&
      contains(notes, CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP)) {
    name = strict_nan;
  }
  const auto is_tanh_gelu = [&](Index index) {
    const Node& node = graph.nodes[index];
    return node.op == Gelu::name && attributes_as<Gelu>(node.attributes).uses_tanh();
  };
  if (std::ranges::any_of(nodes, is_tanh_gelu)) name += with_tanh_gelu;
  return fp8_dtypes.has(graph.type(graph.nodes[nodes.back()].result()).dtype) ? name + with_fp8_result : name;
}

}  // namespace ulphound::cudnn
