// Naming the contract that a wrong value would have kept.
#include "ulphound/run/diagnosis.hpp"

#include <cstring>

#include "support/support.hpp"
#include "ulphound/run/checker.hpp"

using namespace ulphound;

namespace {

/// Answers every case with the same values.
class Canned : public Backend {
 public:
  explicit Canned(std::vector<double> values) : values_(std::move(values)) {}

  Identity start(const Options& /*options*/) override { return {}; }
  Support support() override { return {}; }
  void run(Run& run) override {
    const TensorView y = run.tensor(run.graph().outputs.front());
    const Tensor answer = test::tensor(y.type, values_);
    std::memcpy(y.data, answer.bytes.data(), answer.bytes.size());
  }

 private:
  std::vector<double> values_;
};

Result answered(const std::string& statements, std::vector<double> values) {
  Canned backend(std::move(values));
  InProcess executor(backend);
  Result result = Checker(executor, test::ops()).replay(test::parse(statements + "\noutput y"));
  REQUIRE(result.verdict == Verdict::mismatch);
  return result;
}

std::string diagnosis(const std::string& statements, std::vector<double> values) {
  return diagnose(answered(statements, std::move(values)), test::ops());
}

std::string dot(const std::string& a, const std::string& b, const char* left = "f32", const char* right = "f32") {
  return fmt::format("a: {0}[{2}] = input(data=[{3}])\nb: {1}[{2}] = input(data=[{4}])\ny = matmul(a, b)", left, right,
                     std::ranges::count(a, ',') + 1, a, b);
}

}  // namespace

TEST_CASE("a diagnosis names the first contract that explains a wrong value", "[run]") {
  CHECK(diagnosis(dot("2049", "1"), {2048}) == "consistent with TF32 operands");
  CHECK(diagnosis(dot("2048,1", "1,1"), {2048}) == "consistent with an f16 accumulator");
  CHECK(diagnosis(dot("256,1", "1,1"), {256}) == "consistent with a bf16 accumulator");
  CHECK(diagnosis(dot("1e-40", "1"), {0}) == "consistent with flushed subnormals");
  CHECK(diagnosis("x: f32[] = input(data=1.49)\ny: f8e5m2[] = cast(x)", {1.25}) ==
        "consistent with truncation on store");
  CHECK(diagnosis("x: i8[] = input(data=100)\ny = add(x, x)", {127}) == "consistent with integers that saturate");
  CHECK_THAT(diagnosis(dot("255,255", "127,127", "u8", "i8"), {32767}), mentions("saturate to 16 bits"));
}

TEST_CASE("a contract that would excuse anything is no diagnosis", "[run]") {
  CHECK(diagnosis(dot("1,2,3", "1,1,1"), {3}).empty());
  CHECK(diagnosis(dot("255,255", "127,127", "u8", "i8"), {12345}).empty());
  CHECK(diagnosis("x: f32[4096] = input(data=1)\ny = reduce_sum(x)", {4095}).empty());
}

TEST_CASE("the unshrunk case decides between contracts that fit the shrunk one", "[run]") {
  const Result shrunk = answered(dot("2049", "1"), {2048});
  CHECK(diagnose(shrunk, test::ops(), answered(dot("2048,1", "1,1"), {2048})) == "consistent with an f16 accumulator");
}
