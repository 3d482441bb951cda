// The shapes and the measures of the tests by tolerance.
#include "tolerances.hpp"

#include <cmath>
#include <numeric>

namespace planted {
namespace {

/// Decode, prefill and an odd one.
std::vector<Problem> model_shapes(Op op) {
  switch (op) {
    case Op::gemm: return {{.n = 1024, .k = 4096}, {.m = 128, .n = 512, .k = 1024}, {.m = 77, .n = 257, .k = 333}};
    case Op::matmul:
      return {{.batch = 8, .n = 2048, .k = 128},
              {.batch = 4, .m = 256, .n = 256, .k = 128},
              {.batch = 3, .m = 77, .n = 131, .k = 80}};
    case Op::attention:
      return {{.k = 128, .heads = 8, .key_heads = 2, .past = 2047, .causal = true},
              {.m = 256, .n = 256, .k = 128, .heads = 4, .key_heads = 2, .causal = true},
              {.batch = 2, .m = 77, .n = 131, .k = 80, .heads = 3, .key_heads = 3}};
    case Op::softmax: return {{.n = 32000}, {.m = 512, .n = 2048}, {.m = 37, .n = 1001}};
    case Op::layer_norm:
    case Op::rms_norm: return {{.n = 4096}, {.m = 512, .n = 4096}, {.m = 37, .n = 1001}};
    default: return {{.n = 11008}, {.m = 128, .n = 11008}, {.m = 37, .n = 1001}};
  }
}

bool is_close(const Outcome& outcome, double tolerance) {
  for (std::size_t i = 0; i < outcome.got.size(); ++i) {
    if (!(std::fabs(outcome.got[i] - outcome.exact[i]) <= tolerance * (1 + std::fabs(outcome.exact[i])))) return false;
  }
  return true;
}

double squared_error(const Outcome& outcome) {
  return std::inner_product(outcome.got.begin(), outcome.got.end(), outcome.exact.begin(), 0.0, std::plus(),
                            [](double got, double exact) { return (got - exact) * (got - exact); });
}

double nmse(const Outcome& outcome) {
  const std::vector<double>& exact = outcome.exact;
  return squared_error(outcome) / std::inner_product(exact.begin(), exact.end(), exact.begin(), 0.0);
}

double rms_error(const Outcome& outcome) {
  return std::sqrt(squared_error(outcome) / static_cast<double>(outcome.got.size()));
}

}  // namespace

Flags flags_by_tolerance(const Entry& entry) {
  Flags flags;
  for (Problem problem : model_shapes(entry.op)) {
    for (const Format format : {Format::f32, Format::f16, Format::bf16}) {
      problem.format = format;
      const Outcome outcome = solve(entry.op, problem, entry.variant);
      flags.allclose = flags.allclose || !is_close(outcome, format == Format::f32 ? 1e-4 : 1e-2);
      flags.nmse = flags.nmse || !(nmse(outcome) <= 5e-4);
    }
  }
  return flags;
}

WitnessErrors errors_at_witness(const Entry& entry) {
  Variant mended = entry.variant;
  mended.bug = Bug::none;
  return {rms_error(solve(entry.op, entry.witness, entry.variant)), rms_error(solve(entry.op, entry.witness, mended))};
}

}  // namespace planted
