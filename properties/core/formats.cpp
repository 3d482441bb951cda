// Float formats, dtypes and promotion.
#include <Eigen/Core>
#include <bit>
#include <cmath>

#include "support/support.hpp"
#include "ulphound/core/random.hpp"

using namespace ulphound;

namespace {

bool same_number(double a, double b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

/// Every pattern decodes alike, and so does the encoding of every number, every midpoint and its two neighbours.
template <class Theirs>
void compare_with_eigen(DType dtype) {
  const FloatFormat& format = format_of(dtype);
  int disagreements = 0;
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    const auto value = static_cast<float>(Eigen::numext::bit_cast<Theirs>(static_cast<std::uint16_t>(bits)));
    disagreements += same_number(format.decode(bits), value) ? 0 : 1;
    if (!std::isfinite(value)) continue;
    const auto middle = static_cast<float>(value + std::copysign(format.spacing(value) / 2, value));
    for (const float x : {value, middle, std::nextafter(middle, 0.0F), std::nextafter(middle, 2 * middle)}) {
      disagreements += format.encode(x) == Eigen::numext::bit_cast<std::uint16_t>(Theirs(x)) ? 0 : 1;
    }
  }
  CHECK(disagreements == 0);
}

}  // namespace

TEST_CASE("f16 and bf16 agree with Eigen's on every bit pattern", "[core]") {
  compare_with_eigen<Eigen::half>(f16);
  compare_with_eigen<Eigen::bfloat16>(bf16);
}

TEST_CASE("f32 rounds as the processor does", "[core]") {
  Random random(1);
  int disagreements = 0;
  for (int i = 0; i < 100000; ++i) {
    const double significand = random.fraction() - 0.5;
    const double x = std::ldexp(significand, static_cast<int>(random.between(-160, 127)));
    disagreements += format_of(f32).encode(x) == std::bit_cast<std::uint32_t>(static_cast<float>(x)) ? 0 : 1;
  }
  CHECK(disagreements == 0);
}

TEST_CASE("the 8-bit floats have the limits and special values of the OFP8 standard", "[core]") {
  const FloatFormat& e4m3 = format_of(f8e4m3);
  CHECK(e4m3.decode(0x7e) == 448);
  CHECK(e4m3.decode(0x08) == 0x1p-6);
  CHECK(e4m3.decode(0x01) == 0x1p-9);
  CHECK(std::isnan(e4m3.decode(0xff)));
  CHECK(e4m3.encode(464) == 0x7e);
  CHECK(e4m3.encode(465) == 0x7f);
  const FloatFormat& e5m2 = format_of(f8e5m2);
  CHECK(e5m2.decode(0x7b) == 57344);
  CHECK(e5m2.decode(0x01) == 0x1p-16);
  CHECK(e5m2.decode(0xfc) == -infinity);
  CHECK(std::isnan(e5m2.decode(0x7d)));
  CHECK(e5m2.encode(61440) == 0x7c);
}

TEST_CASE("directed rounding gives the two neighbours", "[core]") {
  CHECK(format_of(bf16).round(257, Rounding::down) == 256);
  CHECK(format_of(bf16).round(257, Rounding::up) == 258);
  CHECK(format_of(bf16).round(-257, Rounding::toward_zero) == -256);
  CHECK(format_of(f16).round(1e-300, Rounding::up) == 0x1p-24);
}

TEST_CASE("a float beats an integer, and wider beats narrower", "[core]") {
  CHECK(promote(i64, f16) == f16);
  CHECK(promote(f16, f64) == f64);
  CHECK(promote(f16, bf16) == f32);
  CHECK(promote(u8, i8) == i32);
  CHECK(promote(boolean, u8) == u8);
  CHECK(product_result(u8, u8) == i32);
}

TEST_CASE("rounding on the bits agrees with rounding a quotient, in each direction", "[core]") {
  Random random(1);
  for (const DType dtype : {f32, f16, bf16, f8e4m3, f8e5m2}) {
    const FloatFormat& format = format_of(dtype);
    for (int i = 0; i < 4000; ++i) {
      // Few bits, so that ties and exact values come up.
      const auto significand =
          static_cast<double>(random.between(-(Index{4} << format.precision), Index{4} << format.precision));
      const double x =
          std::ldexp(significand, static_cast<int>(random.between(format.min_exponent - 2 * format.precision - 4, 20)));
      const auto rounding = static_cast<Rounding>(i % 4);
      const double expected = round_to_integer(x / format.spacing(x), rounding) * format.spacing(x);
      if (format.round(x, rounding) != expected)
        FAIL(name_of(dtype) << " rounds " << x << " wrongly in mode " << i % 4);
    }
    CHECK(std::isnan(format.round(not_a_number)));
    CHECK(format.round(-infinity, Rounding::down) == -infinity);
    CHECK(std::signbit(format.round(-0.0, Rounding::up)));
  }
}
