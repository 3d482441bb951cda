// Matrix products through cuBLASLt, which needs a device.
#pragma once

#include <optional>

#include "pointwise.hpp"

namespace ulphound::cudnn {

/// For a call that comes before any work. Throws a Refusal, or a Stop with a fault.
void check(cublasStatus_t status, std::string_view what);

/// alpha a b + beta c. Each is [batch, rows, columns], and a batch of 1 is repeated.
struct Product {
  View a;
  View b;
  double alpha = 1;
  std::optional<View> c{};  ///< Stored as the result is.
  double beta = 0;
};

/// Refuses any epilogue but a bias for each column, a relu, or both.
void launch_blas(Plan& plan, Product product, const Epilogue& epilogue);

}  // namespace ulphound::cudnn
