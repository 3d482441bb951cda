// The 16-bit floats. Their headers take longer to compile than a kernel, so only the kernels that need them get them.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <>
struct Widened<__half> {
  using Type = float;
};
template <>
struct Widened<__nv_bfloat16> {
  using Type = float;
};

template <>
struct Convert<__half> {
  static __device__ __half from(float x) { return __float2half_rn(x); }
  static __device__ __half from(double x) { return __double2half(x); }
  static __device__ __half from(Integer x) { return from(float(x)); }
};

template <>
struct Convert<__nv_bfloat16> {
  static __device__ __nv_bfloat16 from(float x) { return __float2bfloat16_rn(x); }
  static __device__ __nv_bfloat16 from(double x) { return __double2bfloat16(x); }
  static __device__ __nv_bfloat16 from(Integer x) { return from(float(x)); }
};
