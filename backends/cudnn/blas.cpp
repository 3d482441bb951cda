// cuBLASLt's descriptors, its heuristics and its call.
#include "blas.hpp"

#include <array>

#include "ulphound/cuda/status.hpp"

namespace ulphound::cudnn {
namespace {

/// What the manual recommends for Hopper, and more than other devices need.
constexpr std::uint64_t most_workspace = 32 << 20;

cudaDataType_t blas_type(DType dtype) {
  switch (dtype) {
    case f64: return CUDA_R_64F;
    case f32: return CUDA_R_32F;
    case f16: return CUDA_R_16F;
    case bf16: return CUDA_R_16BF;
    default: refuse("the cuBLASLt adapter takes no {}", name_of(dtype));
  }
}

/// A descriptor in memory of our own, which needs no destroying.
template <class Opaque, auto set_attribute>
struct Settings {
  Opaque opaque{};

  template <class Name, class T>
  void set(Name name, const T& value) {
    check(set_attribute(&opaque, name, static_cast<const void*>(&value), sizeof(T)), "a setting");
  }
};

using MatmulSettings = Settings<cublasLtMatmulDescOpaque_t, cublasLtMatmulDescSetAttribute>;
using MatrixSettings = Settings<cublasLtMatrixLayoutOpaque_t, cublasLtMatrixLayoutSetAttribute>;
using SearchSettings = Settings<cublasLtMatmulPreferenceOpaque_t, cublasLtMatmulPreferenceSetAttribute>;

/// The stride of an axis of size 1 is never used.
bool is_column_major(const View& x) {
  return (x.shape[1] == 1 || x.strides[1] == 1) && (x.shape[2] == 1 || x.strides[2] >= x.shape[1]);
}

/// The library reads columns. A matrix with contiguous rows is described as its transpose.
MatrixSettings layout_of(const View& matrix, Index batch) {
  const View x = is_column_major(matrix) ? matrix : transposed(matrix);
  if (!is_column_major(x)) refuse("cuBLASLt needs contiguous rows or columns, not {}", to_string(matrix));
  if (x.strides[0] < 0) refuse("cuBLASLt takes no negative strides, as in {}", to_string(matrix));
  MatrixSettings layout;
  check(cublasLtMatrixLayoutInit(&layout.opaque, blas_type(x.dtype), x.shape[1], x.shape[2],
                                 std::max(x.strides[2], x.shape[1])),
        to_string(matrix));
  layout.set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(batch));
  layout.set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, x.shape[0] == 1 ? Index{0} : x.strides[0]);
  return layout;
}

struct Finish {
  std::optional<View> bias;
  bool relu = false;

  cublasLtEpilogue_t code() const {
    if (bias) return relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
    return relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
  }
};

/// The library's bias has an element for each of its own rows, which are the columns of a row-major result.
Finish finish_of(const Epilogue& epilogue, bool is_row_major) {
  Finish finish;
  const View& y = epilogue.result;
  for (const auto& [function, operands] : epilogue.links) {
    const auto* addend =
        std::get_if<View>(&operands[std::holds_alternative<Carried>(operands[0]) ? operands.size() - 1 : 0]);
    if (function.mode == CUDNN_POINTWISE_RELU_FWD && !function.parameter) {
      finish.relu = true;
    } else if (function.mode == CUDNN_POINTWISE_ADD && !finish.relu && !finish.bias && is_row_major &&
               addend != nullptr && addend->dtype == y.dtype && addend->shape == Shape{1, 1, y.shape[2]} &&
               addend->strides[2] == 1) {
      finish.bias = *addend;
    } else {
      refuse("cuBLASLt fuses only a bias and a relu");
    }
  }
  return finish;
}

/// One call, in the library's terms: a column-major d. Its views are a, b, c, d and perhaps the bias.
struct Call {
  MatmulSettings matmul;
  MatrixSettings a, b, d;
  double alpha = 1;
  double beta = 0;
  bool is_double = false;

  void start(cublasLtHandle_t handle, const cublasLtMatmulHeuristicResult_t& choice, const std::vector<void*>& at,
             void* workspace) {
    if (at.size() > 4) matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, at[4]);
    const std::array narrow{static_cast<float>(alpha), static_cast<float>(beta)};
    const cublasStatus_t status =
        cublasLtMatmul(handle, &matmul.opaque, is_double ? static_cast<const void*>(&alpha) : narrow.data(), at[0],
                       &a.opaque, at[1], &b.opaque, is_double ? static_cast<const void*>(&beta) : &narrow[1], at[2],
                       &d.opaque, at[3], &d.opaque, &choice.algo, workspace, choice.workspaceSize, nullptr);
    if (status == CUBLAS_STATUS_SUCCESS) return;
    cuda::await("cublasLtMatmul");
    throw Stop(Verdict::error, fmt::format("cublasLtMatmul: {}", cublasLtGetStatusName(status)));
  }
};

