// Exported programs, on the emulated device and on the real library's planner.
#include "cuda/exported.hpp"
#include "workers.hpp"

namespace ulphound::test::cudnn {
namespace {

Output run_emulated(const GpuProgram& exported) {
  const std::string compiler = ulphound::shell_word(built("emulated-cudnn-c++"));
  REQUIRE(exported.shell(compiler + " -std=c++17 -Wall -Werror repro.cpp -o repro").status == 0);
  return exported.shell("./repro");
}

}  // namespace

TEST_CASE("the program of each way to the libraries exits with 0 on the emulated device", "[cudnn][cudnn-export]") {
  if (emulator() == nullptr) return;
  // With an epilogue, with an offset, with scalars, with scratch memory, by cuBLASLt in two ways, and with constants in
  // f32 and in i32.
  for (const std::size_t index : {1, 3, 4, 6, 11, 12, 14, 17}) {
    INFO(examples[index].statements);
    const GpuProgram exported(emulator()->checker, examples[index].statements);
    CHECK(exported.has("host::expect("));
    CHECK(run_emulated(exported).status == 0);
  }
}

TEST_CASE("a program fails on a device with a fault, and only there", "[cudnn][cudnn-export]") {
  if (emulator() == nullptr) return;
  const Worker idle({"env", "EMULATED_FAULT=idle", built("emulated-cudnn")});
  const GpuProgram exported(idle.checker, dilated_convolution);
  CHECK(exported.result.is_fault());
  CHECK(run_emulated(exported).status == 0);
  const Output unwritten = exported.shell("EMULATED_FAULT=idle ./repro");
  CHECK(unwritten.status == 1);
  CHECK(prints(unwritten, "y[0]: actual"));
  const Output overrun = exported.shell("EMULATED_FAULT=overrun ./repro");
  CHECK(overrun.status == 1);
  CHECK(prints(overrun, "write at byte 1 of the workspace"));
}

TEST_CASE("a plan for a described device gives a program for a real one, on the pinned engine",
          "[cudnn][cudnn-export]") {
  const std::string engine = *planner().first_choice(dilated_convolution).alternatives().rbegin();
  const GpuProgram exported(planner().checker, "option kernel=" + engine + "\n" + dilated_convolution);
  CHECK(exported.has(fmt::format("CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, {{{}}}", engine.substr(3))));
  CHECK_FALSE(exported.has("DEVICEPROP"));
  REQUIRE(exported.build().status == 0);
  const Output hidden = exported.shell("CUDA_VISIBLE_DEVICES= ./repro");
  CHECK(hidden.status == 77);
  CHECK(prints(hidden, "no CUDA device"));
  if (emulator() != nullptr) CHECK(run_emulated(exported).status == 0);
}

TEST_CASE("a crash of the heuristics gives a program that crashes with no device", "[cudnn][cudnn-export]") {
  const std::string statements = R"(x: f32[1,1,1] = input(data=0)
dy: f32[1,1,1] = input(data=0)
dx: f64[1,1,1] = max_pool_grad(x, dy, kernel_shape=[1])
output dx)";
  if (planner().first_choice(statements).verdict != Verdict::crash) {
    WARN("skipped: this version of cuDNN does not crash on that gradient");
    return;
  }
  const GpuProgram exported(planner().checker, statements);
  CHECK(exported.has("CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR"));
  CHECK(exported.build_and_run().status == 128 + SIGSEGV);
}

}  // namespace ulphound::test::cudnn
