// Each element is judged by itself: none hides among its neighbours, and one right answer is demanded.
#include <cmath>

#include "support/support.hpp"
#include "ulphound/oracle/judge.hpp"

using namespace ulphound;
using enum Verdict;

namespace {

/// The reference's own output, with some elements replaced.
Judgement judged_with(const std::string& statements, const std::map<Index, double>& replaced,
                      const Contract& contract = {}) {
  const Graph graph = test::parse(statements + "\noutput y").graph;
  Tensor y = reference_values(graph, test::ops())[graph.outputs[0]];
  for (const auto& [i, value] : replaced) y.set_real(i, value);
  return judge(graph, test::ops(), {y}, contract);
}

Verdict verdict_with(const std::string& statements, const std::map<Index, double>& replaced,
                     const Contract& contract = {}) {
  return judged_with(statements, replaced, contract).verdict;
}

}  // namespace

TEST_CASE("one element that cannot be judged keeps a thousand that can from passing", "[oracle]") {
  std::string rows = "1e8,1.5,-1e8";
  for (int i = 0; i < 1000; ++i) rows += ",1,2,3";
  const Judgement judgement =
      judged_with(fmt::format("x: f32[1001,3] = input(data=[{}])\ny = reduce_sum(x, axes=[1])", rows), {});
  CHECK(judgement.verdict == inconclusive);
  CHECK(judgement.tally.wide == 1);
  CHECK_THAT(judgement.message, mentions("y[0,0] may be"));
}

TEST_CASE("a large neighbour does not make a wide bound tight", "[oracle]") {
  const std::string masked_product =
      "a: f32[1,400000] = input(fill=normal, seed=1)\nb: f32[400000,2] = input(fill=normal, seed=2)\n"
      "mask: f32[2] = input(data=[0,-1e9])\nt = matmul(a, b)\ny = add(t, mask)";
  CHECK(verdict_with(masked_product, {}) == inconclusive);
  CHECK(verdict_with(masked_product, {{0, 0}}) == mismatch);
}

TEST_CASE("a small element beside a large one is held to its own size", "[oracle]") {
  const std::string exp = "x: f32[2] = input(data=[-20,20])\ny = exp(x)";
  CHECK(verdict_with(exp, {}) == pass);
  CHECK(verdict_with(exp, {{0, 0}}) == mismatch);
  CHECK(verdict_with(exp, {{0, 0}}, {.budgets = {{"exp", {.absolute = 1e7}}}}) == inconclusive);
}

TEST_CASE("a bound of several percent on a long sum is not tight, and the error is given", "[oracle]") {
  const Judgement judgement =
      judged_with("x: f32[1048576] = input(data=0.1)\ny = reduce_sum(x)", {{0, 104857.6 * 0.999}});
  CHECK(judgement.verdict == inconclusive);
  CHECK(judgement.tally.tight == 0);
  CHECK(std::fabs(judgement.error.ulps - 104.8576 * 128) < 100);
  CHECK(std::fabs(judgement.error.share - 0.015) < 0.002);
}

TEST_CASE("the share of the allowed error passes 1 just where the verdict turns", "[oracle]") {
  const std::string tanh = "x: f32[] = input(data=1)\ny = tanh(x)";
  auto y = static_cast<float>(std::tanh(1.0));
  for (int steps = 0; steps < 20; ++steps, y = std::nextafter(y, 1.0F)) {
    const Judgement judgement = judged_with(tanh, {{0, y}});
    CHECK(std::fabs(judgement.error.ulps - steps) <= 1);
    CHECK((judgement.error.share > 1) == (judgement.verdict == mismatch));
  }
  CHECK(verdict_with(tanh, {{0, y}}) == mismatch);
}

TEST_CASE("no contract excuses a norm that loses every digit", "[oracle]") {
  const std::string norm =
      "x: f32[1,4] = input(data=[30000,30001,30002,30003])\ns: f32[4] = constant(data=1)\ny = layer_norm(x, s)";
  CHECK_FALSE(is_fault(verdict_with(norm, {})));
  for (const bool one_pass : {false, true}) {
    for (const double wrong : {-474.0, 0.0, not_a_number, -infinity})
      CHECK(verdict_with(norm, {{0, wrong}}, {.one_pass_variance = one_pass}) == mismatch);
  }
}

