// Named, seeded data. The values are part of case format 1: to change a fill, add one with a new name.
//
// An element depends on the seed and its coordinates alone, so a tensor keeps its surviving values when it shrinks.
// Only `ramp` and the planted value of `special` depend on the shape. No step rounds differently between machines.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "ulphound/core/random.hpp"
#include "ulphound/core/tensor.hpp"

namespace ulphound {

struct Fill {
  enum class Kind : std::uint8_t {
    ramp,      ///< 1, 2, 3, ..., starting again before the dtype runs out of exact integers.
    unit,      ///< 1 and -1.
    small,     ///< 1 to 4, of either sign.
    wide,      ///< Odd integers of up to `bits` bits.
    positive,  ///< Between 0.5 and 1.5; for integers, 1 to 100.
    normal,    ///< Bell-shaped, with mean 0 and deviation 1; for integers, deviation 16.
    sparse,    ///< `normal` at a share `density` of the elements, else 0.
    full,      ///< The whole range of an integer, edges favoured; for floats, half of the exponent range.
    special,   ///< `normal` with one NaN, infinity, -0 or subnormal.
    index,     ///< Integers from 0 up to, and not including, `scale`.
  };

  Kind kind = Kind::small;
  std::uint64_t seed = 0;
  double scale = 1;  ///< Each value is multiplied by `scale`, moved by `offset`, and rounded to the dtype.
  double offset = 0;
  Index bits = 12;
  double density = 0.125;

  bool operator==(const Fill&) const = default;
};

inline constexpr std::array<std::string_view, 10> fill_names{"ramp",   "unit",   "small", "wide",    "positive",
                                                             "normal", "sparse", "full",  "special", "index"};

inline std::string_view name_of(Fill::Kind kind) { return fill_names[static_cast<std::size_t>(kind)]; }

inline Fill::Kind parse_fill(std::string_view name) {
  const auto* found = std::ranges::find(fill_names, name);
  if (found == fill_names.end())
    throw InputError(detail::unknown_name("fill", name, {fill_names.begin(), fill_names.end()}));
  return static_cast<Fill::Kind>(found - fill_names.begin());
}

namespace detail {

/// The sum of four uniform draws, which never leaves +-3.5.
inline double bell(Random& random) {
  std::int64_t sum = 0;
  for (int i = 0; i < 4; ++i) sum += static_cast<std::int64_t>(random.next()) / 8;
  return static_cast<double>(sum) * (0x1p-60 * 0.8660254037844386);
}

/// Any integer of the dtype; half of the time, one beside the place where some narrower type gives out.
inline std::int64_t full_range_integer(Random& random, DType dtype) {
  if (dtype == boolean) return random.between(0, 1);
  if (random.chance(0.5)) return static_cast<std::int64_t>(random.next());
  const int bits = 8 * static_cast<int>(size_of(dtype));
  const int edge = std::min(random.pick({7, 8, 24, 31, 53, 63}), dtype == u8 ? bits : bits - 1);
  const std::uint64_t near = (std::uint64_t{1} << edge) + static_cast<std::uint64_t>(random.between(-2, 1));
  return static_cast<std::int64_t>(random.chance(0.5) ? near : 0 - near);
}

inline double base_value(const Fill& fill, DType dtype, Index position, Random& random) {
  const bool real = is_float(dtype);
  const bool negative = random.chance(0.5);
  if (dtype == boolean) return static_cast<double>(fill.kind == Fill::Kind::ramp ? position % 3 != 2 : negative);
  // A branch here would be mispredicted half of the time.
  const double sign = 1 - 2 * static_cast<int>(negative && dtype != u8);
  const int precision = real ? format_of(dtype).precision : 8 * static_cast<int>(size_of(dtype)) - 1;
  switch (fill.kind) {
    case Fill::Kind::ramp: return static_cast<double>(1 + position % (precision < 7 ? 7 : precision < 12 ? 31 : 251));
    case Fill::Kind::unit: return sign;
    case Fill::Kind::small: return sign * static_cast<double>(random.between(1, 4));
    case Fill::Kind::wide:
      return sign * static_cast<double>(random.next() >> (64 - std::min<Index>({fill.bits, precision, 53})) | 1);
    case Fill::Kind::positive: return real ? 0.5 + random.fraction() : static_cast<double>(random.between(1, 100));
    case Fill::Kind::full: {
      const int reach = -format_of(dtype).min_exponent / 4;
      const auto exponent = static_cast<int>(random.between(-reach, reach));
      return sign * std::ldexp(1 + random.fraction(), exponent);
    }
    default: {
      if (fill.kind == Fill::Kind::sparse && !random.chance(fill.density)) return 0;
      const double value = bell(random) * (real ? 1 : 16);
      return dtype == u8 ? std::fabs(value) : value;
    }
  }
}

inline void plant_special(Tensor& tensor, std::uint64_t seed) {
  if (!is_float(tensor.type.dtype) || tensor.count() == 0) return;
  Random random(seed);
  const double subnormal = format_of(tensor.type.dtype).min_normal() / 2;
  const double value = random.pick({not_a_number, not_a_number, infinity, -infinity, -0.0, subnormal});
  const Index last = tensor.count() - 1;
  tensor.set_real(random.chance(0.5) ? last : random.between(0, last), value);
}

}  // namespace detail

inline Tensor make_tensor(const Type& type, const Fill& fill) {
  const auto keys = sum_over_axes(type.shape, scramble(fill.seed),
                                  [&](Index axis, Index i) { return i == 0 ? 0 : mix(type.rank() - axis, i); });
  Tensor tensor(type);
  for (Index i = 0; i < std::ssize(keys); ++i) {
    Random random(keys[i]);
    if (fill.kind == Fill::Kind::full && !is_float(type.dtype)) {
      tensor.set_integer(i, detail::full_range_integer(random, type.dtype));
    } else if (fill.kind == Fill::Kind::index) {
      tensor.set_real(i, std::floor(random.fraction() * fill.scale) + fill.offset);
    } else {
      const double value = detail::base_value(fill, type.dtype, i, random);
      tensor.set_real(i, fill.scale == 1 ? value + fill.offset : std::fma(value, fill.scale, fill.offset));
    }
  }
  if (fill.kind == Fill::Kind::special) detail::plant_special(tensor, fill.seed);
  return tensor;
}

}  // namespace ulphound
