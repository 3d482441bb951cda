// What a backend promises about its arithmetic. The oracle admits every result that keeps the promise, and no other.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ulphound/core/shape.hpp"

namespace ulphound {

/// The error allowed in y = f(x): e (relative |y| + absolute + per_input |x| + growth |x y|),
/// where e is the accumulator's epsilon.
struct Budget {
  double relative = 4;
  double absolute = 0;
  double per_input = 0;
  double growth = 0;
  bool operator==(const Budget&) const = default;
};

enum class Overflow : std::uint8_t {
  natural,  ///< Floats become infinite (NaN in f8e4m3). Integer arithmetic wraps; a float out of range is undefined.
  saturate,
  undefined,
};

/// The defaults describe careful IEEE code that sums in any order, and fuses as it likes.
struct Contract {
  /// The format of sums and intermediate results. An f64 operand makes it f64.
  DType accumulator = f32;
  /// Arithmetic may round in any direction, as tensor cores do.
  bool accumulator_truncates = false;
  /// The significand bits that a product's operands keep: 11 for TF32, 0 for all.
  Index operand_precision = 0;
  /// A conversion to a narrower dtype may give either neighbour. So may a cast from a float to an integer.
  bool faithful_stores = false;
  /// The accumulator's subnormals may be read or written as 0.
  bool flushes_subnormals = false;
  /// NaN and infinity propagate as in IEEE 754, through min and max too. If not, any result that depends on one is
  /// legal.
  bool special_values = true;
  Overflow float_overflow = Overflow::natural;
  Overflow integer_overflow = Overflow::natural;
  Index integer_accumulator_bits = 64;
  /// Integers pass through the float accumulator everywhere but inside a dot product.
  bool integers_through_float = false;
  /// The sum of two neighbouring products of 8-bit integers may saturate to 16 bits. If both factors are signed, one of
  /// them first has 128 added.
  bool int8_pairs_saturate = false;
  /// The second operand of an 8-bit dot product may be rounded to even numbers.
  bool int8_weights_halved = false;
  /// An op that follows an output reads what was stored, never the unrounded value.
  bool rereads_outputs = false;
  /// The error budget of each function, by op name. An op that is not listed has the budget that its rule gives.
  std::map<std::string, Budget, std::less<>> budgets;

  /// A variance may be computed as mean(x^2) - mean(x)^2.
  bool one_pass_variance = false;
  /// A product's operands may be converted to f16, and so lose range as well as precision.
  bool operands_through_f16 = false;
  /// If over 0, products are summed in another domain, as by Winograd's algorithm or an FFT. The number is how much the
  /// transforms may amplify a rounding error (see `transform_error`), or infinity if nothing bounds that.
  double transform_growth = 0;

  /// A framework's own type promotion may pick a narrower dtype than the case does. Float operands and results, those
  /// within a composite op too, may then be rounded to these dtypes on the way, and integer results may wrap in them.
  DTypeSet passes_through{};
  /// The ops that read the result of a `cast` to a float may see the value before it was rounded.
  bool skips_casts = false;
  /// Sums and products of a few values may be reassociated, as by -ffast-math or by another formula for a gradient.
  bool regroups = false;
  /// If over 0, a matmul may quantise its first operand to 8 bits, in blocks of this many along the inner axis. A
  /// block's scale is its largest size over 127. Each result comes wholly from the quantised operand, or wholly from
  /// the operand as it is.
  Index activation_block = 0;
  /// The dtype that such a scale is stored in.
  DType activation_scale = f32;
  /// If over 0, a matmul's second operand is stored in blocks of this many, whose offsets the kernel may sum apart from
  /// their codes. `linear` and `expert_matmul` grant it by themselves for a block format, and so does
  /// `activation_block`.
  Index weight_block = 0;
  /// What a mask shuts out need not be computed, so a NaN or an infinity there may or may not show. That is a term with
  /// a factor of 0, or a score to which -inf is added. The attention ops grant it by themselves.
  bool skips_masked = false;

  bool operator==(const Contract&) const = default;
};

}  // namespace ulphound
