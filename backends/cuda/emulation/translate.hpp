// The two pieces of CUDA syntax that no macro can turn into C++: `<<<...>>>` and `extern __shared__`.
#pragma once

#include <string>

#include "runtime/toolchain.hpp"

namespace ulphound::cuda::detail {

/// The text with its comments, literals and line markers turned to spaces, so that a search finds only code.
std::string only_code(std::string text);

/// The text with those two rewritten for the shim. Every line keeps its number.
std::string translated(std::string text);

/// What the emulator lacks, from the C++ compiler's complaint about a kernel.
std::string obstacle_in(const Refusal& refusal);

}  // namespace ulphound::cuda::detail
