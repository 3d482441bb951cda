// Our own kernels, in the modes that need no device.
#include "workers.hpp"

namespace ulphound::test::cuda {
namespace {

/// A fused multiply-add would skip the rounding of the cast.
const std::string product_cast_and_sum = R"(a: f32[1] = input(data=1.1)
b: f32[1] = input(data=-1.21)
t = mul(a, a)
u: f32[1] = cast(t)
y = add(u, b)
output y)";

}  // namespace

TEST_CASE("no product is fused across a cast", "[cuda]") {
  CHECK(Running({"ulphound-cuda-host"}).replay(product_cast_and_sum).verdict == Verdict::pass);
}

TEST_CASE("every family of kernels is right on the host, in any order of threads", "[cuda]") {
  const Running host({"ulphound-cuda-host"});
  for (const std::string& statements : one_of_each_family) {
    for (const std::string schedule : {"0", "7", "forward", "backward"}) {
      const Result result = host.replay("option schedule=" + schedule + "\n" + statements);
      INFO(statements << "\n" << result.message);
      CHECK(result.verdict == Verdict::pass);
    }
  }
}

TEST_CASE("linear decodes each packed format, and no other op takes one", "[cuda]") {
  const Running host({"ulphound-cuda-host"});
  for (const std::string dtype : {"q4_0", "q8_0", "q4_k", "q6_k", "mxfp4", "i4"}) {
    const std::string weights = "w: " + dtype + "[3,512][-512,1]+1024 = input(fill=raw)\n";
    const Result result = host.replay(weights + "x: f32[2,512] = input(fill=normal)\ny = linear(x, w)\noutput y");
    INFO(dtype << "\n" << result.message);
    CHECK(result.verdict == Verdict::pass);
    CHECK(host.replay(weights + "y: f32[3,512] = cast(w)\noutput y").verdict == Verdict::unsupported);
  }
}

TEST_CASE("a chain of elementwise ops is one kernel, and other shapes reuse its text", "[cuda]") {
  const Running host({"ulphound-cuda-host"});
  const auto steps_for = [&](const std::string& shape) {
    const Case chain =
        parse("a: f32[" + shape +
              "] = input(fill=normal)\nb: f32[1] = input(data=3)\nt = neg(b)\nu = add(a, t)\ny = relu(u)\noutput y");
    const Result result = host.checker().check_one(chain, Placement::end);
    CHECK(result.verdict == Verdict::pass);
    return result.steps;
  };
  // The first run announces the build too.
  CHECK(steps_for("5").size() == 2);
  const std::vector<Step> again = steps_for("3,700");
  REQUIRE(again.size() == 1);
  CHECK(again[0].nodes == Ints{2, 3, 4});
}

TEST_CASE("a seeded campaign on the host raises no alarm, and executes what it draws", "[cuda]") {
  Running host({"ulphound-cuda-host"});
  const Generator generate(ops(), settings_for(host.executor(), {.max_nodes = 3}));
  VerdictCounts counts;
  for (Index index = 0; index < 60; ++index) {
    const Result result = host.checker().check_one(generate(1, index), Placement::end);
    INFO(text_of(generate(1, index)) << result.message);
    CHECK_FALSE(result.is_fault());
    ++counts[result.verdict];
  }
  CHECK(counts[Verdict::unchecked] == 0);
  CHECK(counts[Verdict::pass] >= 55);
}

TEST_CASE("every family of kernels compiles for four architectures, and is then unchecked", "[cuda-compile]") {
  const Running compile({"ulphound-cuda-compile"});
  for (const std::string& statements : one_of_each_family) {
    const Result result = compile.checker().check_one(parse(statements), Placement::end);
    INFO(statements);
    CHECK(result.verdict == Verdict::unchecked);
    CHECK(result.message == "compiled for sm_75, sm_80, sm_90, sm_120, and not run");
  }
}

TEST_CASE("an architecture that nvcc lacks is the user's mistake, and no finding", "[cuda-compile]") {
  CHECK_THROWS_AS(Running({"ulphound-cuda-compile", "--arch", "sm_7"}), InputError);
}

TEST_CASE("every family of kernels is right on a device", "[cuda-device]") {
  try {
    const Running device({"ulphound-cuda"});
    for (const std::string& statements : one_of_each_family) CHECK(device.replay(statements).verdict == Verdict::pass);
    CHECK(device.replay(product_cast_and_sum).verdict == Verdict::pass);
    const Running example({"my-cuda-worker"});
    CHECK(example.replay("a: i8[3,9] = input(fill=full)\nb: i8[9,70] = input(fill=full)\ny = matmul(a, b)\noutput y")
              .verdict == Verdict::pass);
    const Running overrunning({"ulphound-cuda", "missing-tail-guard"});
    CHECK(overrunning.replay("x: f32[5] = input(data=1)\ny = relu(x)\noutput y").verdict == Verdict::memory);
  } catch (const Unavailable& reason) {
    skip_suite(reason.what());
  }
}

}  // namespace ulphound::test::cuda
