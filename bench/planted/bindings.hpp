// Gives a kernel to ulphound.
#pragma once

#include <ulphound/backend/kernels.hpp>

#include "kernels.hpp"

namespace planted {

void add_kernel(ulphound::Kernels& kernels, Op op, const Variant& variant);

}  // namespace planted