TEST_CASE("a narrow accumulator excuses lost digits, and no infinity or NaN", "[oracle]") {
  const std::string row = "x: f16[1,70000] = input(data=0)\ny = log_softmax(x)";
  for (const DType accumulator : {f32, f16, bf16}) {
    CHECK_FALSE(is_fault(verdict_with(row, {}, {.accumulator = accumulator})));
    for (const double wrong : {-infinity, not_a_number})
      CHECK(verdict_with(row, {{7, wrong}}, {.accumulator = accumulator}) == mismatch);
  }
}

TEST_CASE("a division by zero has IEEE 754's answer", "[oracle]") {
  const std::string given = "a: f32[4] = input(data=[1,-1,1,0])\nb: f32[4] = input(data=[0,0,-0.0,0])\ny = div(a, b)";
  CHECK(verdict_with(given, {{0, infinity}, {1, -infinity}, {2, -infinity}, {3, not_a_number}}) == pass);
  for (const double wrong : {777.0, -infinity, not_a_number}) CHECK(verdict_with(given, {{0, wrong}}) == mismatch);
  CHECK(verdict_with(given, {{3, 0}}) == mismatch);
  CHECK(verdict_with(given, {{0, 777}}, {.special_values = false}) == inconclusive);

  // The sign of a computed zero is not judged, so neither is that of its reciprocal.
  const std::string computed = "a: f32[] = input(data=-1)\nt = relu(a)\ny = reciprocal(t)";
  for (const double either : {infinity, -infinity}) CHECK(verdict_with(computed, {{0, either}}) == pass);
  CHECK(verdict_with(computed, {{0, 777}}) == mismatch);
  CHECK(verdict_with("a: f32[] = input(data=0)\nb: f32[] = input(data=-2)\ny = pow(a, b)", {{0, 777}}) == mismatch);
}

TEST_CASE("a function whose result is far past the largest float overflows", "[oracle]") {
  for (const char* argument : {"200", "1e6"}) {
    const std::string exp = fmt::format("x: f32[] = input(data={})\ny = exp(x)", argument);
    CHECK(verdict_with(exp, {{0, infinity}}) == pass);
    CHECK(verdict_with(exp, {{0, 0}}) == mismatch);
  }
}

TEST_CASE("a query that may see no key gives zeros", "[oracle]") {
  const std::string mask =
      GENERATE("m: bool[2,2] = input(data=[0,0,1,1])", "m: f32[2,2] = input(data=[-inf,-inf,0,0])");
  const std::string attention =
      "q: f32[1,1,2,1] = input(data=1)\nk: f32[1,1,2,1] = input(data=1)\n"
      "v: f32[1,1,2,1] = input(data=[10,20])\n" +
      mask + GENERATE("\ny = attention(q, k, v, m)", "\ny = attention(q, k, v, m, is_causal=1)");
  CHECK(verdict_with(attention, {{0, 0}, {1, 15}}) == pass);
  for (const double wrong : {15.0, not_a_number}) CHECK(verdict_with(attention, {{0, wrong}}) == mismatch);
}

TEST_CASE("a maximum keeps a NaN, wherever it lies", "[oracle]") {
  const std::string greatest = "x: f32[3] = input(data=[1,nan,2])\ny = reduce_max(x)";
  CHECK(verdict_with(greatest, {{0, not_a_number}}) == pass);
  CHECK(verdict_with(greatest, {{0, 2}}) == mismatch);
}

TEST_CASE("no step of the reference overflows where a function's result is its argument", "[oracle]") {
  for (const char* call :
       {"gelu(x)", "gelu(x, approximate=\"tanh\")", "hard_swish(x)", "mish(x)", "swish(x)", "softplus(x)", "elu(x)"}) {
    for (const double x : {4e307, 1.77e308}) {
      INFO(call << " at " << x);
      CHECK_FALSE(is_fault(verdict_with(fmt::format("x: f64[1] = input(data={})\ny = {}", x, call), {{0, x}})));
    }
  }
}
