// Backend `cudnn` with its execution emulated: whether what the adapter hands the libraries means what the case does.
#include "workers.hpp"

namespace ulphound::test::cudnn {

TEST_CASE("each family of ops reaches its own primitive, with the right arguments", "[cudnn]") {
  if (emulator() == nullptr) return;
  for (const auto& [primitives, statements] : examples) {
    const Result result = emulator()->first_choice(statements);
    INFO(statements << "\n" << result.message);
    CHECK(result.verdict == Verdict::pass);
    CHECK(primitives_of(result) == primitives);
  }
}

TEST_CASE("a case that the manual rules out is presented in a form that it allows", "[cudnn]") {
  if (emulator() == nullptr) return;
  for (const std::string& statements : restated_cases) {
    const Result result = emulator()->first_choice(statements);
    INFO(statements << "\n" << result.message);
    CHECK(result.verdict == Verdict::pass);
  }
}

TEST_CASE("an operand for which NVIDIA documents another result is refused, and its neighbour passes", "[cudnn]") {
  if (emulator() == nullptr) return;
  const auto with = [](const std::string& op, double b) {
    // The operand is hidden, so only the run can tell its value.
    return emulator()->first_choice(fmt::format(
        "a: f32[2] = input(data=0x1p120)\nc: f32[2] = input(data=[1,{}])\nb = neg(c)\ny = {}\noutput y", -b, op));
  };
  CHECK(with("div(a, b)", 0x1p126).verdict == Verdict::pass);
  CHECK_THAT(with("div(a, b)", -0x1p127).message, mentions("divisor over 2^126"));
  for (const std::string op : {"relu_grad(a, b)", "leaky_relu_grad(a, b, alpha=2)"}) {
    CHECK(with(op, 0x1p127).verdict == Verdict::pass);
    CHECK_THAT(with(op, format_of(f32).max).message, mentions("clipped at the largest f32"));
  }
  // Its divisor, 1 + e^-x, passes 2^126 too, and the bound of swish allows for that.
  CHECK_FALSE(with("swish(b)", -88).is_fault());
}

TEST_CASE("8-bit floats saturate, and are summed in less than f32", "[cudnn]") {
  if (emulator() == nullptr) return;
  const Result cast = emulator()->first_choice("x: f32[2] = input(data=[1,1000])\ny: f8e4m3[2] = cast(x)\noutput y");
  CHECK(cast.verdict == Verdict::pass);
  const Result product =
      emulator()->first_choice("a: f8e4m3[16,16] = input(fill=small)\ny: f32[16,16] = matmul(a, a)\noutput y");
  CHECK(product.verdict == Verdict::pass);
  CHECK(product.steps.back().contract == "f16 sums");
}

TEST_CASE("each cuBLASLt algorithm can be asked for by name", "[cudnn]") {
  if (emulator() == nullptr) return;
  const std::string product = "a: f32[3,3] = input(fill=small)\ny = matmul(a, a)\noutput y";
  CHECK(emulator()->first_choice(product).alternatives() == std::set<std::string>{"algo1-tile0"});
  CHECK(emulator()->first_choice("option kernel=\"algo1-tile0\"\n" + product).steps.back().kernel == "algo1-tile0");
  CHECK_THROWS_AS(emulator()->first_choice("option matmul=blas\n" + product), InputError);
}

TEST_CASE("the notes of a transform choose its contract", "[cudnn]") {
  if (emulator() == nullptr) return;
  const auto under = [](const std::string& notes, const std::string& dtype = "f32") {
    const Worker worker({"env", "EMULATED_NOTES=" + notes, built("emulated-cudnn")});
    const Result result = worker.first_choice(fmt::format(
        "x: {0}[1,2,6,6] = input(fill=small)\nw: {0}[2,2,3,3] = input(fill=small)\ny = conv(x, w)\noutput y", dtype));
    return fmt::format("{}: {}", result.steps.back().contract, name_of(result.verdict));
  };
  // The numbers of cudnnBackendNumericalNote_t.
  CHECK(under("3") == "FFT or 4x4 Winograd: pass");
  CHECK(under("57") == "6x6 Winograd: inconclusive");
  CHECK(under("5") == "unknown transform: inconclusive");
  CHECK(under("057") == "unknown transform: inconclusive");
  CHECK(under("56", "f16") == "16-bit transform: inconclusive");
  CHECK(under("02", "f16") == "f16 sums: pass");
}

TEST_CASE("most generated cases pass on the emulated device", "[cudnn]") {
  if (emulator() == nullptr) return;
  const Generator generate(ops(), settings_for(emulator()->executor, {.max_nodes = 3}));
  int passed = 0;
  for (Index index = 0; index < 150; ++index) {
    const Result result = emulator()->checker.check_one(generate(1, index), Placement::end);
    INFO(text_of(generate(1, index)) << result.message);
    // Planning is the real library's, and so are its crashes.
    CHECK((!result.is_fault() || (result.verdict == Verdict::crash && result.steps.back().kernel == "planning")));
    passed += result.verdict == Verdict::pass ? 1 : 0;
  }
  CHECK(passed > 95);
}

}  // namespace ulphound::test::cudnn
