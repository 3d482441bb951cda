// The functions on 16-bit floats that NVIDIA's headers define only for a device.

#define ULPHOUND_HALF_FUNCTION(Half, Pair, name, of_double)                                           \
  inline Half h##name(Half x) { return Half(of_double(static_cast<double>(static_cast<float>(x)))); } \
  inline Pair h2##name(Pair x) { return Pair(h##name(x.x), h##name(x.y)); }

#define ULPHOUND_HALF_FUNCTIONS(Half, Pair)                                                                  \
  inline Half __hfma(Half a, Half b, Half c) { return Half(ulphound_host::fma_to_odd(a, b, c)); }            \
  inline Pair __hfma2(Pair a, Pair b, Pair c) { return Pair(__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)); } \
  ULPHOUND_HALF_FUNCTION(Half, Pair, exp, exp)                                                               \
  ULPHOUND_HALF_FUNCTION(Half, Pair, exp2, exp2)                                                             \
  ULPHOUND_HALF_FUNCTION(Half, Pair, log, log)                                                               \
  ULPHOUND_HALF_FUNCTION(Half, Pair, log2, log2)                                                             \
  ULPHOUND_HALF_FUNCTION(Half, Pair, sin, sin)                                                               \
  ULPHOUND_HALF_FUNCTION(Half, Pair, cos, cos)                                                               \
  ULPHOUND_HALF_FUNCTION(Half, Pair, tanh, tanh)                                                             \
  ULPHOUND_HALF_FUNCTION(Half, Pair, sqrt, sqrt)                                                             \
  ULPHOUND_HALF_FUNCTION(Half, Pair, rsqrt, rsqrt)                                                           \
  ULPHOUND_HALF_FUNCTION(Half, Pair, rcp, 1 /)                                                               \
  ULPHOUND_HALF_FUNCTION(Half, Pair, floor, floor)                                                           \
  ULPHOUND_HALF_FUNCTION(Half, Pair, ceil, ceil)                                                             \
  ULPHOUND_HALF_FUNCTION(Half, Pair, trunc, trunc)                                                           \
  ULPHOUND_HALF_FUNCTION(Half, Pair, rint, nearbyint)

namespace ulphound_host {

/// a b + c, rounded to odd, so that a second rounding gives what a single one would. The product is exact in a double,
/// and Knuth's two-sum gives what the addition lost.
inline double fma_to_odd(float a, float b, float c) {
  const double product = static_cast<double>(a) * b;
  const double sum = product + c;
  const double part = sum - product;
  const double lost = (product - (sum - part)) + (c - part);
  if (!(lost < 0 || lost > 0) || (bits_as<long long>(sum) & 1) != 0) return sum;
  return nextafter(sum, lost > 0 ? HUGE_VAL : -HUGE_VAL);
}

}  // namespace ulphound_host

ULPHOUND_HALF_FUNCTIONS(__half, __half2)
ULPHOUND_HALF_FUNCTIONS(__nv_bfloat16, __nv_bfloat162)
