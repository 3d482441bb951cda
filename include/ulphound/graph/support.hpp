// What a backend says that it supports. The generator draws mostly from this.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "ulphound/graph/graph.hpp"

namespace ulphound {

/// Any choice of one dtype from each set is supported. Operands past the last set use the last.
struct Signature {
  std::string op;
  std::vector<DTypeSet> operands;
  DTypeSet result;

  DTypeSet operand(std::size_t slot) const { return operands[std::min(slot, operands.size() - 1)]; }
  bool admits(const Graph& graph, const Node& node, DType stored) const {
    bool fits = op == node.op && result.has(stored);
    for (std::size_t slot = 0; fits && slot < node.operands.size(); ++slot) {
      fits = !node.has_operand(slot) || operand(slot).has(graph.type(node.operands[slot]).dtype);
    }
    return fits;
  }

  bool operator==(const Signature&) const = default;
};

/// The layouts that a backend takes, beside row-major.
struct LayoutSupport {
  bool permuted = true;
  bool gaps = true;
  bool offsets = true;
  bool zero_strides = true;
  bool negative_strides = true;
  bool blocked = false;
  bool any = false;
  bool operator==(const LayoutSupport&) const = default;
};

struct Support {
  /// A composite op that is not listed is still drawn if the ops of its expansion are listed.
  std::vector<Signature> signatures;
  LayoutSupport layouts;
  /// Ops that take only matrices as BLAS does: not blocked, with contiguous rows or, for an operand, columns.
  std::vector<std::string> blas_ops;
  /// The backend has a graph optimiser, so it matters which op follows which.
  bool rewrites_graphs = false;
  /// Ops that the backend has in only a few forms, such as 2-D pooling alone. Refusing most cases of such an op does
  /// not count as too little checking.
  std::vector<std::string> partial_ops{};
  /// The most axes that a tensor may have.
  Index highest_rank = max_rank;
  /// Its kernels have conditions that nothing here can state, so it is asked about each case that is drawn.
  bool has_conditions = false;
  bool operator==(const Support&) const = default;
};

/// A run option, such as a thread count or an instruction set.
struct OptionSpec {
  std::string name;
  std::vector<std::string> values;  ///< What the generator draws from. The first is the default.
  bool per_process = false;         ///< Fixed once a worker has started, so each value has a worker of its own.
  /// Those of `values` that few users run with. A fault that needs one is not ranked as `ordinary`.
  std::vector<std::string> rare_values{};
  bool operator==(const OptionSpec&) const = default;
};

}  // namespace ulphound
