// cuBLASLt's descriptors, its heuristics and its call.
#include "blas.hpp"

#include <array>

#include "enumerators.hpp"
#include "transcript.hpp"
#include "ulphound/cuda/status.hpp"

namespace ulphound::cudnn {
namespace {

/// What the manual recommends for Hopper, and more than other devices need.
constexpr std::uint64_t most_workspace = 32 << 20;
constexpr int most_choices = 16;

cudaDataType_t blas_type(DType dtype) {
  switch (dtype) {
    case f64: return CUDA_R_64F;
    case f32: return CUDA_R_32F;
    case f16: return CUDA_R_16F;
    case bf16: return CUDA_R_16BF;
    default: refuse("the cuBLASLt adapter takes no {}", name_of(dtype));
  }
}

/// With its type, as the library reads so many bytes.
template <class T>
std::string literal_of(T value) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(enumerator_name(value));
  } else {
    return fmt::format("{}int{}_t({})", std::is_signed_v<T> ? "" : "u", 8 * sizeof(T), value);
  }
}

/// A descriptor in memory of our own, which needs no destroying. It keeps the text of the calls that made it.
template <class Opaque, auto set_attribute>
struct Settings {
  Opaque opaque{};
  std::string initializer;
  std::string arguments;
  std::vector<std::string> attributes;

  template <class... Parameters>
  cublasStatus_t start(cublasStatus_t (*function)(Opaque*, Parameters...), const char* name,
                       std::type_identity_t<Parameters>... given) {
    initializer = name;
    ((arguments += ", " + literal_of(given)), ...);
    return function(&opaque, given...);
  }

  template <class Name, class T>
  void set(Name name, const T& value) {
    check(set_attribute(&opaque, name, static_cast<const void*>(&value), sizeof(T)), "a setting");
    if constexpr (!std::is_pointer_v<T>) attributes.push_back(literal_of(name) + ", " + literal_of(value));
  }

  /// Returns its address in the program. Each type is named as its initializer is.
  std::string declare(Transcript& transcript, const std::string& stem) const {
    const std::string name = transcript.variable(stem);
    transcript.say("{}Opaque_t {}{{}};", initializer.substr(0, initializer.rfind("Init")), name);
    transcript.say("check({0}(&{1}{2}), \"{0}\");", initializer, name, arguments);
    for (const std::string& attribute : attributes) {
      if (attribute.find("_POINTER,") != std::string::npos)
        transcript.comment("The heuristics read only its alignment.");
      transcript.say("set(&{}, {});", name, attribute);
    }
    return "&" + name;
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
  check(layout.start(cublasLtMatrixLayoutInit, "cublasLtMatrixLayoutInit", blas_type(x.dtype), x.shape[1], x.shape[2],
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
  SearchSettings search{};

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
  check(call.matmul.start(cublasLtMatmulDescInit, "cublasLtMatmulDescInit",
                          call.is_double ? CUBLAS_COMPUTE_64F : narrow, call.is_double ? CUDA_R_64F : CUDA_R_32F),
        "this matmul");
  call.matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, is_column_major(product.a) ? CUBLAS_OP_N : CUBLAS_OP_T);
  call.matmul.set(CUBLASLT_MATMUL_DESC_TRANSB, is_column_major(product.b) ? CUBLAS_OP_N : CUBLAS_OP_T);
  call.matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, finish.code());
  // The heuristics read only the alignment of this pointer.
  if (finish.bias) call.matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, finish.bias->storage.alignment);
  return call;
}

/// What a program calls the descriptors of a Call, and the choices of the heuristics.
struct Written {
  std::string matmul, a, b, d, choices;
};

Written write_search(Transcript& transcript, const Call& call) {
  transcript.needs_blas();
  Written names{call.matmul.declare(transcript, "matmul"), call.a.declare(transcript, "layout_a"),
                call.b.declare(transcript, "layout_b"), call.d.declare(transcript, "layout_d"),
                transcript.variable("choices")};
  const std::string search = call.search.declare(transcript, "search");
  transcript.say("const Choices {} = suggest({}, {}, {}, {}, {}, {});", names.choices, names.matmul, names.a, names.b,
                 names.d, search, most_choices);
  return names;
}

std::vector<cublasLtMatmulHeuristicResult_t> choices_for(cublasLtHandle_t handle, Call& call,
                                                         const std::vector<View>& views) {
  constexpr std::array alignments{
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
  SearchSettings& search = call.search;
  check(search.start(cublasLtMatmulPreferenceInit, "cublasLtMatmulPreferenceInit"), "a search");
  search.set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, most_workspace);
  for (std::size_t i = 0; i < alignments.size(); ++i)
    search.set(alignments[i], static_cast<std::uint32_t>(views[i].storage.alignment));
  draft([&](Transcript& transcript) { write_search(transcript, call); });
  std::vector<cublasLtMatmulHeuristicResult_t> choices(most_choices);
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

/// As `Call::start`.
void write_call(const Call& call, const cublasLtMatmulAlgo_t& algorithm, const std::vector<View>& views,
                Transcript& transcript) {
  const auto [matmul, a, b, d, choices] = write_search(transcript, call);
  const auto at = [&](std::size_t i) { return transcript.address(views[i]); };
  const std::string choice = transcript.variable("choice");
  transcript.say("const auto {} = pick({}, /*id*/ {}, /*tile*/ {}, /*reduction scheme*/ {});", choice, choices,
                 setting_of(algorithm, CUBLASLT_ALGO_CONFIG_ID), setting_of(algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID),
                 setting_of(algorithm, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME));
  if (views.size() > 4) transcript.say("set({}, CUBLASLT_MATMUL_DESC_BIAS_POINTER, {});", matmul, at(4));
  const std::string workspace = transcript.device_scratch("the workspace", choice + ".workspaceSize", "workspace");
  const std::string alpha = transcript.variable("alpha");
  const std::string beta = transcript.variable("beta");
  transcript.say("const {} {} = {}, {} = {};", call.is_double ? "double" : "float", alpha, cpp_number(call.alpha), beta,
                 cpp_number(call.beta));
  transcript.say(
      "check(cublasLtMatmul(blas(), {0}, &{1}, {2}, {3}, {4}, {5}, &{6}, {7}, {8}, {9}, {8}, &{10}.algo, {11}.at(), "
      "{11}.size, nullptr), \"cublasLtMatmul\");",
      matmul, alpha, at(0), a, at(1), b, beta, at(2), d, at(3), choice, workspace);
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
  launch.transcribe = std::bind_front(write_call, call, choices[index].algo, launch.views);
  plan.add(std::move(launch), names, notes_of(choices[index].algo, d.dtype), Work::products);
}

}  // namespace ulphound::cudnn
