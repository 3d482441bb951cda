// What came of checking a case.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ulphound/oracle/judge.hpp"
#include "ulphound/run/executor.hpp"

namespace ulphound {

/// The range of magnitudes in some tensors, and whether they hold special values.
struct ValueRange {
  double least = 0;  ///< The smallest magnitude that is not 0.
  double greatest = 0;
  bool infinity = false;
  bool nan = false;

  /// It reads only the first elements of a large tensor, so the true range may be wider.
  void add(const Tensor& tensor) {
    for (Index i = 0, count = std::min<Index>(tensor.count(), 256); i < count; ++i) {
      const double size = std::fabs(tensor.real(i));
      *this += std::isfinite(size) ? ValueRange{size, size} : ValueRange{0, 0, std::isinf(size), std::isnan(size)};
    }
  }

  ValueRange& operator+=(const ValueRange& other) {
    if (other.least > 0 && (least == 0 || other.least < least)) least = other.least;
    greatest = std::max(greatest, other.greatest);
    infinity = infinity || other.infinity;
    nan = nan || other.nan;
    return *this;
  }
};

/// All that it takes to judge a run again.
struct JudgedRun {
  Graph graph;
  std::vector<Tensor> leaves;
  std::vector<Tensor> outputs;
  std::vector<Contract> contracts;  ///< One for each node.
  Judgement judgement;

  const Tensor& output(ValueId id) const { return outputs[graph.output_slot(id)]; }
};

/// A `Reply` after judging: the verdict on one case from a `Checker`, with the kernels that ran and the evidence.
struct Result : Judgement {
  std::string buffer;  ///< For `memory`: the name of the damaged buffer.
  Harm harm;
  Index elements = 0;  ///< Of the output that is wrong.
  std::vector<Step> steps;
  std::vector<Step> suspects;  ///< The steps that may be at fault, in the order in which they ran.
  Evidence evidence;
  std::string pinned_kernel;
  std::string circumstance;  ///< Of a fault in a trial: which of its runs failed.
  Placement placement = Placement::end;
  std::set<std::string> trials{};                 ///< Those that the case asked for, and that could be made.
  std::shared_ptr<const JudgedRun> judged_run{};  ///< For a value outside its bounds.
  std::set<std::string> other_kernels{};  ///< The labels of the kernels that ran beside the first choice, and passed.

  ValueRange values{};  ///< Of the leaves.
  Index probes = 0;     ///< How many times the case ran again on probe data, without fault.

  bool is_fault() const { return ulphound::is_fault(verdict); }

  /// The kernels that the library offered beside those that it ran.
  std::set<std::string> alternatives() const {
    std::set<std::string> names;
    for (const Step& step : steps) names.insert(step.alternatives.begin(), step.alternatives.end());
    return names;
  }
};

}  // namespace ulphound
