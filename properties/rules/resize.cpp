// What a contract may say of the places at which resize samples.
#include "support/support.hpp"
#include "ulphound/oracle/judge.hpp"

using namespace ulphound;

TEST_CASE("a sample on a tie goes the way of nearest_mode, unless the contract allows for rounded places", "[rules]") {
  const Graph graph = test::parse("x: f32[4] = input(data=[1,2,3,4])\ny = resize(x, sizes=[3])\noutput y").graph;
  const auto verdict = [&](double middle, const Contract& contract) {
    return judge(graph, test::ops(), {test::tensor({f32, {3}}, {1, middle, 4})}, contract).verdict;
  };
  const Contract rounded{.budgets = {{"resize", {.relative = 2}}}};
  CHECK(verdict(2, {}) == Verdict::pass);
  CHECK(verdict(3, {}) == Verdict::mismatch);
  CHECK(verdict(2, rounded) == Verdict::inconclusive);
  CHECK(verdict(3, rounded) == Verdict::inconclusive);
  CHECK(test::evaluate("x: f32[20] = input(fill=ramp)\n"
                       "y = resize(x, sizes=[6], nearest_mode=\"round_prefer_ceil\")\noutput y")[4] == 16);
}

TEST_CASE("on a long axis a place may round, though the ratio is a power of two", "[rules]") {
  const Graph graph =
      test::parse("x: f32[2049] = input(fill=ramp)\ny = resize(x, mode=\"linear\", sizes=[4098])\noutput y").graph;
  Tensor y = reference_values(graph, test::ops())[graph.outputs[0]];
  y.set_real(4094, 39.75 - 0x1p-13);
  CHECK(judge(graph, test::ops(), {y}).verdict == Verdict::pass);
}

TEST_CASE("a linear kernel may multiply an infinite neighbour by 0, along an axis that keeps its size too", "[rules]") {
  const Graph graph =
      test::parse("x: f32[1,1,3,1] = input(data=[5,0,inf])\ny = resize(x, mode=\"linear\", sizes=[1,1,3,2])\noutput y")
          .graph;
  const auto verdict = [&](double first, double second) {
    const Tensor y = test::tensor(graph.type(graph.outputs[0]), {first, first, second, second, infinity, infinity});
    return judge(graph, test::ops(), {y}).verdict;
  };
  CHECK(verdict(5, 0) == Verdict::inconclusive);
  CHECK(verdict(5, not_a_number) == Verdict::inconclusive);
  CHECK(verdict(not_a_number, 0) == Verdict::mismatch);
}

TEST_CASE("a NaN or an infinity in a gradient goes back only to the elements that its sample read", "[rules]") {
  const auto verdict = [](const std::string& mode, double dy, const std::vector<double>& dx) {
    const Graph graph = test::parse(fmt::format("x: f32[5] = input(data=0)\ndy: f32[1] = input(data={})\n"
                                                "dx = resize_grad(x, dy, mode=\"{}\", sizes=[1])\noutput dx",
                                                dy, mode))
                            .graph;
    return judge(graph, test::ops(), {test::tensor({f32, {5}}, dx)}).verdict;
  };
  for (const double dy : {not_a_number, infinity}) {
    CHECK(verdict("nearest", dy, {0, 0, dy, 0, 0}) == Verdict::pass);
    CHECK(verdict("nearest", dy, {0, 0, dy, not_a_number, 0}) == Verdict::mismatch);
    CHECK(verdict("linear", dy, {0, 0, dy, 0, 0}) == Verdict::inconclusive);
    CHECK(verdict("linear", dy, {0, 0, dy, not_a_number, 0}) == Verdict::inconclusive);
    CHECK(verdict("linear", dy, {0, 0, dy, 0, not_a_number}) == Verdict::mismatch);
  }
}

TEST_CASE("a gradient may be summed over two axes in either order, or in one sum", "[rules]") {
  const Graph graph = test::parse(
                          "x: f32[1,1] = input(data=0)\ndy: f32[2,2] = input(data=[5635219,6235191,6401147,1])\n"
                          "dx = resize_grad(x, dy, sizes=[2,2])\noutput dx")
                          .graph;
  const auto verdict = [&](double dx) {
    return judge(graph, test::ops(), {test::tensor({f32, {1, 1}}, {dx})}).verdict;
  };
  CHECK(verdict(18271558) == Verdict::pass);
  CHECK(verdict(18271556) == Verdict::pass);
  CHECK(verdict(18271500) == Verdict::mismatch);
}
