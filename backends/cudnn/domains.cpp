// The table of such operands.
#include "domains.hpp"

#include <array>
#include <cmath>
#include <limits>

namespace ulphound::cudnn {
namespace {

/// Each is about the second operand of a function that does not commute, which is never fused and so is in memory.
struct Exclusion {
  std::string_view op;
  bool (*excludes)(double);
  const char* cause;
};

/// The front end makes this the upper clip of every relu.
bool reaches_upper_clip(double x) { return x == std::numeric_limits<float>::max(); }

constexpr std::array exclusions{
    // The CUDA Math API says so of __fdividef, which is what the library's generated kernels divide with.
    Exclusion{"div", [](double x) { return std::isfinite(x) && std::fabs(x) > 0x1p126; },
              "cuDNN's div gives 0 for a divisor over 2^126"},
    Exclusion{"relu_grad", reaches_upper_clip, "cuDNN's relu is clipped at the largest f32, and has no slope there"},
    Exclusion{"leaky_relu_grad", reaches_upper_clip,
              "cuDNN's relu is clipped at the largest f32, and has no slope there"}};

}  // namespace

void require_within_domains(const Plan& plan, const std::function<Tensor(const View&)>& elements_of) {
  for (const Node& node : plan.graph().nodes) {
    const auto* const found = std::ranges::find(exclusions, node.op, &Exclusion::op);
    if (found == exclusions.end()) continue;
    const Tensor operand = elements_of(plan.operand(node, 1));
    for (Index i = 0; i < operand.count(); ++i) {
      if (found->excludes(operand.real(i))) refuse("{}", found->cause);
    }
  }
}

}  // namespace ulphound::cudnn
