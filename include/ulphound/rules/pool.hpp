// Rules for pooling.
#pragma once

#include <optional>

#include "ulphound/ops/pool.hpp"
#include "ulphound/rules/gathering.hpp"
#include "ulphound/rules/window.hpp"

namespace ulphound {
namespace detail {

inline Groups pool_groups(const Window& window, const Shape& x) {
  const Ints sources = tap_sources(window);
  const Index plane = element_count(spatial(x));
  const Index windows = element_count(window.each(&WindowAxis::output));
  Groups groups{x[0] * x[1] * windows, window.taps(), {}};
  groups.members.reserve(groups.count * groups.size);
  for (Index group = 0; group < groups.count; ++group) {
    for (Index tap = 0; tap < groups.size; ++tap) {
      const Index source = sources[tap * windows + group % windows];
      groups.members.push_back(source < 0 ? -1 : group / windows * plane + source);
    }
  }
  return groups;
}

template <class Pool, Growth growth>
struct PoolRule {
  static constexpr Traits traits{"pool", 10, growth};

  static std::optional<Proposal> propose(Draw& draw) {
    const std::optional<Shape> x = draw_image(draw);
    if (!x) return std::nullopt;
    Pool op;
    op.kernel_shape = draw_window(draw, spatial(*x), op);
    op.ceil_mode = draw.now("ceil_mode", 0.25);
    if constexpr (growth == Growth::averages) op.count_include_pad = draw.random.chance(0.5);
    return Proposal{attributes_of(op), {*x}};
  }

  static Pool respell(const Pool& op, const Operands& in) { return with_stated_pads(op, op.window(in[0].shape)); }
};

}  // namespace detail

template <>
struct Rule<MaxPool> : detail::PoolRule<MaxPool, Growth::selects> {
  static Bound reference(const MaxPool& op, const Evaluation& in) {
    return detail::group_maxima(detail::pool_groups(op.window(in.shape(0)), in.shape(0)), in);
  }
};

template <>
struct Rule<AveragePool> : detail::PoolRule<AveragePool, Growth::averages> {
  static Bound reference(const AveragePool& op, const Evaluation& in) {
    const Window window = op.window(in.shape(0));
    const Shape windows = window.each(&WindowAxis::output);
    Ints divisors(element_count(windows), 1);
    for (Index i = 0; i < std::ssize(divisors); ++i) {
      const Ints o = coordinates_of(i, windows);
      for (std::size_t axis = 0; axis < o.size(); ++axis) divisors[i] *= op.counted(window.axes[axis], o[axis]);
    }
    return detail::means(detail::group_sums(detail::pool_groups(window, in.shape(0)), in),
                         take(divisors, broadcast_positions(windows, in.result().shape)), in.arithmetic());
  }
};

}  // namespace ulphound
