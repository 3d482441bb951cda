// A user's .cu file in the host and compile modes.
#include "workers.hpp"

namespace ulphound::test::cuda {
namespace {

/// `kernel` is the body of a relu on one block of 64 threads, with 64 floats of dynamic shared memory.
Result relu_by(const std::string& kernel, const std::string& preamble = "", const std::string& grid = "1, 64, 256",
               std::vector<std::string> arguments = {"--mode", "host", "--arch", "sm_80"}) {
  const TemporaryFolder folder;
  write_file(folder / "launch.cuh", "#define LAUNCH(kernel, ...) kernel<<<" + grid + ">>>(__VA_ARGS__)\n");
  write_file(folder / "mine.cu",
             fmt::format("{}\n#include \"launch.cuh\"\nnamespace mine {{ template <class T> __global__ void relu(const "
                         "T* x, T* y) {{\n"
                         "  const int i = threadIdx.x;\n  {}\n}} }}\n"
                         "void run(const float* x, float* y, int) {{ LAUNCH(mine::relu<float>, x, y); }}\n",
                         preamble, kernel));
  arguments.insert(arguments.begin(), {"cu-file-worker", folder / "mine.cu"});
  return Running(arguments).replay("x: f32[64] = input(fill=normal)\ny = relu(x)\noutput y");
}

bool says(const Result& result, std::string_view words) {
  UNSCOPED_INFO(result.message);
  return result.message.find(words) != std::string::npos;
}

}  // namespace

TEST_CASE("the host mode fuses a product into a sum, as nvcc does unless it is told not to", "[cuda-own]") {
  if (!__builtin_cpu_supports("fma")) {
    WARN("skipped: this processor has no fused multiply-add");
    return;
  }
  const auto with = [](const std::string& product, const std::string& flag = "-DNOTHING") {
    return relu_by(
               "volatile T a = x[i], square = a * a; const T b = a; y[i] = fmaxf(b, 0) + (" + product + " - square);",
               "", "1, 64", {"--mode", "host", "--", flag})
        .verdict;
  };
  CHECK(with("b * b") == Verdict::mismatch);
  CHECK(with("__fmul_rn(b, b)") == Verdict::pass);
  CHECK(with("b * b", "--fmad=false") == Verdict::pass);
}

TEST_CASE("the example passes on the host, and compiles", "[cuda-own]") {
  const std::string product =
      "a: i8[3,9] = input(fill=full)\nb: i8[9,70] = input(fill=full)\ny = matmul(a, b)\noutput y";
  const std::string sum =
      "a: f16[513] = input(fill=normal)\nb: f16[513] = input(fill=normal, seed=1)\ny = add(a, b)\noutput y";
  const Running host({"my-cuda-worker", "--mode", "host"});
  CHECK(host.replay(product).verdict == Verdict::pass);
  CHECK(host.replay(sum).verdict == Verdict::pass);
  CHECK(host.replay("a: f16[2][2] = input(data=1)\ny = add(a, a)\noutput y").verdict == Verdict::unsupported);
  CHECK_FALSE(first_finding({"my-cuda-worker", "--mode", "host"}, {.max_nodes = 2}, 200));
  CHECK(Running({"my-cuda-worker", "--mode", "compile", "--arch", "sm_90"}).replay(product).verdict ==
        Verdict::unchecked);
}

TEST_CASE("a packed tensor ends at its guard page", "[cuda-own]") {
  // 16 blocks of 34 bytes fill a whole number of the 32 bytes that a buffer is aligned to.
  const auto verdict_for = [](int blocks) {
    const TemporaryFolder folder;
    write_file(folder / "mine.cu", fmt::format(R"(#include <cuda_fp16.h>
      struct Block {{ __half d; signed char q[32]; }};
      __global__ void dot(const float* x, const Block* w, float* y) {{
        *y = 0;
        for (int i = 0; i < 32 * {}; ++i) *y += x[i % 512] * float(w[i / 32].d) * w[i / 32].q[i % 32];
      }}
      void run(const float* x, const unsigned char* w, float* y) {{ dot<<<1, 1>>>(x, (const Block*)w, y); }})",
                                               blocks));
    return Running({"cu-file-worker", folder / "mine.cu", "--mode", "host"})
        .replay("x: f32[512] = input(fill=small)\nw: q8_0[1,512] = input(fill=normal)\ny = linear(x, w)\noutput y")
        .verdict;
  };
  CHECK(verdict_for(16) == Verdict::pass);
  CHECK(verdict_for(17) == Verdict::memory);
}

