// Binary floating-point formats: rounding to them, and their bit patterns.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace ulphound {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

enum class Rounding : std::uint8_t { nearest_even, down, up, toward_zero };

/// 2^e, for e in the normal range of a double.
constexpr double power_of_two(int e) { return std::bit_cast<double>(static_cast<std::uint64_t>(e + 1023) << 52); }

inline double round_to_integer(double x, Rounding rounding) {
  switch (rounding) {
    case Rounding::down: return std::floor(x);
    case Rounding::up: return std::ceil(x);
    case Rounding::toward_zero: return std::trunc(x);
    default: return std::rint(x);
  }
}

struct FloatFormat {
  int bits = 0;
  int precision = 0;     ///< Significand bits, the hidden one included.
  int min_exponent = 0;  ///< Of the smallest normal number.
  double max = 0;
  bool has_infinity = true;  ///< If not, the top exponent holds numbers, and only all ones is NaN.

  double epsilon() const { return power_of_two(1 - precision); }
  double min_normal() const { return power_of_two(min_exponent); }

  /// The distance from |x| to the next larger number of the format.
  double spacing(double x) const { return power_of_two(exponent_of(x)) * epsilon(); }

  /// Rounds as if the exponent had no upper limit: what overflow gives is a matter for the contract.
  double round(double x, Rounding rounding = Rounding::nearest_even) const {
    if (bits == 64 || x == 0 || !std::isfinite(x)) return x;
    // The commonest call by far. Subnormals stay out of it, as a library may have set the processor to flush them.
    if (precision == 24 && rounding == Rounding::nearest_even && std::fabs(x) >= 0x1p-126 && std::fabs(x) <= max) {
      return static_cast<float>(x);
    }
    const double step = spacing(x);
    // The quotient of a tiny x by a step above 1 cannot underflow, as such an x has a tiny step.
    return round_to_integer(x / step, rounding) * step;
  }

  /// The bits of the number nearest to x. Overflow gives infinity, or NaN where the format has none.
  std::uint64_t encode(double x) const {
    if (bits == 64) return std::bit_cast<std::uint64_t>(std::isnan(x) ? not_a_number : x);
    const std::uint64_t nan = has_infinity ? top_exponent() | (hidden_bit() >> 1) : sign_bit() - 1;
    if (std::isnan(x)) return nan;
    const std::uint64_t sign = std::signbit(x) ? sign_bit() : 0;
    const double size = std::fabs(round(x));
    if (size > max) return has_infinity ? sign | top_exponent() : nan;
    // The hidden bit of a normal number carries into the exponent field, which supplies the bias's last 1.
    const auto binades = static_cast<std::uint64_t>(exponent_of(size) - min_exponent);
    return sign | (binades * hidden_bit() + static_cast<std::uint64_t>(size / spacing(size)));
  }

  double decode(std::uint64_t pattern) const {
    if (bits == 64) return std::bit_cast<double>(pattern);
    const double sign = (pattern & sign_bit()) != 0 ? -1 : 1;
    const std::uint64_t rest = pattern & (sign_bit() - 1);
    if (has_infinity && rest == top_exponent()) return sign * infinity;
    if (has_infinity ? rest > top_exponent() : rest == sign_bit() - 1) return not_a_number;
    const auto field = static_cast<int>(rest >> (precision - 1));
    const std::uint64_t significand = (rest & (hidden_bit() - 1)) | (field == 0 ? 0 : hidden_bit());
    return sign * static_cast<double>(significand) * power_of_two(min_exponent + std::max(field, 1) - precision);
  }

 private:
  int exponent_of(double x) const {
    return std::max(static_cast<int>((std::bit_cast<std::uint64_t>(x) >> 52) & 0x7ff) - 1023, min_exponent);
  }
  std::uint64_t sign_bit() const { return std::uint64_t{1} << (bits - 1); }
  std::uint64_t hidden_bit() const { return std::uint64_t{1} << (precision - 1); }
  std::uint64_t top_exponent() const { return sign_bit() - hidden_bit(); }
};

}  // namespace ulphound
