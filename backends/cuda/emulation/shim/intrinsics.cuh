// CUDA's functions on plain numbers. The fast ones are as accurate as the C library's, which a device's are not.

#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf
#define __fsqrt_rn sqrtf
#define __fmaf_rn fmaf
#define __fma_rn fma
#define rsqrtf ulphound_host::inverse_root<float>
#define rsqrt ulphound_host::inverse_root<double>
#define __frsqrt_rn rsqrtf

namespace ulphound_host {

template <class T>
T inverse_root(T x) {
  return static_cast<T>(1 / sqrtl(x));
}

/// The compiler cannot see through this, so it fuses nothing across it.
template <class T>
T rounded(T x) {
  const volatile T stored = x;
  return stored;
}

/// A device's conversion saturates, and takes NaN to 0.
inline int saturated(double x) { return x != x ? 0 : x < -0x1p31 ? -0x7fffffff - 1 : x < 0x1p31 ? int(x) : 0x7fffffff; }

}  // namespace ulphound_host

// These win over std::min and std::max, as CUDA's do, and like them drop a NaN.
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }

template <class A, class B>
auto min(A a, B b) -> decltype(+a + +b) {
  using T = decltype(a + b);
  return T(a) < T(b) || b != b ? T(a) : T(b);
}

template <class A, class B>
auto max(A a, B b) -> decltype(+a + +b) {
  using T = decltype(a + b);
  return T(a) > T(b) || b != b ? T(a) : T(b);
}

template <class T>
T __ldg(const T* address) {
  return *address;
}
#define __ldca __ldg
#define __ldcg __ldg
#define __ldcs __ldg

inline float __fadd_rn(float a, float b) { return ulphound_host::rounded(a) + ulphound_host::rounded(b); }
inline float __fsub_rn(float a, float b) { return __fadd_rn(a, -b); }
inline float __fmul_rn(float a, float b) { return ulphound_host::rounded(a * b); }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline double __dadd_rn(double a, double b) { return ulphound_host::rounded(a) + ulphound_host::rounded(b); }
inline double __dmul_rn(double a, double b) { return ulphound_host::rounded(a * b); }
inline float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }
inline float normcdff(float x) { return float(erfc(-x * M_SQRT1_2) / 2); }

inline int __float2int_rn(float x) { return ulphound_host::saturated(nearbyintf(x)); }
inline int __float2int_rz(float x) { return ulphound_host::saturated(truncf(x)); }
inline int __float2int_rd(float x) { return ulphound_host::saturated(floorf(x)); }
inline int __float2int_ru(float x) { return ulphound_host::saturated(ceilf(x)); }
inline int __double2int_rn(double x) { return ulphound_host::saturated(nearbyint(x)); }
inline float __int2float_rn(int x) { return float(x); }
inline float __uint2float_rn(unsigned x) { return float(x); }

inline int __float_as_int(float x) { return ulphound_host::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return ulphound_host::bits_as<unsigned>(x); }
inline float __int_as_float(int x) { return ulphound_host::bits_as<float>(x); }
inline float __uint_as_float(unsigned x) { return ulphound_host::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return ulphound_host::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return ulphound_host::bits_as<double>(x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __mulhi(int a, int b) { return int(static_cast<long long>(a) * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(static_cast<unsigned long long>(a) * b >> 32); }

inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int i = 0; i < 32; ++i) reversed |= (x >> i & 1) << (31 - i);
  return reversed;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const unsigned long long bytes = static_cast<unsigned long long>(high) << 32 | low;
  unsigned picked = 0;
  for (int i = 0; i < 4; ++i) picked |= unsigned(bytes >> 8 * (selectors >> 4 * i & 7) & 0xff) << 8 * i;
  return picked;
}

inline unsigned __dp4a(uchar4 a, uchar4 b, unsigned sum) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
inline int __dp4a(char4 a, char4 b, int sum) {
  return int(unsigned(sum) + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w);
}

inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  return __dp4a(ulphound_host::bits_as<uchar4>(a), ulphound_host::bits_as<uchar4>(b), sum);
}

inline int __dp4a(int a, int b, int sum) {
  return __dp4a(ulphound_host::bits_as<char4>(a), ulphound_host::bits_as<char4>(b), sum);
}
