// Timing the onednn backend: which of its steps are repeated, and that repeating leaves the results right.
#include "checker.hpp"
#include "ulphound/bench/stopwatch.hpp"

namespace ulphound::test::onednn {
namespace {

/// An even number of executions in all, and then an odd one.
Timing timing_of(const Case& which) {
  const Stopwatch stopwatch(which, checker(), Seconds(60));
  Timing timing = stopwatch.measure({.samples = 2, .sample_seconds = 0});
  INFO(text_of(which) << stopwatch.refusal());
  CHECK(timing.seconds.size() == 2);
  CHECK(!timing.includes_setup);
  return timing;
}

const std::string free_convolution = R"(x: f32[1,16,6,6][any] = input(fill=small)
w: f32[16,16,3,3][any] = input(fill=small, seed=1)
)";

}  // namespace

TEST_CASE("each kernel of a convolution can be timed", "[onednn][timing]") {
  const Case which = parse(free_convolution + "y: f32[1,16,4,4][any] = conv(x, w)\noutput y");
  const std::vector<std::string> kernels = kernels_of(Stopwatch(which, checker(), Seconds(60)).result());
  CHECK(kernels.size() > 1);
  for (const std::string& kernel : kernels)
    CHECK(std::ranges::count(timing_of(on_kernel(which, kernel)).steps, kernel, &Step::kernel) == 1);
}

TEST_CASE("the reorders of leaves come before all the timed primitives", "[onednn][timing]") {
  const Timing timing = timing_of(parse(free_convolution + R"(v: f32[16,16,3,3][any] = input(fill=small, seed=2)
    t = conv(x, w)
    y: f32[1,16,2,2][any] = conv(t, v)
    output y)"));
  const auto first = std::ranges::find(timing.steps, "convolution", &Step::primitive);
  REQUIRE(timing.steps.end() - first >= 2);
  CHECK(first[1].primitive == "convolution");
}

TEST_CASE("sum post-ops and work in place can be repeated", "[onednn][timing]") {
  for (const std::string layout : {"", "[any]"}) {
    const std::string summand = "s: f32[1,16,4,4]" + layout + " = input(fill=small, seed=2)\n";
    const std::string sum = "t = conv(x, w)\ny: f32[1,16,4,4]" + layout + " = add(t, r)\noutput y";
    timing_of(parse("option fused_add=sum\n" + free_convolution + summand + "r = relu(s)\n" + sum));
    timing_of(parse("option fused_add=sum\n" + free_convolution + "r" + summand.substr(1) + sum));
    timing_of(parse("option in_place=1\n" + summand + "t = exp(s)\ny = softmax(t)\noutput y"));
  }
}

TEST_CASE("whatever generated case passes can be timed", "[onednn][timing]") {
  const Generator generate(ops(), settings_for(checker().executor(), {.max_nodes = 4}));
  int timed = 0;
  for (Index index = 0; index < 100; ++index) {
    const Case which = generate(1, index);
    if (checker().check_one(which, Placement::front).verdict != Verdict::pass) continue;
    timing_of(which);
    ++timed;
  }
  CHECK(timed > 30);
}

}  // namespace ulphound::test::onednn
