// Gives a thread the default floating-point environment for a while.
#pragma once

#include <cfenv>

namespace ulphound::detail {

/// A program that is linked with -ffast-math flushes subnormals in all its threads. Its worker may, but no oracle.
class PlainArithmetic {
 public:
  PlainArithmetic() {
    std::fegetenv(&before_);
    std::fesetenv(FE_DFL_ENV);
  }
  PlainArithmetic(const PlainArithmetic&) = delete;
  PlainArithmetic& operator=(const PlainArithmetic&) = delete;
  ~PlainArithmetic() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

}  // namespace ulphound::detail
