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
