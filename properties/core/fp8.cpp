// The 8-bit floats against NVIDIA's conversions.
#include <cmath>

#include "support/support.hpp"

#if __has_include(<cuda_fp8.h>)
#include <cuda_fp8.h>

using namespace ulphound;

TEST_CASE("the 8-bit floats agree with CUDA's on every bit pattern", "[fp8]") {
  for (const auto& [dtype, theirs] : {std::pair(f8e4m3, __NV_E4M3), std::pair(f8e5m2, __NV_E5M2)}) {
    const FloatFormat& format = format_of(dtype);
    for (unsigned bits = 0; bits < 0x100; ++bits) {
      INFO(name_of(dtype) << " " << bits);
      const double value = __half2float(__nv_cvt_fp8_to_halfraw(static_cast<__nv_fp8_storage_t>(bits), theirs));
      REQUIRE(std::isnan(format.decode(bits)) == std::isnan(value));
      if (std::isnan(value)) continue;
      REQUIRE(format.decode(bits) == value);
      REQUIRE(format.encode(value) == bits);
      if (std::isinf(value)) continue;
      const double middle = value + std::copysign(format.spacing(value) / 2, value);
      for (const double x : {middle, std::nextafter(middle, 0.0), std::nextafter(middle, 2 * middle)}) {
        const std::uint64_t expected = __nv_cvt_double_to_fp8(x, __NV_NOSAT, theirs);
        REQUIRE((format.encode(x) == expected ||
                 (std::isnan(format.decode(expected)) && std::isnan(format.decode(format.encode(x))))));
      }
    }
  }
}
#else
TEST_CASE("the 8-bit floats agree with CUDA's on every bit pattern", "[fp8]") {
  ulphound::test::skip_suite("cuda_fp8.h was not found");
}
#endif
