// The liberties that a correct backend may take. The options vary them, so that the oracle meets each.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "ulphound/backend/backend.hpp"

namespace ulphound::eigen {

enum class Order : std::uint8_t {
  vectorised,
  backward,  ///< From the last term to the first, starting at the bias.
  pairwise,
};

struct Style {
  Order order = Order::vectorised;
  bool fma = false;
  bool fuses = false;  ///< Hidden floats are not rounded to their dtypes.
  bool in_place = false;

  static const std::vector<OptionSpec>& options() {
    static const std::vector<OptionSpec> all{{"order", {"vectorised", "backward", "pairwise"}},
                                             {"fma", {"0", "1"}},
                                             {"fuse", {"0", "1"}},
                                             {"in_place", {"0", "1"}}};
    return all;
  }

  static Style of(const Run& run) {
    const auto choice = [&](std::size_t which) { return run.choice(options()[which]); };
    return {static_cast<Order>(choice(0)), choice(1) == 1, choice(2) == 1, choice(3) == 1};
  }

  /// Whether sums are left to Eigen.
  bool is_plain() const { return order == Order::vectorised && !fma; }

  /// `start` plus `count` products. `factors(i)` gives a pair.
  template <class T, class Factors>
  T sum(Index count, T start, const Factors& factors, Index first = 0) const {
    if (order == Order::pairwise && count > 2) {
      return sum(count / 2, start, factors, first) + sum(count - count / 2, T{0}, factors, first + count / 2);
    }
    for (Index step = 0; step < count; ++step) {
      const auto [a, b] = factors(first + (order == Order::backward ? count - 1 - step : step));
      if constexpr (std::is_floating_point_v<T>) {
        start = fma ? std::fma(a, b, start) : start + a * b;
      } else {
        start += a * b;
      }
    }
    return start;
  }
};

}  // namespace ulphound::eigen
