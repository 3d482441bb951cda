// A device made of host memory, for the linker to put under backend `cudnn` with --wrap.
//
// The real library still checks each descriptor and chooses the engines, for the built-in description. Only execution
// is ours. This tests the adapter's strides, parameters and addresses, and says nothing of NVIDIA's kernels.
#include <cublasLt.h>
#include <dlfcn.h>

#include <cstdlib>
#include <span>

#include "built_in.hpp"
#include "operations.hpp"

namespace ulphound::emulator {
namespace {

std::map<void*, std::shared_ptr<Record>> records;

template <class T>
T blas_setting(const auto& get, auto* descriptor, auto name) {
  T value{};
  std::size_t written = 0;
  require(get(descriptor, name, static_cast<void*>(&value), sizeof value, &written) == CUBLAS_STATUS_SUCCESS,
          "a setting cannot be read");
  return value;
}

/// Column-major, unless it is read as its transpose.
class BlasMatrix {
 public:
  BlasMatrix(cublasLtMatrixLayout_t layout, cublasOperation_t operation = CUBLAS_OP_N) {
    const auto number = [&](auto name) { return blas_setting<Index>(cublasLtMatrixLayoutGetAttribute, layout, name); };
    const auto code = [&](auto name) { return blas_setting<int>(cublasLtMatrixLayoutGetAttribute, layout, name); };
    const std::map<int, DType> dtypes{{CUDA_R_64F, f64}, {CUDA_R_32F, f32}, {CUDA_R_16F, f16}, {CUDA_R_16BF, bf16}};
    dtype = dtypes.at(code(CUBLASLT_MATRIX_LAYOUT_TYPE));
    shape = {code(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT), number(CUBLASLT_MATRIX_LAYOUT_ROWS),
             number(CUBLASLT_MATRIX_LAYOUT_COLS)};
    strides_ = {number(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET), 1, number(CUBLASLT_MATRIX_LAYOUT_LD)};
    require(strides_[2] >= shape[1], "the leading dimension is too small");
    if (operation == CUBLAS_OP_N) return;
    std::swap(shape[1], shape[2]);
    std::swap(strides_[1], strides_[2]);
  }

  Index offset(Index batch, Index row, Index column) const {
    return batch * strides_[0] + row * strides_[1] + column * strides_[2];
  }

  DType dtype;
  Shape shape;