TEST_CASE("the functions of a warp give what CUDA's guide says", "[cuda-own]") {
  const Result result = relu_by(R"(const unsigned all = ~0u; const int lane = i % 32;
    bool right = __shfl_sync(all, lane, 11, 8) == lane / 8 * 8 + 3;
    right &= __shfl_up_sync(all, lane, 2, 16) == (lane % 16 < 2 ? lane : lane - 2);
    right &= __shfl_down_sync(all, 0.5 * lane, 3) == 0.5 * (lane > 28 ? lane : lane + 3);
    right &= __shfl_xor_sync(all, lane, 8, 8) == (lane & ~8);
    right &= __ballot_sync(all, lane % 2) == 0xaaaaaaaa && __reduce_add_sync(all, lane) == 496;
    right &= __syncthreads_count(i < 40) == 40 && __dp4a(0x01ff0280, 0x01020304, 5) == -502;
    right &= __activemask() == all;
    if (lane % 2) right &= __activemask() == 0xaaaaaaaa;
    { using namespace std; right &= max(NAN, 1.f) == 1; }
    if (lane < 4) right &= __any_sync(0xf, lane == 3) && !__all_sync(0xf, lane == 3);
    right &= __half2float(__shfl_xor_sync(all, __hfma(half(lane), half(2), half(1)), 1)) == 2 * (lane ^ 1) + 1;
    y[i] = right ? fmaxf(x[i], 0) : -1;)",
                                "#include <cuda_fp16.h>");
  INFO(result.message);
  CHECK(result.verdict == Verdict::pass);
}

TEST_CASE("the host mode catches what a device would fault on, or get wrong by luck", "[cuda-own]") {
  const std::string shared = "extern __shared__ float s[]; ";
  CHECK(relu_by(shared + "s[i] = x[63 - i]; __syncthreads(); y[i] = max(s[63 - i], 0.f);").verdict == Verdict::pass);
  CHECK(relu_by(shared + "s[i] = x[63 - i]; y[i] = max(s[63 - i], 0.f);").verdict == Verdict::mismatch);
  CHECK(says(relu_by(shared + "s[i + 1] = 0; y[i] = max(x[i], 0.f);"), "outside the 256 bytes of dynamic shared"));
  CHECK(says(relu_by("__shared__ float s[63]; s[i] = x[i]; y[i] = max(s[i], 0.f);"),
             "index outside its array at mine.cu:5"));
  CHECK(says(relu_by("y[i] = max(reinterpret_cast<const float2*>(x + i)->x, 0.f);"), "misaligned"));
  CHECK(relu_by("if (i == 0) __syncthreads(); else __syncwarp(); y[i] = max(x[i], 0.f);").verdict == Verdict::hang);
  CHECK(says(relu_by("y[i] = 0;", "", "1, 2048"), "cudaErrorInvalidConfiguration"));
}

TEST_CASE("what the host cannot emulate is named and compiled, and what is wrong is a compile error", "[cuda-own]") {
  const Result ptx = relu_by(R"(asm("max.f32 %0, %1, 0f00000000;" : "=f"(y[i]) : "f"(x[i]));)");
  CHECK(ptx.verdict == Verdict::unchecked);
  CHECK(says(ptx, "cannot emulate inline PTX; compiled for sm_80"));
  const Result tensor_cores = relu_by(
      "nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> f; "
      "nvcuda::wmma::fill_fragment(f, 0.f); y[i] = f.x[0];",
      "#include <mma.h>");
  CHECK(tensor_cores.verdict == Verdict::unchecked);
  CHECK(says(tensor_cores, "tensor-core intrinsics"));
  const Result managed = relu_by("y[i] = 0;", "void* p; int status = cudaMallocManaged(&p, 4);");
  CHECK(says(managed, "cannot emulate cudaMallocManaged; compiled"));
  CHECK(relu_by("y[i] = misspelt;").verdict == Verdict::compile_error);
}

TEST_CASE("the user's flags reach the compilers", "[cuda-own]") {
  const std::string kernel = "y[i] = max(x[i], FLOOR);";
  CHECK_THROWS_AS(relu_by(kernel, "", "1, 64", {"--mode", "host", "--", "-DFLOOR=0.f", "-std=c++99"}), InputError);
  CHECK(relu_by(kernel, "", "1, 64", {"--mode", "host", "--", "-DFLOOR=0.f", "--use_fast_math"}).verdict ==
        Verdict::pass);
  CHECK(relu_by(kernel, "", "1, 64", {"--mode", "compile", "--arch", "sm_75", "--", "-DFLOOR=0.f"}).verdict ==
        Verdict::unchecked);
  CHECK(says(relu_by(kernel, "", "1, 64", {"--mode", "compile", "--arch", "sm_75"}),
             "nvcc for sm_75: mine.cu(5): error"));
}

}  // namespace ulphound::test::cuda
