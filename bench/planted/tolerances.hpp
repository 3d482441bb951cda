// Tests by tolerance, as the authors of such kernels run them, and the test of a bug's witness.
#pragma once

#include "catalogue.hpp"

namespace planted {

struct Flags {
  bool allclose = false;
  bool nmse = false;
};

/// Runs three shapes of a model in each format, on normal data.
Flags flags_by_tolerance(const Entry& entry);

/// Root mean squares of the error from f64.
struct WitnessErrors {
  double with_bug = 0;
  double without = 0;

  /// By more than another order of rounding would give.
  bool differ() const { return std::isfinite(without) && !(with_bug <= 1.25 * without); }
};

WitnessErrors errors_at_witness(const Entry& entry);

}  // namespace planted
