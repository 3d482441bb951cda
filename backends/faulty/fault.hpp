// A planted fault, and the catalogue of them.
#pragma once

#include <string_view>
#include <vector>

#include "call.hpp"

namespace ulphound::faulty {

/// The size of the smallest case that shows a fault, with a leaf of its own for each operand. It follows from the
/// trigger, and is no record of what the shrinker reached.
struct Minimum {
  Index ops = 1;
  Index elements = 0;
};

struct Fault {
  std::string_view name;
  std::string_view what;
  std::vector<std::string_view> ops;  ///< The kernels that have it.
  Minimum minimum;
  /// Sees each node of those ops before it runs, and leaves it alone unless the trigger holds.
  void (*act)(Call&) = nullptr;
  bool needs_invalid_node = false;  ///< Such a fault sees only those. The others see only valid ones.
};

/// Faults of a kind that real backends have.
struct Kind {
  std::string_view name;
  std::vector<Fault> faults;
};

Kind window_faults();
Kind gradient_faults();
Kind layout_faults();
Kind aliasing_faults();
Kind fusion_faults();
Kind threshold_faults();
Kind tail_faults();
Kind degenerate_faults();
Kind special_value_faults();
Kind integer_faults();
Kind accumulation_faults();
Kind precision_faults();
Kind thread_faults();
Kind cache_faults();
Kind dtype_faults();
Kind compilation_faults();
Kind indexing_faults();
Kind argument_faults();
Kind model_faults();

const std::vector<Kind>& catalogue();

/// Ops that share one kernel template, and so its faults.
inline const std::vector<std::string_view> activations{"relu", "sigmoid", "tanh", "gelu", "exp"};
inline const std::vector<std::string_view> arithmetic{"add", "sub", "mul", "div"};
inline const std::vector<std::string_view> pools{"max_pool", "average_pool"};
inline const std::vector<std::string_view> reductions{"reduce_sum", "reduce_mean", "reduce_max"};

}  // namespace ulphound::faulty
