// Runs ulphound's default check on one kernel.
#pragma once

#include <string_view>

#include "kernels.hpp"

namespace planted {

/// Prints the check's text, and returns its status.
int check(std::string_view name, Op op, const Variant& variant);

}  // namespace planted
