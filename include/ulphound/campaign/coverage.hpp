// What a campaign's cases reached: each op by dtype, each kernel, and each sort of fusion.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ulphound/campaign/fusions.hpp"
#include "ulphound/graph/support.hpp"
#include "ulphound/run/result.hpp"

namespace ulphound {

/// Cases by their verdict, with all the faults as one.
struct OutcomeCounts {
  Index pass = 0;
  Index inconclusive = 0;
  Index unchecked = 0;
  Index unsupported = 0;
  Index fault = 0;

  static constexpr std::array<std::pair<const char*, Index OutcomeCounts::*>, 5> fields() {
    return {{{"pass", &OutcomeCounts::pass},
             {"inconclusive", &OutcomeCounts::inconclusive},
             {"unchecked", &OutcomeCounts::unchecked},
             {"unsupported", &OutcomeCounts::unsupported},
             {"fault", &OutcomeCounts::fault}}};
  }

  Index& operator[](Verdict verdict) {
    for (const auto& [name, field] : fields()) {
      if (name == name_of(verdict)) return this->*field;
    }
    return is_fault(verdict) ? fault : unchecked;
  }

  Index total() const { return pass + inconclusive + unchecked + unsupported + fault; }
  /// The cases whose verdict satisfies `is_checked`.
  Index checked(bool only_compiles) const { return pass + fault + (only_compiles ? unchecked : 0); }

  OutcomeCounts& operator+=(const OutcomeCounts& other) {
    for (const auto& [name, field] : fields()) this->*field += other.*field;
    return *this;
  }
  bool operator==(const OutcomeCounts&) const = default;
};

/// The cases that hold an op. A case counts under every dtype that the op reads or writes in it, so `all` is not the
/// sum of `by_dtype`.
struct OpCoverage {
  OutcomeCounts all;
  std::map<DType, OutcomeCounts> by_dtype;
  bool operator==(const OpCoverage&) const = default;
};

struct KernelRuns {
  Index runs = 0;
  Index passed = 0;  ///< The runs that were part of a case that passed.

  KernelRuns& operator+=(const KernelRuns& other) {
    runs += other.runs;
    passed += other.passed;
    return *this;
  }
  bool operator==(const KernelRuns&) const = default;
};

struct Coverage {
  /// A backend that generates its kernels can name a new one in every case.
  static constexpr std::size_t max_kernels = 2000;
  static constexpr std::size_t max_label_bytes = 200;

  std::map<std::string, OpCoverage, std::less<>> ops;
  std::map<std::string, KernelRuns, std::less<>> kernels;  ///< By Step::label.
  KernelRuns unlisted;                                     ///< Of the kernels that came after `kernels` was full.
  Fusions fusions;                                         ///< In the cases that were checked.

  void add(const Case& which, const Result& result) {
    std::map<std::string_view, DTypeSet> held;
    for (const Node& node : which.graph.nodes) {
      if (node.is_leaf()) continue;
      DTypeSet& dtypes = held[node.op];
      for (const Ints* ids : {&node.operands, &node.results}) {
        for (const ValueId id : *ids) {
          if (id != omitted) dtypes = dtypes | DTypeSet{which.graph.type(id).dtype};
        }
      }
    }
    for (const auto& [name, dtypes] : held) {
      OpCoverage& op = ops[std::string(name)];
      ++op.all[result.verdict];
      for (const DType dtype : dtypes.members()) ++op.by_dtype[dtype][result.verdict];
    }
    for (const Step& step : result.steps) add_runs(step.label(), {1, result.verdict == Verdict::pass ? 1 : 0});
    for (const std::string& label : result.other_kernels) add_runs(label, {1, 1});
  }

  void add_runs(std::string_view label, const KernelRuns& runs) {
    label = label.substr(0, max_label_bytes);
    auto found = kernels.find(label);
    if (found == kernels.end() && kernels.size() < max_kernels) found = kernels.emplace(label, KernelRuns{}).first;
    (found == kernels.end() ? unlisted : found->second) += runs;
  }

  Coverage& operator+=(const Coverage& other) {
    for (const auto& [name, theirs] : other.ops) {
      OpCoverage& op = ops[name];
      op.all += theirs.all;
      for (const auto& [dtype, counts] : theirs.by_dtype) op.by_dtype[dtype] += counts;
    }
    for (const auto& [label, runs] : other.kernels) add_runs(label, runs);
    unlisted += other.unlisted;
    fusions += other.fusions;
    return *this;
  }
  bool operator==(const Coverage&) const = default;
};

}  // namespace ulphound
