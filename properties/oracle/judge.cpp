// What the oracle admits and refuses, clause by clause.
#include "ulphound/oracle/judge.hpp"

#include "support/support.hpp"

using namespace ulphound;
using enum Verdict;

namespace {

/// The verdict on a backend that gives these values, a list for each output.
Verdict verdict_on(const std::string& statements, const std::vector<std::vector<double>>& values,
                   const Contract& contract = {}) {
  const Case which = test::parse(statements);
  std::vector<Tensor> outputs;
  for (const ValueId id : which.graph.outputs)
    outputs.push_back(test::tensor(which.graph.type(id), values[outputs.size()]));
  return judge(which.graph, test::ops(), outputs, contract).verdict;
}

Verdict verdict_on(const std::string& statements, double value, const Contract& contract = {}) {
  return verdict_on(statements + "\noutput y", {{value}}, contract);
}

std::string scalars(const std::string& dtype, const std::string& a, const std::string& b) {
  return fmt::format("a: {0}[] = input(data={1})\nb: {0}[] = input(data={2})\n", dtype, a, b);
}

}  // namespace

TEST_CASE("one f32 addition has one legal result", "[oracle]") {
  const std::string sum = scalars("f32", "0.1", "0.2") + "y = add(a, b)";
  const float right = 0.1F + 0.2F;
  CHECK(verdict_on(sum, right) == pass);
  CHECK(verdict_on(sum, std::nextafter(right, 1.0F)) == mismatch);
  CHECK(verdict_on(sum, std::nextafter(right, 0.0F)) == mismatch);
  CHECK(verdict_on(sum, not_a_number) == mismatch);
}

TEST_CASE("a store rounds to nearest even, unless the contract makes it only faithful", "[oracle]") {
  const std::string sum = scalars("bf16", "258", "1") + "y = add(a, b)";
  CHECK(verdict_on(sum, 260) == pass);
  CHECK(verdict_on(sum, 258) == mismatch);
  CHECK(verdict_on(sum, 258, {.faithful_stores = true}) == pass);
  CHECK(verdict_on(sum, 262, {.faithful_stores = true}) == mismatch);
}

TEST_CASE("a hidden float may stay unrounded, but a cast always rounds", "[oracle]") {
  const std::string start = scalars("bf16", "256", "1");
  for (const double either : {256, 257}) CHECK(verdict_on(start + "t = add(a, b)\ny: f32[] = relu(t)", either) == pass);
  CHECK(verdict_on(start + "t: f32[] = add(a, b)\nu: bf16[] = cast(t)\ny: f32[] = relu(u)", 257) == mismatch);
}

TEST_CASE("later ops go on from the backend's own output", "[oracle]") {
  const std::string graph = scalars("bf16", "256", "1") + "t = add(a, b)\ny: f32[] = relu(t)\noutput t, y";
  CHECK(verdict_on(graph, {{256}, {257}}) == pass);
  CHECK(verdict_on(graph, {{256}, {257}}, {.rereads_outputs = true}) == mismatch);
  CHECK(verdict_on(graph, {{258}, {258}}, {.faithful_stores = true, .rereads_outputs = true}) == pass);
  CHECK(verdict_on(graph, {{258}, {256}}, {.faithful_stores = true}) == mismatch);
}

TEST_CASE("a kernel may start its sum at a hidden addend", "[oracle]") {
  const std::string product =
      "a: f32[64] = input(data=1)\nb: f32[64] = input(data=0x1p-15)\nc: f32[] = input(data=1024)\nt = matmul(a, b)\ny "
      "= add(t, c)\n";
  // Each term is under half a step of 1024, so all are lost.
  CHECK(verdict_on(product + "output y", {{1024}}) == pass);
  CHECK(verdict_on(product + "output t, y", {{0x1p-9}, {1024}}) == mismatch);
}

TEST_CASE("TF32 operands are a fault unless the contract allows them", "[oracle]") {
  const std::string product = "a: f32[2] = input(data=[4097, 1])\nb: f32[2] = input(data=1)\ny = matmul(a, b)";
  CHECK(verdict_on(product, 4097) == mismatch);
  CHECK(verdict_on(product, 4097, {.operand_precision = 11}) == pass);
}

TEST_CASE("integers overflow as the contract says", "[oracle]") {
  const std::string sum = scalars("i8", "100", "100") + "y = add(a, b)";
  CHECK(verdict_on(sum, -56) == pass);
  CHECK(verdict_on(sum, 127) == mismatch);
  CHECK(verdict_on(sum, 127, {.integer_overflow = Overflow::saturate}) == pass);
  CHECK(verdict_on(sum, 5, {.integer_overflow = Overflow::undefined}) == inconclusive);
}

TEST_CASE("a mean whose sum overflows the integer accumulator is undecided", "[oracle]") {
  const Contract narrow{.integer_accumulator_bits = 32, .integers_through_float = true};
  CHECK(verdict_on("a: i32[2] = input(data=2000000000)\ny = reduce_mean(a)", 5, narrow) == inconclusive);
  CHECK(verdict_on("a: i32[2] = input(data=1000000000)\ny = reduce_mean(a)", 5, narrow) == mismatch);
}

TEST_CASE("an integer reaches f64 without passing through f32", "[oracle]") {
  CHECK(verdict_on("a: i32[] = input(data=16777217)\ny: f64[] = cast(a)", 16777216) == mismatch);
}

