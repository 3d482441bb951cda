// What an op's `infer` sees: the types of its operands, and a way to state which extents are tied.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include "ulphound/graph/graph.hpp"

namespace ulphound {

/// Two extents that must be equal.
struct Tie {
  Index a = 0;
  Index b = 0;
};

class Operands {
 public:
  /// With `ties`, a broken tie is recorded like any other and is no error, so that the shrinker can mend it.
  Operands(const Graph& graph, const Node& node, std::vector<Tie>* ties = nullptr)
      : graph_(graph), node_(node), ties_(ties) {}

  std::size_t size() const { return node_.operands.size(); }
  bool has(std::size_t slot) const { return node_.has_operand(slot); }
  const Type& operator[](std::size_t slot) const { return graph_.type(node_.operands[slot]); }

  /// States that two extents are equal, and returns the first.
  Index same(Index a, Index b, std::string_view what) {
    if (ties_ != nullptr) {
      ties_->push_back({a, b});
    } else {
      require(a == b, "{} differ: {} and {}", what, a, b);
    }
    return a;
  }

  /// NumPy's broadcast of two shapes.
  Shape broadcast(Shape a, Shape b) {
    if (a.size() < b.size()) std::swap(a, b);
    b.insert(b.begin(), a.size() - b.size(), 1);
    for (std::size_t axis = 0; axis < a.size(); ++axis) {
      // Every axis states a tie, so that a tie keeps its place in the list when an extent becomes 1.
      const Index left = a[axis] == 1 ? b[axis] : a[axis];
      a[axis] = same(left, b[axis] == 1 ? left : b[axis], "the extents to broadcast");
    }
    return a;
  }

  /// States how many terms each element of the result gathers, which gives the op's cost.
  void gathers(Index terms) { terms_ = terms; }
  Index terms() const { return terms_; }

 private:
  const Graph& graph_;
  const Node& node_;
  std::vector<Tie>* ties_;
  Index terms_ = 1;
};

/// An axis counted from the front; a negative one counts from the back.
inline Index resolve_axis(Index axis, Index rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

/// The result dtype of a function that has no integer form.
constexpr DType float_result(DType operand) { return is_float(operand) ? operand : f32; }

/// The result dtype of a dot product. 8-bit integers give i32.
constexpr DType product_result(DType a, DType b) {
  const DType both = promote(a, b);
  return is_float(both) ? both : promote(both, i32);
}

}  // namespace ulphound
