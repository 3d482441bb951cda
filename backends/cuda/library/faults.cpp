// Each planted fault is one edit, as a regular expression and what replaces it.
#include "faults.hpp"

#include <array>
#include <regex>

#include "ulphound/util/error.hpp"

namespace ulphound::cuda::library {
namespace {

constexpr auto faults = std::to_array<Fault>({
    {"missing-barrier", R"(__syncthreads\(\);  // Nobody reads)", "// Nobody reads"},
    {"missing-tail-guard", R"(if \(i >= shape\.count\) return;)", ""},
    {"trap-in-tail", R"(if \(i >= shape\.count\) return;)", "if (i == shape.count && i % 4 == 3) __trap();\n    $&"},
    {"endless-tail", R"(if \(i >= shape\.count\) return;)",
     "while (i == shape.count && i % 4 == 3) __nanosleep(1);\n    $&"},
    {"wrong-dilation", R"(tap\.at\[i\] \* axes\[i\]\.dilation)", "tap.at[i] * axes[2].dilation"},
    {"lost-update", R"(atomicAdd\(target, update\);)", "*target += update;"},
    // As in jrender's issue 10: a fallback for GPUs before sm_60, with no test of the architecture around it.
    {"redefined-atomic-add", R"(struct Replace \{)",
     "__device__ double atomicAdd(double* target, double update) {\n"
     "  const double old = *target;\n"
     "  join_into(target, update, [](double a, double b) { return a + b; });\n"
     "  return old;\n"
     "}\n\n$&"},
    // As in Jittor's issue 328: a one-element tensor gets no strides, but one path of the generator asks for them.
    {"undeclared-stride", R"((x\d+)\[0\](;[^}]*offset\())", "$1[offset(i, shape, $1_strides)]$2"},
    // NVRTC has none of the host's headers.
    {"host-header", "using Integer =", "#include <cmath>\n$&"},
});

}  // namespace

std::string Fault::planted_in(const std::string& text) const {
  return std::regex_replace(text, std::regex(pattern), replacement);
}

const Fault& fault_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Fault& fault : faults) {
    if (fault.name == name) return fault;
    names.emplace_back(fault.name);
  }
  throw InputError(ulphound::unknown_name("fault", name, names));
}

}  // namespace ulphound::cuda::library
