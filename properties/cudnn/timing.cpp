// Repeating the cudnn backend's launches, on the emulated device, whose clock is made up.
#include "ulphound/bench/stopwatch.hpp"
#include "workers.hpp"

namespace ulphound::test::cudnn {

TEST_CASE("each family of launches can be repeated between events", "[cudnn][timing]") {
  if (emulator() == nullptr) return;
  for (const auto& [primitives, statements] : examples) {
    const Stopwatch stopwatch(parse(statements), emulator()->checker, Seconds(60));
    INFO(statements << "\n" << stopwatch.refusal());
    CHECK(stopwatch.can_time());
  }
  const Stopwatch stopwatch(parse(dilated_convolution), emulator()->checker, Seconds(60));
  CHECK(stopwatch.measure({.samples = 2, .cold = true}).seconds == std::vector{1e-3, 1e-3});
}

TEST_CASE("a plan that is not run gets no time", "[cudnn][timing]") {
  CHECK(Stopwatch(parse(dilated_convolution), planner().checker, Seconds(60)).refusal().starts_with("unchecked: "));
}

}  // namespace ulphound::test::cudnn
