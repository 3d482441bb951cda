// The helpers that an exported program may need around cuDNN and cuBLASLt.
#pragma once

namespace ulphound::cudnn::helpers {

inline constexpr const char* descriptor = R"(#include <cudnn_graph.h>

#include <stdexcept>
#include <string>

bool is_refusal(cudnnStatus_t status) {
  const int category = CUDNN_STATUS_CATEGORY(status);
  return category == CUDNN_STATUS_BAD_PARAM || category == CUDNN_STATUS_NOT_SUPPORTED;
}

std::string text_of(cudnnStatus_t status) {
  char reason[2048] = "";
  cudnnGetLastErrorString(reason, sizeof reason);
  return cudnnGetErrorString(status) + (" " + std::string(reason));
}

void check(cudnnStatus_t status, const std::string& call) {
  if (status != CUDNN_STATUS_SUCCESS) throw std::runtime_error(call + ": " + text_of(status));
}

// It lasts until the program ends.
struct Descriptor {
  cudnnBackendDescriptor_t raw = nullptr;

  explicit Descriptor(cudnnBackendDescriptorType_t kind) {
    check(cudnnBackendCreateDescriptor(kind, &raw), "cudnnBackendCreateDescriptor");
  }
  template <class T>
  Descriptor set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const T* values, size_t count) {
    check(cudnnBackendSetAttribute(raw, name, type, count, values), "cudnnBackendSetAttribute");
    return *this;
  }
  template <class T>
  Descriptor set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::initializer_list<T> values) {
    return set(name, type, values.begin(), values.size());
  }
  Descriptor set(cudnnBackendAttributeName_t name, std::initializer_list<Descriptor> parts) {
    std::vector<cudnnBackendDescriptor_t> raws;
    for (const Descriptor& part : parts) raws.push_back(part.raw);
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, raws.data(), raws.size());
  }
  // Another version or another device may not take the problem, or may lack the engine.
  Descriptor finalize(int line = __builtin_LINE()) {
    const cudnnStatus_t status = cudnnBackendFinalize(raw);
    if (is_refusal(status)) std::printf("cuDNN refuses line %d: %s\n", line, text_of(status).c_str()), std::exit(77);
    check(status, "cudnnBackendFinalize at line " + std::to_string(line));
    return *this;
  }
};
)";

inline constexpr const char* handle = R"(cudnnHandle_t handle() {
  static cudnnHandle_t made = nullptr;
  if (!made) check(cudnnCreate(&made), "cudnnCreate");
  return made;
}
)";

inline constexpr const char* knob = R"(Descriptor knob(cudnnBackendKnobType_t type, int64_t value) {
  return Descriptor(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)
      .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, {type})
      .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, {value})
      .finalize();
}
)";

inline constexpr const char* execute = R"(size_t workspace_size(Descriptor plan) {
  int64_t size = 0, count = 0;
  check(cudnnBackendGetAttribute(plan.raw, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count,
                                 &size), "cudnnBackendGetAttribute");
  return size;
}

void execute(Descriptor plan, std::initializer_list<int64_t> ids, std::initializer_list<void*> data, void* workspace) {
  const Descriptor pack = Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, data)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, {workspace});
  check(cudnnBackendFinalize(pack.raw), "cudnnBackendFinalize of the variant pack");
  check(cudnnBackendExecute(handle(), plan.raw, pack.raw), "cudnnBackendExecute");
}
)";

inline constexpr const char* fill = R"(// The numbers are repeated until the buffer is full.
template <class T>
void fill(const gpu::Buffer& buffer, const std::vector<double>& numbers) {
  std::vector<T> elements(buffer.size / sizeof(T));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = T(numbers[i % numbers.size()]);
  gpu::check(cudaMemcpy(buffer.at(), elements.data(), buffer.size, cudaMemcpyHostToDevice), "cudaMemcpy");
}
)";

inline constexpr const char* results = R"(void fetch_results(Descriptor heuristics) {
  const auto fetch = [&](std::vector<cudnnBackendDescriptor_t> configs) {
    int64_t count = 0;
    for (auto& config : configs) config = Descriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).raw;
    const cudnnStatus_t status = cudnnBackendGetAttribute(heuristics.raw, CUDNN_ATTR_ENGINEHEUR_RESULTS,
        CUDNN_TYPE_BACKEND_DESCRIPTOR, configs.size(), &count, configs.data());
    if (!is_refusal(status)) check(status, "cudnnBackendGetAttribute");
    return count;
  };
  std::printf("%ld configurations\n", long(fetch(std::vector<cudnnBackendDescriptor_t>(fetch({})))));
}
)";

inline constexpr const char* blas = R"(#include <cublasLt.h>

bool is_refusal(cublasStatus_t status) {
  return status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE ||
         status == CUBLAS_STATUS_ARCH_MISMATCH;
}

void check(cublasStatus_t status, const std::string& call) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(call + ": " + cublasLtGetStatusName(status));
}

cublasLtHandle_t blas() {
  static cublasLtHandle_t made = nullptr;
  if (!made) check(cublasLtCreate(&made), "cublasLtCreate");
  return made;
}

template <class T>
void set(cublasLtMatmulDesc_t matmul, cublasLtMatmulDescAttributes_t name, T value) {
  check(cublasLtMatmulDescSetAttribute(matmul, name, &value, sizeof value), "cublasLtMatmulDescSetAttribute");
}
template <class T>
void set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name, T value) {
  check(cublasLtMatrixLayoutSetAttribute(layout, name, &value, sizeof value), "cublasLtMatrixLayoutSetAttribute");
}
template <class T>
void set(cublasLtMatmulPreference_t search, cublasLtMatmulPreferenceAttributes_t name, T value) {
  check(cublasLtMatmulPreferenceSetAttribute(search, name, &value, sizeof value),
        "cublasLtMatmulPreferenceSetAttribute");
}

using Choices = std::vector<cublasLtMatmulHeuristicResult_t>;

Choices suggest(cublasLtMatmulDesc_t matmul, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                cublasLtMatrixLayout_t d, cublasLtMatmulPreference_t search, int most) {
  Choices choices(most);
  int count = 0;
  const auto status = cublasLtMatmulAlgoGetHeuristic(blas(), matmul, a, b, d, d, search, most, choices.data(), &count);
  if (is_refusal(status)) return {};
  check(status, "cublasLtMatmulAlgoGetHeuristic");
  choices.resize(count);
  return choices;
}

cublasLtMatmulHeuristicResult_t pick(const Choices& choices, uint32_t id, uint32_t tile, uint32_t scheme) {
  for (const auto& choice : choices) {
    const auto has = [&](cublasLtMatmulAlgoConfigAttributes_t name, uint32_t wanted) {
      uint32_t value = 0;
      size_t size = 0;
      check(cublasLtMatmulAlgoConfigGetAttribute(&choice.algo, name, &value, sizeof value, &size), "a query");
      return value == wanted;
    };
    if (choice.state == CUBLAS_STATUS_SUCCESS && has(CUBLASLT_ALGO_CONFIG_ID, id) &&
        has(CUBLASLT_ALGO_CONFIG_TILE_ID, tile) && has(CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, scheme)) {
      return choice;
    }
  }
  std::puts("cuBLASLt does not offer that algorithm here");
  std::exit(77);
}
)";

}  // namespace ulphound::cudnn::helpers
