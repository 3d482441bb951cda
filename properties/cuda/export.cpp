// Exported .cu files: built by nvcc, and run on the host mode's emulator or on a device.
#include "exported.hpp"
#include "workers.hpp"

namespace ulphound::test::cuda {
namespace {

/// The whole program is a user's file, and its status is the result of a relu. It must be this one for that to pass.
bool exits_on_the_host_with(const GpuProgram& exported, int status) {
  // Only the real main may end without a return.
  std::string text = exported.written.text;
  text.insert(text.rfind("} catch"), "return 0;\n");
  write_file(exported.folder / "whole.cu",
             "#include <cstdlib>\nnamespace std { [[noreturn]] void leave(int status) { throw status; } }\n"
             "#define exit leave\n#define main exported_main\n" +
                 text +
                 "void run(const float*, float* y, int) try { y[0] = exported_main(); } catch (int status) { y[0] = "
                 "status; }\n");
  const Result result =
      Running({"cu-file-worker", exported.folder / "whole.cu", "--mode", "host"})
          .checker()
          .check_one(parse(fmt::format("x: f32[1] = input(data={})\ny = relu(x)\noutput y", status)), Placement::end);
  UNSCOPED_INFO(result.message);
  return result.verdict == Verdict::pass;
}

const std::string five_relus = "x: f32[5] = input(data=1)\ny = relu(x)\noutput y";
const std::string product_of_bytes =
    "a: i8[3,9] = input(fill=full)\nb: i8[9,70] = input(fill=full)\ny = matmul(a, b)\noutput y";

}  // namespace

TEST_CASE("the program of each family of kernels exits with 0 on the host", "[cuda][cuda-export]") {
  const Running host({"ulphound-cuda-host"});
  for (const std::string& statements : one_of_each_family) {
    INFO(statements);
    CHECK(exits_on_the_host_with(GpuProgram(host.checker(), statements), 0));
  }
}

TEST_CASE("a program holds only the kernels that it launches, and nvcc builds it", "[cuda][cuda-export]") {
  const GpuProgram product(Running({"ulphound-cuda-host"}).checker(), one_of_each_family[1]);
  CHECK(product.has("void tiled_product("));
  CHECK_FALSE(product.has("dot_product"));
  CHECK_FALSE(product.has("Convolution"));
  REQUIRE(product.build().status == 0);
  const Output hidden = product.shell("CUDA_VISIBLE_DEVICES= ./repro");
  CHECK(hidden.status == 77);
  CHECK(prints(hidden, "no CUDA device"));
}

TEST_CASE("generated kernels of one name, views and scratch memory share a program", "[cuda][cuda-export]") {
  const GpuProgram several(Running({"ulphound-cuda-host"}).checker(), R"case(x: f16[2,3][-3,1]+5 = input(fill=small)
    i: i32[2,2] = input(fill=index, scale=3)
    u: f16[2,2] = input(fill=small, seed=1)
    a = neg(x)
    b = abs(u)
    s = scatter_elements(a, i, b, axis=1, reduction="max")
    c = concat(s, u, axis=1)
    output c)case",
                           {parse(five_relus), parse("x: f32[5] = input(data=1)\ny = neg(x)\noutput y")});
  CHECK(several.has("earlier_2();"));
  CHECK(exits_on_the_host_with(several, 0));
}

TEST_CASE("the program of a planted fault exits with 1 on the host", "[cuda][cuda-export]") {
  const GpuProgram wrong(Running({"ulphound-cuda-host", "wrong-dilation"}).checker(), one_of_each_family[2]);
  CHECK(wrong.result.verdict == Verdict::mismatch);
  CHECK(exits_on_the_host_with(wrong, 1));
  const GpuProgram overrun(Running({"ulphound-cuda-host", "missing-tail-guard"}).checker(),
                           "x: f32[1] = input(data=1)\ny = expand(x, shape=[5])\noutput y");
  CHECK(overrun.result.verdict == Verdict::memory);
  CHECK(exits_on_the_host_with(overrun, 1));
}

TEST_CASE("the program of a compile error does not compile", "[cuda][cuda-export]") {
  const GpuProgram redefined(Running({"ulphound-cuda-compile", "redefined-atomic-add", "--arch", "sm_75"}).checker(),
                             "x: f32[2,3] = input(data=1)\ny = transpose(x)\noutput y");
  CHECK(redefined.result.verdict == Verdict::compile_error);
  CHECK(redefined.has("nvcc -arch=sm_75 "));
  const Output built = redefined.build();
  CHECK(built.status != 0);
  CHECK(prints(built, "has already been defined"));
}

TEST_CASE("what only NVRTC refuses is handed to NVRTC", "[cuda][cuda-export]") {
  const GpuProgram header(Running({"ulphound-cuda-compile", "host-header", "--arch", "sm_75"}).checker(), five_relus);
  CHECK(header.result.message.starts_with("NVRTC for sm_75: "));
  const Output output = header.build_and_run();
  CHECK(output.status == 1);
  CHECK(prints(output, "cannot open source file \"cmath\""));
}

TEST_CASE("a user's file comes with its own headers and flags, and without its main", "[cuda][cuda-export]") {
  CHECK(
      exits_on_the_host_with(GpuProgram(Running({"my-cuda-worker", "--mode", "host"}).checker(), product_of_bytes), 0));

  const TemporaryFolder folder;
  write_file(folder / "relu.cuh",
             "#pragma once\n__global__ void relu(const float* x, float* y) { y[threadIdx.x] = max(*x, FLOOR); }\n");
  write_file(folder / "mine.cu",
             "#include \"relu.cuh\"\n#include \"relu.cuh\"\nint main() { return 3; }\n"
             "void run(const float* x, float* y, int n) { relu<<<1, n>>>(x, y); }\n");
  const GpuProgram mine(
      Running({"cu-file-worker", folder / "mine.cu", "--mode", "host", "--", "-DFLOOR=float(0)"}).checker(),
      five_relus);
  std::filesystem::remove(folder / "relu.cuh");
  REQUIRE(mine.build().status == 0);
  CHECK(mine.shell("CUDA_VISIBLE_DEVICES= ./repro").status == 77);
}

TEST_CASE("exported programs tell right from wrong on a device", "[cuda-device]") {
  try {
    const Running device({"ulphound-cuda"});
    for (const std::string& statements : one_of_each_family)
      CHECK(GpuProgram(device.checker(), statements).build_and_run().status == 0);
    CHECK(GpuProgram(Running({"my-cuda-worker"}).checker(), product_of_bytes).build_and_run().status == 0);
    const GpuProgram wrong(Running({"ulphound-cuda-host", "wrong-dilation"}).checker(), one_of_each_family[2]);
    CHECK(wrong.build_and_run().status == 1);
    CHECK(GpuProgram(Running({"ulphound-cuda", "missing-tail-guard"}).checker(), five_relus).build_and_run().status ==
          1);
  } catch (const Unavailable& reason) {
    skip_suite(reason.what());
  }
}

}  // namespace ulphound::test::cuda
