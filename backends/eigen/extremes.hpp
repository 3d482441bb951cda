// Maxima and minima that pass NaN on.
#pragma once

#include <cmath>
#include <limits>

#include "call.hpp"

namespace ulphound::eigen {

// These compare one element at a time. Eigen 5.0's SSE2 comparison of 64-bit integers takes their low halves as signed.

template <class T>
Array<T> larger(const Array<T>& a, const Array<T>& b) {
  return a.binaryExpr(b, [](T x, T y) { return x > y || std::isnan(x) ? x : y; });
}

template <class T>
Array<T> smaller(const Array<T>& a, const Array<T>& b) {
  return a.binaryExpr(b, [](T x, T y) { return x < y || std::isnan(x) ? x : y; });
}

/// The maximum of no elements of a dtype.
template <class T>
T lowest(DType dtype) {
  return std::is_integral_v<T> ? static_cast<T>(min_of(dtype)) : -std::numeric_limits<T>::infinity();
}

/// The minimum of no elements of a dtype.
template <class T>
T highest(DType dtype) {
  return std::is_integral_v<T> ? static_cast<T>(max_of(dtype)) : std::numeric_limits<T>::infinity();
}

}  // namespace ulphound::eigen
