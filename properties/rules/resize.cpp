// What a contract may say of the places at which resize samples.
#include "support/support.hpp"
#include "ulphound/oracle/judge.hpp"

using namespace ulphound;

TEST_CASE("a sample on a tie may take either neighbour, unless the contract's places are exact", "[rules]") {
  const Graph graph = test::parse("x: f32[4] = input(data=[1,2,3,4])\ny = resize(x, sizes=[3])\noutput y").graph;
  const auto verdict = [&](double middle, const Contract& contract) {
    return judge(graph, test::ops(), {test::tensor({f32, {3}}, {1, middle, 4})}, contract).verdict;
  };
  const Contract exact{.budgets = {{"resize", {.relative = 0}}}};
  CHECK(verdict(2, {}) == Verdict::inconclusive);
  CHECK(verdict(3, {}) == Verdict::inconclusive);
  CHECK(verdict(2, exact) == Verdict::pass);
  CHECK(verdict(3, exact) == Verdict::mismatch);
}

TEST_CASE("on a long axis a place may round, though the ratio is a power of two", "[rules]") {
  const Graph graph =
      test::parse("x: f32[2049] = input(fill=ramp)\ny = resize(x, mode=\"linear\", sizes=[4098])\noutput y").graph;
  Tensor y = reference_values(graph, test::ops())[graph.outputs[0]];
  y.set_real(4094, 39.75 - 0x1p-13);
  CHECK(judge(graph, test::ops(), {y}).verdict == Verdict::pass);
}
