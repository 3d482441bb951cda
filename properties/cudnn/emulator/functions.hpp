// The pointwise modes. Where the library's generated kernels use a formula that is not the function, so do these.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "operations.hpp"

namespace ulphound::emulator {

inline constexpr double gelu_scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }
inline double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
inline double tanh_gate(double x) { return logistic(2 * gelu_scale * (x + 0.044715 * x * x * x)); }

/// __fdividef.
inline double fast_quotient(double x, double y) { return std::fabs(y) > 0x1p126 ? x * std::copysign(0, y) : x / y; }

inline bool compare(cudnnPointwiseMode_t mode, double x, double b) {
  return mode == CUDNN_POINTWISE_CMP_LT ? x < b : mode == CUDNN_POINTWISE_CMP_GT ? x > b : x >= b;
}

inline double value(const Record& settings, double x, double b, double t) {
  const auto parameter = [&](Record::Name name) { return static_cast<float>(settings.one<double>(name)); };
  switch (const auto mode = settings.one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE)) {
    case CUDNN_POINTWISE_IDENTITY: return x;
    case CUDNN_POINTWISE_ADD: return x + b;
    case CUDNN_POINTWISE_SUB: return x - b;
    case CUDNN_POINTWISE_MUL: return x * b;
    case CUDNN_POINTWISE_DIV: return fast_quotient(x, b);
    case CUDNN_POINTWISE_MAX: return std::fmax(x, b);
    case CUDNN_POINTWISE_MIN: return std::fmin(x, b);
    case CUDNN_POINTWISE_CMP_LT:
    case CUDNN_POINTWISE_CMP_GT:
    case CUDNN_POINTWISE_CMP_GE: return compare(mode, x, b) ? 1 : 0;
    case CUDNN_POINTWISE_LOGICAL_AND: return x != 0 && b != 0 ? 1 : 0;
    case CUDNN_POINTWISE_BINARY_SELECT: return t != 0 ? x : b;
    case CUDNN_POINTWISE_ABS: return std::fabs(x);
    case CUDNN_POINTWISE_NEG: return -x;
    case CUDNN_POINTWISE_FLOOR: return std::floor(x);
    case CUDNN_POINTWISE_CEIL: return std::ceil(x);
    case CUDNN_POINTWISE_EXP: return std::exp(x);
    case CUDNN_POINTWISE_LOG: return std::log(x);
    case CUDNN_POINTWISE_SQRT: return std::sqrt(x);
    case CUDNN_POINTWISE_RSQRT: return 1 / std::sqrt(x);
    case CUDNN_POINTWISE_RECIPROCAL: return 1 / x;
    case CUDNN_POINTWISE_SIN: return std::sin(x);
    case CUDNN_POINTWISE_COS: return std::cos(x);
    case CUDNN_POINTWISE_ERF: return std::erf(x);
    case CUDNN_POINTWISE_TANH_FWD: return std::tanh(x);
    case CUDNN_POINTWISE_SIGMOID_FWD: return logistic(x);
    case CUDNN_POINTWISE_RELU_FWD: return std::max(x, x * parameter(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE));
    case CUDNN_POINTWISE_ELU_FWD: return x > 0 ? x : std::expm1(x) * parameter(CUDNN_ATTR_POINTWISE_ELU_ALPHA);
    case CUDNN_POINTWISE_SWISH_FWD:
      return fast_quotient(x, 1 + std::exp(-x * parameter(CUDNN_ATTR_POINTWISE_SWISH_BETA)));
    case CUDNN_POINTWISE_SOFTPLUS_FWD: return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
    case CUDNN_POINTWISE_GELU_FWD: return x * normal_cdf(x);
    case CUDNN_POINTWISE_GELU_APPROX_TANH_FWD: return x * tanh_gate(x);
    default: reject("the emulator lacks this pointwise mode");
  }
}

inline double slope(const Record& settings, double x) {
  const auto parameter = [&](Record::Name name) { return static_cast<float>(settings.one<double>(name)); };
  const double swished = x * parameter(CUDNN_ATTR_POINTWISE_SWISH_BETA);
  switch (settings.one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE)) {
    case CUDNN_POINTWISE_RELU_BWD:
      if (x >= parameter(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP)) return 0;
      return x > 0 ? 1 : parameter(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE);
    case CUDNN_POINTWISE_ELU_BWD: return x > 0 ? 1 : std::exp(x) * parameter(CUDNN_ATTR_POINTWISE_ELU_ALPHA);
    case CUDNN_POINTWISE_TANH_BWD: return 1 - std::pow(std::tanh(x), 2);
    case CUDNN_POINTWISE_SIGMOID_BWD: return logistic(x) * logistic(-x);
    case CUDNN_POINTWISE_SOFTPLUS_BWD: return logistic(x);
    case CUDNN_POINTWISE_SWISH_BWD: return logistic(swished) * (1 + swished * logistic(-swished));
    case CUDNN_POINTWISE_GELU_BWD: return normal_cdf(x) + x * std::exp(-x * x / 2) * gelu_scale / 2;
    case CUDNN_POINTWISE_GELU_APPROX_TANH_BWD:
      return tanh_gate(x) * (1 + x * tanh_gate(-x) * 2 * gelu_scale * (1 + 3 * 0.044715 * x * x));
    default: reject("the emulator lacks this pointwise mode");
  }
}

}  // namespace ulphound::emulator
