// The clauses for a framework's own promotion, and for its optimiser.
#include "support/support.hpp"
#include "ulphound/oracle/judge.hpp"

namespace ulphound::test {
namespace {

Verdict scalar_verdict(const std::string& statements, double value, const Contract& contract = {}) {
  const Graph graph = parse(statements + "\noutput y").graph;
  return judge(graph, ops(), {tensor(graph.type(graph.outputs[0]), {value})}, contract).verdict;
}

}  // namespace

TEST_CASE("a node may round its operands and result in a dtype that it passes through, and no further", "[oracle]") {
  const Contract via_f16{.passes_through = {f16}};
  const std::string sum = "a: i32[] = input(data=2049)\nb: f16[] = input(data=1)\ny: f32[] = add(a, b)";
  CHECK(scalar_verdict(sum, 2048) == Verdict::mismatch);
  CHECK(scalar_verdict(sum, 2048, via_f16) == Verdict::pass);
  CHECK(scalar_verdict(sum, 2050, via_f16) == Verdict::pass);
  CHECK(scalar_verdict(sum, 2052, via_f16) == Verdict::mismatch);
}

TEST_CASE("a result is rounded to the accumulator before a dtype that it passes through", "[oracle]") {
  // In f32 the product is a tie between two bf16 numbers, although the exact one lies just below it.
  const std::string product = "a: bf16[] = input(data=0.302734375)\nb: f32[] = input(data=0.9)\ny: f32[] = mul(a, b)";
  CHECK(scalar_verdict(product, 0.2734375, {.passes_through = {bf16}}) == Verdict::pass);
  CHECK(scalar_verdict(product, 0.275390625, {.passes_through = {bf16}}) == Verdict::mismatch);
}

TEST_CASE("a quantised value that may round either way is tight near zero too", "[oracle]") {
  const std::string tie = "z: i8[] = input(data=0)\nx = exp(z)\ns: f32[] = input(data=2)\ny = quantize(x, s, z)";
  CHECK(scalar_verdict(tie, 1) == Verdict::pass);
  CHECK(scalar_verdict(tie, 0) == Verdict::pass);
  CHECK(scalar_verdict(tie, 2) == Verdict::mismatch);
}

TEST_CASE("an integer wraps in a dtype that it passes through, and an index is left alone", "[oracle]") {
  const std::string sum = "a: u8[] = input(data=100)\nb: i8[] = input(data=100)\ny = add(a, b)";
  CHECK(scalar_verdict(sum, -56, {.passes_through = {i8}}) == Verdict::pass);
  CHECK(scalar_verdict(sum, 200, {.passes_through = {i8}}) == Verdict::mismatch);
  const std::string pick = "x: f32[2] = input(data=[3,4])\ni: i64[] = input(data=1)\ny = gather(x, i)";
  CHECK(scalar_verdict(pick, 4, {.passes_through = {f16}}) == Verdict::pass);
}

TEST_CASE("a chain of sums may be regrouped only where the contract says so", "[oracle]") {
  const std::string chain = "a: f32[] = input(data=1)\nc: f32[] = input(data=1.149881)\nt = sub(a, a)\ny = add(c, t)";
  const double regrouped = (1.149881F + 1) - 1;
  CHECK(scalar_verdict(chain, regrouped) == Verdict::mismatch);
  CHECK(scalar_verdict(chain, regrouped, {.regroups = true}) == Verdict::pass);
  CHECK(scalar_verdict(chain, 1.14989, {.regroups = true}) == Verdict::mismatch);
}

TEST_CASE("a norm may fold its mean into its bias", "[oracle]") {
  const Graph graph =
      parse(
          "x: f32[1,1,2] = input(data=[1,2])\ns: f32[1] = input(data=1.25)\nb: f32[1] = input(data=1000)\n"
          "y = instance_norm(x, s, b)\noutput y")
          .graph;
  const auto verdict = [&](double y) { return judge(graph, ops(), {tensor({f32, {1, 1, 2}}, {998.75, y})}).verdict; };
  CHECK(verdict(1001.24994) == Verdict::pass);
  CHECK(verdict(1001.249) == Verdict::mismatch);
}

TEST_CASE("the slope of relu at NaN may be that of either side", "[oracle]") {
  const std::string dy = "dy: f32[] = input(data=1)\ny = relu_grad(dy, x)";
  for (const double y : {0, 1}) CHECK(scalar_verdict("x: f32[] = input(data=nan)\n" + dy, y) != Verdict::mismatch);
  CHECK(scalar_verdict("x: f32[] = input(data=-1)\n" + dy, 1) == Verdict::mismatch);
}

TEST_CASE("the gradient of prelu's slope may select its zero, or multiply by it", "[oracle]") {
  const Graph graph =
      parse("x: f32[] = input(data=1)\ndy: f32[] = input(data=nan)\ndx, y = prelu_grad(x, x, dy)\noutput y").graph;
  for (const double y : {0.0, not_a_number})
    CHECK(judge(graph, ops(), {tensor({f32, {}}, {y})}).verdict != Verdict::mismatch);
}

TEST_CASE("a cast to a float may be skipped only where the contract says so", "[oracle]") {
  const std::string there_and_back = "a: f32[] = input(data=2049)\nt: f16[] = cast(a)\ny: f32[] = cast(t)";
  CHECK(scalar_verdict(there_and_back, 2049) == Verdict::mismatch);
  CHECK(scalar_verdict(there_and_back, 2049, {.skips_casts = true}) == Verdict::pass);
  const std::string from_integer = "a: i32[] = input(data=2049)\nt: f16[] = cast(a)\ny: f32[] = cast(t)";
  CHECK(scalar_verdict(from_integer, 2049) == Verdict::mismatch);
  CHECK(scalar_verdict(from_integer, 2049, {.skips_casts = true}) == Verdict::pass);
  const std::string truncated = "a: f32[] = input(data=2.5)\nt: i32[] = cast(a)\ny: f32[] = cast(t)";
  CHECK(scalar_verdict(truncated, 2.5, {.skips_casts = true}) == Verdict::mismatch);
}

}  // namespace ulphound::test
