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

/// Step::sources for a kernel. Its name, such as "conv:any+jit:avx2", has a part for each kernel that it calls. The
/// builds for all instruction sets, and mostly both directions of a primitive, come from one source.
std::vector<std::string> sources_of(std::string primitive, std::string_view kernel);

}  // namespace ulphound::onednn
