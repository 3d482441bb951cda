// Maxima and minima that pass NaN on.
#pragma once

#include <limits>

#include "call.hpp"

namespace ulphound::eigen {

template <class T>
Array<T> larger(const Array<T>& a, const Array<T>& b) {
  return (a > b || a != a).select(a, b);  // NOLINT(misc-redundant-expression): true for NaN.
}

template <class T>
Array<T> smaller(const Array<T>& a, const Array<T>& b) {
  return (a < b || a != a).select(a, b);  // NOLINT(misc-redundant-expression)
}

/// The maximum of no elements of a dtype.
template <class T>
T lowest(DType dtype) {
  return std::is_integral_v<T> ? static_cast<T>(min_of(dtype)) : -std::numeric_limits<T>::infinity();
}

}  // namespace ulphound::eigen
