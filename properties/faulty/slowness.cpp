// The planted faults of speed: where they strike, and that they leave the results right.
#include "faulty/slowness.hpp"

#include "support/support.hpp"
#include "ulphound/bench/stopwatch.hpp"
#include "ulphound/run/isolated.hpp"

namespace ulphound::test::slowness {
namespace {

Case product_with(Index columns) {
  return parse(fmt::format(
      "a: f32[3,5] = input(fill=small)\nb: f32[5,{}] = input(fill=small)\ny = matmul(a, b)\noutput y", columns));
}

}  // namespace

TEST_CASE("the cliff is at odd columns, and slow=N is everywhere", "[faulty][timing]") {
  faulty::Slowness planted;
  const auto factor_at = [&](Index columns) {
    const Graph graph = product_with(columns).graph;
    return planted.factor(graph, graph.nodes.back());
  };
  CHECK(factor_at(7) == 1);
  CHECK(planted.take("cliff"));
  CHECK((factor_at(7) == 8 && factor_at(8) == 1));
  CHECK(planted.take("slow=50"));
  CHECK((factor_at(7) == 12 && factor_at(8) == 1.5));
  CHECK(!planted.take("slowly"));
  for (const char* bad : {"slow", "slow=", "slow=-1", "slow=15%"}) CHECK_THROWS_AS(planted.take(bad), InputError);
}

TEST_CASE("a slow kernel is right, and so gets a time", "[faulty][timing]") {
  Isolated executor({{program("ulphound-faulty"), "slow=15,cliff"}});
  const Stopwatch stopwatch(product_with(7), Checker(executor, ops()), Seconds(60));
  CHECK(stopwatch.result().verdict == Verdict::pass);
  CHECK(stopwatch.measure({.samples = 2, .sample_seconds = 0}).seconds.size() == 2);
}

}  // namespace ulphound::test::slowness
