// Timing by events, on the double of the runtime, whose clock is made up. This is no run on a GPU.
#include "ulphound/bench/stopwatch.hpp"
#include "workers.hpp"

namespace ulphound::test::cuda {
namespace {

const std::string timed_copy = "x: f32[3] = input(data=[1,2,3])\ny = identity(x)\noutput y";

}  // namespace

TEST_CASE("a device is timed by its events, and its cache is emptied outside them", "[cuda][timing]") {
  const Running device({"cuda-on-double"});
  const Stopwatch stopwatch(parse(timed_copy), device.checker(), Seconds(60));
  // The double's kernel takes 1 ms, or 2 after its cache has been filled with something else, which takes far longer.
  CHECK(stopwatch.measure({.samples = 2, .sample_seconds = 0}).seconds == std::vector{1e-3, 1e-3});
  CHECK(stopwatch.measure({.samples = 2, .cold = true}).seconds == std::vector{2e-3, 2e-3});
}

TEST_CASE("the host mode refuses to be timed", "[cuda][timing]") {
  const Running host({"ulphound-cuda-host"});
  const Stopwatch stopwatch(parse(timed_copy), host.checker(), Seconds(60));
  CHECK(stopwatch.result().verdict == Verdict::pass);
  CHECK(stopwatch.refusal() == "cuda-host cannot be timed: its kernels do not run on a device");
}

}  // namespace ulphound::test::cuda
