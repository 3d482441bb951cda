// Draws the cases that one kernel takes.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "ulphound/backend/kernels.hpp"
#include "ulphound/generate/generator.hpp"

namespace ulphound::detail {

/// Each has one node: kernels run one at a time on stored tensors, so a longer graph would test nothing more.
class KernelCases {
 public:
  KernelCases(const Kernels& kernels, const KernelRecord& kernel, const OpTable& ops, DTypeSet dtypes)
      : kernel_(&kernel),
        has_rivals_(std::ranges::count(kernels.records(), kernel.op(), &KernelRecord::op) > 1),
        generate_(ops, {{{kernel.op()}, dtypes, 1, 1}, {{{}, kernel.support()}}, {}, kernels.contract.special_values}) {
  }

  /// A requirement is any code, so the only way to meet it is to draw until it holds.
  Case operator()(std::uint64_t seed, Index index) const {
    constexpr Index most_draws = 20000;
    std::string objection;
    for (Index draw = 0; draw < most_draws; ++draw) {
      Case drawn = any_case(mix(seed, static_cast<std::uint64_t>(index)), draw);
      objection = kernel_->objection(drawn.graph, drawn.graph.nodes.back());
      if (!objection.empty()) continue;
      if (has_rivals_) drawn.options[kernel_option] = kernel_->name;
      return drawn;
    }
    reject(
        "kernel {} took none of {} cases in a row (the last for {}): loosen its requirements, or give it cases "
        "from a CaseBuilder and set `cases` to 0",
        kernel_->name, most_draws, objection);
  }

 private:
  Case any_case(std::uint64_t seed, Index draw) const {
    try {
      return generate_(seed, draw);
    } catch (const InputError&) {
      reject(
          "kernel {}: {} has no valid node in these dtypes; where they differ, give a set for each operand and one "
          "for the result: on<Op>({{{{f32}}, {{i64}}}}, {{f32}}, ...)",
          kernel_->name, kernel_->op());
    }
  }

  const KernelRecord* kernel_;
  bool has_rivals_;
  Generator generate_;
};

}  // namespace ulphound::detail