 private:
  Ints strides_;
};

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses these names.
extern "C" {

decltype(cudnnBackendCreateDescriptor) __real_cudnnBackendCreateDescriptor;
decltype(cudnnBackendSetAttribute) __real_cudnnBackendSetAttribute;
decltype(cudnnBackendGetAttribute) __real_cudnnBackendGetAttribute;
decltype(cudnnBackendFinalize) __real_cudnnBackendFinalize;

cudaError_t __wrap_cudaGetDeviceCount(int* count) {
  *count = ::dlopen(cudnn::driver_stub, RTLD_NOW) != nullptr ? 1 : 0;
  return cudaSuccess;
}

cudaError_t __wrap_cudaMalloc(void** address, std::size_t size) {
  return ::posix_memalign(address, 256, size) == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t __wrap_cudaFree(void* address) {
  std::free(address);
  return cudaSuccess;
}

cudaError_t __wrap_cudaMemset(void* address, int byte, std::size_t size) {
  std::memset(address, byte, size);
  return cudaSuccess;
}

cudaError_t __wrap_cudaMemcpy(void* to, const void* from, std::size_t size, cudaMemcpyKind /*kind*/) {
  std::copy_n(static_cast<const char*>(from), size, static_cast<char*>(to));
  return cudaSuccess;
}

cudaError_t __wrap_cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

/// Only the compute capability and the size of the L2 cache are asked for.
cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 9 : attribute == cudaDevAttrL2CacheSize ? 1 << 20 : 0;
  return cudaSuccess;
}

cudaError_t __wrap_cudaEventCreate(cudaEvent_t* event) {
  *event = nullptr;
  return cudaSuccess;
}

cudaError_t __wrap_cudaEventRecord(cudaEvent_t /*event*/, cudaStream_t /*stream*/) { return cudaSuccess; }

cudaError_t __wrap_cudaEventElapsedTime(float* milliseconds, cudaEvent_t /*start*/, cudaEvent_t /*end*/) {
  *milliseconds = 1;
  return cudaSuccess;
}

cudaError_t __wrap_cudaGetLastError() { return cudaSuccess; }
cudaError_t __wrap_cudaDeviceSynchronize() { return cudaSuccess; }

/// The handle is the description.
cudnnStatus_t __wrap_cudnnCreate(void** handle) {
  const std::string_view text = cudnn::built_in_description;
  __real_cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, handle);
  __real_cudnnBackendSetAttribute(*handle, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                  std::ssize(text) + 1, cudnn::built_in_description);
  return __real_cudnnBackendFinalize(*handle);
}

cudnnStatus_t __wrap_cudnnDestroy(void* handle) { return cudnnBackendDestroyDescriptor(handle); }

cudnnStatus_t __wrap_cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, void** made) {
  const cudnnStatus_t status = __real_cudnnBackendCreateDescriptor(kind, made);
  records[*made] = std::make_shared<Record>(Record{kind});
  return status;
}

cudnnStatus_t __wrap_cudnnBackendSetAttribute(void* descriptor, Record::Name name, cudnnBackendAttributeType_t tag,
                                              Index count, const void* data) {
  Record& record = *records.at(descriptor);
  if (tag == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    for (void* part : std::span(static_cast<void* const*>(data), count)) record.parts[name].push_back(records.at(part));
    if (name != CUDNN_ATTR_ENGINECFG_KNOB_CHOICES)
      record.operations = name == CUDNN_ATTR_OPERATIONGRAPH_OPS ? record.parts[name] : record[name].operations;
  } else {
    const std::map<cudnnBackendAttributeType_t, int> sizes{{CUDNN_TYPE_BOOLEAN, 1}, {CUDNN_TYPE_INT64, 8},
                                                           {CUDNN_TYPE_DOUBLE, 8},  {CUDNN_TYPE_VOID_PTR, 8},
                                                           {CUDNN_TYPE_HANDLE, 8},  {CUDNN_TYPE_FRACTION, 16}};
    record.bytes[name].assign(static_cast<const char*>(data), count * (sizes.contains(tag) ? sizes.at(tag) : 4));
  }
  if (name == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH || name == CUDNN_ATTR_ENGINE_OPERATION_GRAPH) {
    void* const device = record[name].one<void*>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
    __real_cudnnBackendSetAttribute(
        descriptor,
        name == CUDNN_ATTR_ENGINE_OPERATION_GRAPH ? CUDNN_ATTR_ENGINE_DEVICEPROP : CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
        tag, 1, static_cast<const void*>(&device));
  }
  return tag == CUDNN_TYPE_HANDLE ? CUDNN_STATUS_SUCCESS
                                  : __real_cudnnBackendSetAttribute(descriptor, name, tag, count, data);
}

cudnnStatus_t __wrap_cudnnBackendFinalize(void* descriptor) {
  const bool is_plan = records.at(descriptor)->has(CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
  return is_plan ? CUDNN_STATUS_SUCCESS : __real_cudnnBackendFinalize(descriptor);
}

cudnnStatus_t __wrap_cudnnBackendGetAttribute(void* descriptor, Record::Name name, cudnnBackendAttributeType_t tag,
                                              Index most, Index* count, void* data) {
  if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    *count = *static_cast<Index*>(data) = 1;
    return CUDNN_STATUS_SUCCESS;
  }
  // No Winograd or FFT engine is offered without a device, so a test lends their notes, one digit each, to the others.
  const char* notes = std::getenv("EMULATED_NOTES");  // NOLINT(concurrency-mt-unsafe): nothing sets a variable.
  if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE && notes != nullptr) {
    for (*count = 0; notes[*count] != 0; ++*count) static_cast<int*>(data)[*count] = notes[*count] - '0';
    return CUDNN_STATUS_SUCCESS;
  }
  for (Index i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < most; ++i)
    records.at(static_cast<void**>(data)[i])->operations = records.at(descriptor)->operations;
  return __real_cudnnBackendGetAttribute(descriptor, name, tag, most, count, data);
}

