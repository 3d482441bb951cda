// The instruction sets that oneDNN can be capped to.
#pragma once

#include <string>
#include <vector>

namespace ulphound::onednn {

/// "native", then each set that this processor has and that is short of its best.
/// It asks the processor and not the library, whose cap cannot be set once it has been asked.
std::vector<std::string> instruction_sets();

/// Caps the library, once and before any other call. Returns why it could not, or nothing.
std::string cap_instruction_set(const std::string& name);

/// Throws BadOption for a name that is no instruction set.
void check_instruction_set(const std::string& name);

/// Whether the library's integer GEMM uses VNNI under the present cap.
bool gemm_has_vnni();

}  // namespace ulphound::onednn
