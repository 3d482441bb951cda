// Plain loop nests, for faults that lie inside a kernel. They compute in doubles, and give the call its result.
#pragma once

#include <functional>
#include <span>

#include "call.hpp"
#include "ulphound/ops/conv.hpp"
#include "ulphound/ops/matmul.hpp"
#include "ulphound/ops/reduce.hpp"

namespace ulphound::faulty {

using Line = std::span<const double>;

/// One product of a convolution, which a fault may change.
struct Term {
  Index image = 0;
  Index channel = 0;  ///< Of the forward input.
  Index filter = 0;
  Index weights = 0;  ///< The filter whose weights are used.
  Index window = 0;   ///< Its position in a plane of the forward output.
  Index source = 0;   ///< The position that it reads in a plane of the forward input.
  bool dropped = false;
};

/// Any of the four convolution ops.
ConvGeometry geometry_of(const Call& call);
void convolve(Call& call, const ConvGeometry& conv, const std::function<void(Term&)>& alter = {});

/// Whether some tap of a window, given by its position in the output, meets padding; and whether all do.
bool touches_padding(const Window& window, Index position);
bool is_only_padding(const Window& window, Index position);

/// A matmul's inner extent.
inline Index depth(const Call& call) { return call.shape(0).back(); }
/// A matmul, where `dot` is given a row, a column and the column's number.
void multiply(Call& call, const std::function<double(Line, Line, Index)>& dot);
double dot(Line a, Line b);

/// How many elements a reduction gathers into each result.
inline Index terms(const Call& call) { return call.count(0) / call.result().type.count(); }
/// The positions of a tensor's elements, with those of each result side by side.
Ints grouped_positions(const Shape& shape, const Reduction& over);
void reduce(Call& call, const std::function<double(Line)>& fold);
double sum(Line x);

/// The extent of the axis that an op such as softmax works along.
Index line_length(const Call& call);
void map_lines(Call& call, const std::function<void(std::span<double>)>& change);

/// Changes each element of a tensor.
void map(Tensor& tensor, const std::function<double(double)>& change);
/// An elementwise op of one operand.
void apply(Call& call, const std::function<double(double)>& function);

inline double rounded(double x, DType dtype) { return format_of(dtype).decode(format_of(dtype).encode(x)); }

}  // namespace ulphound::faulty