TEST_CASE("a mean may scale each term before it sums", "[oracle]") {
  CHECK_FALSE(is_fault(verdict_on("a: f32[5] = input(data=[1,2,4,-3,-4])\ny = reduce_mean(a)", 0x1p-24)));
  CHECK(verdict_on("a: f32[4] = input(data=[1,2,1,-4])\ny = reduce_mean(a)", 0x1p-24) == mismatch);
}

TEST_CASE("an i64 is compared as an integer", "[oracle]") {
  const Case which = test::parse(scalars("i64", "9007199254740992", "1") + "y = add(a, b)\noutput y");
  Tensor y({i64, {}});
  y.set_integer(0, 9007199254740993);
  CHECK(judge(which.graph, test::ops(), {y}).verdict == pass);
  y.set_integer(0, 9007199254740992);
  CHECK(judge(which.graph, test::ops(), {y}).message == "y[] is 9007199254740992, must be exactly 9007199254740993");
}

TEST_CASE("a float truncates in a cast, and rounds to nearest even elsewhere", "[oracle]") {
  const std::string start = scalars("f32", "-3.5", "0");
  CHECK(verdict_on(start + "y: i32[] = cast(a)", -3) == pass);
  CHECK(verdict_on(start + "y: i32[] = cast(a)", -4) == mismatch);
  CHECK(verdict_on(start + "y: i32[] = add(a, b)", -4) == pass);
  CHECK(verdict_on(start + "y: i32[] = add(a, b)", -3) == mismatch);
}

TEST_CASE("floats overflow as the contract says", "[oracle]") {
  const std::string product = scalars("f16", "300", "300") + "y = mul(a, b)";
  CHECK(verdict_on(product, infinity) == pass);
  CHECK(verdict_on(product, 65504) == mismatch);
  CHECK(verdict_on(product, 65504, {.float_overflow = Overflow::saturate}) == pass);
}

TEST_CASE("saturating pairs leave a sum undecided only where a pair can saturate", "[oracle]") {
  const auto product = [](const std::string& a, const std::string& b) {
    return fmt::format("a: {} = input(data={})\nb: i8[2] = input(data={})\ny = matmul(a, b)",
                       a == "255" ? "u8[2]" : "i8[2]", a, b);
  };
  const Contract saturating{.int8_pairs_saturate = true};
  CHECK(verdict_on(product("255", "127"), 32767) == mismatch);
  CHECK(verdict_on(product("255", "127"), 32767, saturating) == inconclusive);
  CHECK(verdict_on(product("255", "64"), 32767, saturating) == mismatch);
  CHECK(verdict_on(product("127", "2"), 255, saturating) == inconclusive);
  CHECK(verdict_on(product("10", "31"), 640, {.int8_weights_halved = true}) == inconclusive);
  CHECK(verdict_on(product("10", "61"), 1240, {.int8_weights_halved = true}) == pass);
  CHECK(verdict_on(product("10", "32"), 620, {.int8_weights_halved = true}) == mismatch);
}

TEST_CASE("a subnormal may become zero only under a contract that flushes", "[oracle]") {
  const std::string product = scalars("f32", "0x1p-130", "0x1p30") + "y = mul(a, b)";
  CHECK(verdict_on(product, 0) == mismatch);
  CHECK_FALSE(is_fault(verdict_on(product, 0, {.flushes_subnormals = true})));
}

TEST_CASE("special values must propagate, where the contract has them", "[oracle]") {
  const std::string product =
      "a: f32[2,2] = input(data=[nan,1,inf,1])\nb: f32[2] = input(data=[-1,1])\ny = matmul(a, b)\noutput y";
  CHECK(verdict_on(product, {{not_a_number, -infinity}}) == pass);
  CHECK(verdict_on(product, {{0, -infinity}}) == mismatch);
  CHECK(verdict_on(product, {{not_a_number, infinity}}) == mismatch);
  CHECK(verdict_on(product, {{0, 0}}, {.special_values = false}) == inconclusive);
}

TEST_CASE("a function has its budget and no more", "[oracle]") {
  const std::string gelu = scalars("f32", "1", "0") + "y = gelu(a)";
  CHECK(verdict_on(gelu, 0.8413447 + 3e-7) == pass);
  CHECK(verdict_on(gelu, 0.8411920) == mismatch);
  CHECK(verdict_on(gelu, 0.8411920, {.budgets = {{"gelu", {.absolute = 2000}}}}) == pass);
}

TEST_CASE("bounds too wide to tell give no pass", "[oracle]") {
  CHECK(verdict_on("a: f32[3] = input(data=[1e8, 1.5, -1e8])\ny = reduce_sum(a)", 0) == inconclusive);
}

TEST_CASE("a wrong shape, dtype or count of outputs is a mismatch", "[oracle]") {
  const Case which = test::parse("a: f32[2] = input(data=0)\ny = relu(a)\noutput y");
  CHECK(judge(which.graph, test::ops(), {Tensor({f32, {1, 2}})}).message == "y is f32[1,2], must be f32[2]");
  CHECK(judge(which.graph, test::ops(), {Tensor({i32, {2}})}).verdict == mismatch);
  CHECK(judge(which.graph, test::ops(), {}).verdict == mismatch);
}