cudnnStatus_t __wrap_cudnnBackendExecute(void* /*handle*/, void* plan, void* pack) {
  // A test may plant a fault: a kernel that writes past its workspace, or one that does nothing.
  const char* planted = std::getenv("EMULATED_FAULT");  // NOLINT(concurrency-mt-unsafe): nothing sets a variable.
  const std::string_view fault = planted == nullptr ? "" : planted;
  records.at(pack)->one<char*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)[fault == "overrun" ? 1 : 0] = 0;
  if (fault != "idle") execute(*records.at(plan), *records.at(pack));
  return CUDNN_STATUS_SUCCESS;
}

cublasStatus_t __wrap_cublasLtCreate(void** handle) {
  *handle = &records;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t __wrap_cublasLtDestroy(void* /*handle*/) { return CUBLAS_STATUS_SUCCESS; }

/// Two algorithms, whose only setting is their number.
cublasStatus_t __wrap_cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*matmul*/, cublasLtMatrixLayout_t a,
                                                     cublasLtMatrixLayout_t b, void* /*c*/, cublasLtMatrixLayout_t d,
                                                     void* /*search*/, int /*most*/,
                                                     cublasLtMatmulHeuristicResult_t* results, int* count) {
  const DType dtype = BlasMatrix(a).dtype;
  const DType result = BlasMatrix(d).dtype;
  if (BlasMatrix(b).dtype != dtype || (result != dtype && (result != f32 || dtype == f64)))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  *count = 2;
  results[0] = results[1] = {};
  results[1].algo.data[CUBLASLT_ALGO_CONFIG_ID] = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t __wrap_cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algorithm, int name, void* value,
                                                           std::size_t size, std::size_t* written) {
  std::memcpy(value, &algorithm->data[name], *written = size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t __wrap_cublasLtMatmulAlgoCapGetAttribute(void* /*algorithm*/, int /*name*/, void* value,
                                                        std::size_t size, std::size_t* written) {
  std::memset(value, 0, *written = size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t __wrap_cublasLtMatmul(void* /*handle*/, cublasLtMatmulDesc_t matmul, const void* alpha, const void* a,
                                     cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                                     const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                                     cublasLtMatrixLayout_t d_layout, void* /*algorithm*/, void* /*workspace*/,
                                     std::size_t /*size*/, void* /*stream*/) {
  const auto code = [&](auto name) { return blas_setting<int>(cublasLtMatmulDescGetAttribute, matmul, name); };
  const BlasMatrix left(a_layout, static_cast<cublasOperation_t>(code(CUBLASLT_MATMUL_DESC_TRANSA)));
  const BlasMatrix right(b_layout, static_cast<cublasOperation_t>(code(CUBLASLT_MATMUL_DESC_TRANSB)));
  const BlasMatrix addend(c_layout);
  const BlasMatrix result(d_layout);
  if (left.shape[2] != right.shape[1] || result.shape != Shape{left.shape[0], left.shape[1], right.shape[2]})
    return CUBLAS_STATUS_INVALID_VALUE;
  const DType scale = code(CUBLASLT_MATMUL_DESC_SCALE_TYPE) == CUDA_R_64F ? f64 : f32;
  const int epilogue = code(CUBLASLT_MATMUL_DESC_EPILOGUE);
  const void* bias = blas_setting<void*>(cublasLtMatmulDescGetAttribute, matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  for (Index i = 0; i < element_count(result.shape); ++i) {
    const Ints at = coordinates_of(i, result.shape);
    double y = 0;
    for (Index k = 0; k < left.shape[2]; ++k) {
      y += read_element(left.dtype, a, left.offset(at[0], at[1], k)) *
           read_element(right.dtype, b, right.offset(at[0], k, at[2]));
    }
    y *= read_element(scale, alpha, 0);
    if (const double factor = read_element(scale, beta, 0); factor != 0)
      y += factor * read_element(addend.dtype, c, addend.offset(at[0], at[1], at[2]));
    if ((epilogue & CUBLASLT_EPILOGUE_BIAS) != 0) y += read_element(result.dtype, bias, at[1]);
    if ((epilogue & CUBLASLT_EPILOGUE_RELU) != 0) y = std::max(y, 0.0);
    write_element(result.dtype, d, result.offset(at[0], at[1], at[2]), y);
  }
  return CUBLAS_STATUS_SUCCESS;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace ulphound::emulator
