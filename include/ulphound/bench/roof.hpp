// The roofline model: the least time that some work can take on a machine, and what limits it.
#pragma once

#include <algorithm>
#include <string_view>

#include "ulphound/bench/work.hpp"

namespace ulphound {

/// All rates are for one second. Any that is unknown is 0.
struct Roof {
  double flops = 0;
  double bandwidth = 0;  ///< Of where the data lies: in a cache, if it is warm and fits.
  double memory_bandwidth = 0;

  bool is_known() const { return flops > 0 && bandwidth > 0; }
  double least_seconds(const Work& work) const { return std::max(work.flops / flops, work.bytes / bandwidth); }

  std::string_view limit_on(const Work& work) const {
    if (work.flops / flops >= work.bytes / bandwidth) return "compute";
    return bandwidth > memory_bandwidth ? "cache" : "memory";
  }
};

inline constexpr std::string_view over_the_peak =
    "A share over 100% means that the kernel does less than was counted (it skips taps on padding, or inputs between "
    "strides), that it has more threads than its option says or streams faster than a plain loop, or that the machine "
    "was busy while its peak was measured.";

}  // namespace ulphound
