// The op table of a test. With ULPHOUND_COMPILED, which the target ulphound::compiled sets, it comes from a library.
#pragma once

#include <vector>

#include "ulphound/backend/kernels.hpp"

#ifdef ULPHOUND_COMPILED
#define ULPHOUND_INLINE
#else
#define ULPHOUND_INLINE inline
#endif

namespace ulphound {
namespace detail {

ULPHOUND_INLINE const OpTable& built_in_ops();

}  // namespace detail

/// The built-in ops, those that the backend defines if it is a `Kernels`, and any others.
inline OpTable ops_of(const Backend& backend, const std::vector<Op>& others = {}) {
  OpTable table = detail::built_in_ops();
  if (const auto* kernels = dynamic_cast<const Kernels*>(&backend)) {
    for (const Op& op : kernels->own_ops()) table.add(op);
  }
  for (const Op& op : others) table.add(op);
  return table;
}

}  // namespace ulphound

#if !defined(ULPHOUND_COMPILED) || defined(ULPHOUND_COMPILING_TABLE)
#include "ulphound/rules/table.hpp"

// NOLINTNEXTLINE(misc-definitions-in-headers): it is inline, or else only the library's one file gets here.
ULPHOUND_INLINE const ulphound::OpTable& ulphound::detail::built_in_ops() { return standard_ops(); }
#endif