Call call_for(const Product& product, const View& d, const Finish& finish, bool tf32) {
  const Index batch = d.shape[0];
  Call call{{},           layout_of(product.a, batch), layout_of(product.b, batch), layout_of(d, batch), product.alpha,
            product.beta, product.a.dtype == f64};
  const cublasComputeType_t narrow = tf32 && product.a.dtype == f32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  check(cublasLtMatmulDescInit(&call.matmul.opaque, call.is_double ? CUBLAS_COMPUTE_64F : narrow,
                               call.is_double ? CUDA_R_64F : CUDA_R_32F),
        "this matmul");
  call.matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, is_column_major(product.a) ? CUBLAS_OP_N : CUBLAS_OP_T);
  call.matmul.set(CUBLASLT_MATMUL_DESC_TRANSB, is_column_major(product.b) ? CUBLAS_OP_N : CUBLAS_OP_T);
  call.matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, finish.code());
  // The heuristics read only the alignment of this pointer.
  if (finish.bias) call.matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, finish.bias->storage.alignment);
  return call;
}

std::vector<cublasLtMatmulHeuristicResult_t> choices_for(cublasLtHandle_t handle, Call& call,
                                                         const std::vector<View>& views) {
  constexpr std::array alignments{
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
  SearchSettings search;
  check(cublasLtMatmulPreferenceInit(&search.opaque), "a search");
  search.set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, most_workspace);
  for (std::size_t i = 0; i < alignments.size(); ++i)
    search.set(alignments[i], static_cast<std::uint32_t>(views[i].storage.alignment));
  std::vector<cublasLtMatmulHeuristicResult_t> choices(16);
  int count = 0;
  const std::string problem =
      fmt::format("{} by {} into {}", to_string(views[0]), to_string(views[1]), to_string(views[3]));
  check(cublasLtMatmulAlgoGetHeuristic(handle, &call.matmul.opaque, &call.a.opaque, &call.b.opaque, &call.d.opaque,
                                       &call.d.opaque, &search.opaque, static_cast<int>(choices.size()), choices.data(),
                                       &count),
        problem);
  choices.resize(count);
  std::erase_if(choices, [](const auto& choice) { return choice.state != CUBLAS_STATUS_SUCCESS; });
  if (choices.empty()) refuse("cuBLASLt has no algorithm for {}", problem);
  return choices;
}

std::uint32_t setting_of(const cublasLtMatmulAlgo_t& algorithm, cublasLtMatmulAlgoConfigAttributes_t name) {
  std::uint32_t value = 0;
  std::size_t written = 0;
  check(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, name, &value, sizeof value, &written), "a query");
  return value;
}

/// Such as "algo21-tile15", or "algo21-tile15-split4" where sums are split and joined by reduction scheme 4.
std::string algorithm_name(const cublasLtMatmulAlgo_t& algorithm) {
  const std::uint32_t scheme = setting_of(algorithm, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME);
  return fmt::format("algo{}-tile{}{}", setting_of(algorithm, CUBLASLT_ALGO_CONFIG_ID),
                     setting_of(algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID),
                     scheme == CUBLASLT_REDUCTION_SCHEME_NONE ? "" : fmt::format("-split{}", scheme));
}

/// An algorithm's arithmetic, in cuDNN's words.
Notes notes_of(const cublasLtMatmulAlgo_t& algorithm, DType result) {
  std::uint64_t flags = 0;
  std::size_t written = 0;
  check(cublasLtMatmulAlgoCapGetAttribute(&algorithm, CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS, &flags, sizeof flags,
                                          &written),
        "a query");
  const bool joins_in_result = (setting_of(algorithm, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME) &
                                (CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE)) != 0;
  Notes notes;
  if ((flags & CUBLASLT_NUMERICAL_IMPL_FLAGS_TENSOR_OP_MASK) != 0) notes.push_back(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if ((flags & CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_16F) != 0 || (joins_in_result && size_of(result) == 2))
    notes.push_back(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
  return notes;
}

}  // namespace

void check(cublasStatus_t status, std::string_view what) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE ||
      status == CUBLAS_STATUS_ARCH_MISMATCH) {
    refuse("cuBLASLt refuses {}: {}", what, cublasLtGetStatusName(status));
  }
  throw Stop(Verdict::error, fmt::format("cuBLASLt failed on {}: {}", what, cublasLtGetStatusName(status)));
}

void launch_blas(Plan& plan, Product product, const Epilogue& epilogue) {
  View d = epilogue.result;
  const bool is_row_major = is_column_major(transposed(d));
  const Finish finish = finish_of(epilogue, is_row_major);
  // d' = b' a'
  if (is_row_major) {
    product.a = transposed(std::exchange(product.b, transposed(product.a)));
    d = transposed(d);
  }
  Call call = call_for(product, d, finish, plan.preferences().products == Products::cublaslt_tf32);
  Launch launch{{.primitive = "cublasLtMatmul"}, {product.a, product.b, product.c.value_or(d), d}};
  if (finish.bias) launch.views.push_back(*finish.bias);

  const auto choices = choices_for(plan.library().blas(), call, launch.views);
  std::vector<std::string> names;
  for (const auto& choice : choices) names.push_back(algorithm_name(choice.algo));
  const auto pinned = std::ranges::find(names, plan.preferences().kernel);
  const std::size_t index = pinned == names.end() ? 0 : pinned - names.begin();
  launch.step.kernel = names[index];
  launch.workspace_size = choices[index].workspaceSize;
  launch.start = std::bind_front(&Call::start, call, plan.library().blas(), choices[index]);
  plan.add(std::move(launch), names, notes_of(choices[index].algo, d.dtype), Work::products);
}

}  // namespace ulphound::cudnn
