// CMake lists the enumerators, and the compiler gives each its type and value.
#include "enumerators.hpp"

#include <cublasLt.h>
#include <fmt/format.h>

#include <initializer_list>
#include <stdexcept>

namespace ulphound::cudnn {
namespace {

struct Enumerator {
  template <class Enum>
  constexpr Enumerator(Enum given, const char* spelling) : type(&typeid(Enum)), value(given), name(spelling) {}

  const std::type_info* type;
  int value;
  const char* name;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
constexpr std::initializer_list<Enumerator> enumerators{
#include "enumerators.inc"
};

const std::type_info& enum_of(cudnnBackendAttributeType_t tag) {
  switch (tag) {
    case CUDNN_TYPE_CONVOLUTION_MODE: return typeid(cudnnConvolutionMode_t);
    case CUDNN_TYPE_DATA_TYPE: return typeid(cudnnDataType_t);
    case CUDNN_TYPE_HEUR_MODE: return typeid(cudnnBackendHeurMode_t);
    case CUDNN_TYPE_NAN_PROPOGATION: return typeid(cudnnNanPropagation_t);
    case CUDNN_TYPE_NORM_FWD_PHASE: return typeid(cudnnBackendNormFwdPhase_t);
    case CUDNN_TYPE_NORM_MODE: return typeid(cudnnBackendNormMode_t);
    case CUDNN_TYPE_PADDING_MODE: return typeid(cudnnPaddingMode_t);
    case CUDNN_TYPE_POINTWISE_MODE: return typeid(cudnnPointwiseMode_t);
    case CUDNN_TYPE_REDUCTION_OPERATOR_TYPE: return typeid(cudnnReduceTensorOp_t);
    case CUDNN_TYPE_RESAMPLE_MODE: return typeid(cudnnResampleMode_t);
    case CUDNN_TYPE_TENSOR_REORDERING_MODE: return typeid(cudnnBackendTensorReordering_t);
    default: throw std::logic_error(fmt::format("no enum is known for {}", enumerator_name(tag)));
  }
}
#pragma GCC diagnostic pop

}  // namespace

std::string_view enumerator_name(const std::type_info& type, int value) {
  for (const Enumerator& each : enumerators) {
    if (each.value == value && *each.type == type) return each.name;
  }
  throw std::logic_error(fmt::format("no enumerator of {} is {}", type.name(), value));
}

std::string_view enumerator_name(cudnnBackendAttributeType_t tag, int value) {
  return enumerator_name(enum_of(tag), value);
}

}  // namespace ulphound::cudnn
