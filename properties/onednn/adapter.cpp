// The onednn adapter: what it hands to the library, what it fuses, and what it refuses.
#include "checker.hpp"

using namespace ulphound;
using namespace ulphound::test::onednn;

namespace {

const std::string convolution = R"(x: f32[2,8,5,5][any] = input(fill=small)
w: f32[8,8,3,3][any] = input(fill=small, seed=1)
r: f32[2,8,3,3] = input(fill=small, seed=2)
t = conv(x, w)
u = add(t, r)
y: f32[2,8,3,3][any] = relu(u)
)";

}  // namespace

TEST_CASE("hidden elementwise ops become post-ops, and outputs do not", "[onednn]") {
  using Names = std::vector<std::string>;
  CHECK(primitives(convolution + "output y") == Names{"convolution"});
  CHECK(primitives("option fused_add=sum\n" + convolution + "output y") == Names{"convolution"});
  CHECK(primitives(convolution + "output y, u") == Names{"convolution", "eltwise"});
  CHECK(primitives(convolution + "output y, t") == Names{"convolution", "binary"});
}

TEST_CASE("a where that keeps a hidden value is a select post-op", "[onednn]") {
  if (checker().identity().version != "3.13.4") return;
  const auto kernels_for = [](const std::string& operands) {
    const Result result = first_choice(
        "a: f32[4,8] = input(fill=small)\nb: f32[8,16] = input(fill=small, seed=1)\nkeep: bool[4,16] = "
        "input(fill=small, seed=2)\n"
        "other: f32[] = input(data=-1)\nt = matmul(a, b)\ny = where(" +
        operands + ")\noutput y");
    CHECK(result.verdict == Verdict::pass);
    return std::ranges::count(result.steps, false, &Step::helper);
  };
  CHECK(kernels_for("keep, t, other") == 1);
  CHECK(kernels_for("keep, other, t") == 2);
}

TEST_CASE("each implementation can be asked for by name", "[onednn]") {
  const std::string plain =
      "x: f32[1,8,9][any] = input(fill=small)\nw: f32[8,8,3][any] = input(fill=small)\ny: f32[1,8,7][any] = conv(x, "
      "w)\noutput y";
  const std::set<std::string> others = first_choice(plain).alternatives();
  CHECK(others.contains("ref:any"));
  for (const std::string& kernel : others) {
    const Result result = first_choice(fmt::format("option kernel=\"{}\" threads=3\n{}", kernel, plain));
    CHECK(result.verdict == Verdict::pass);
    CHECK(std::ranges::count(result.steps, kernel, &Step::kernel) > 0);
  }
  CHECK(first_choice("option kernel=none\n" + plain).verdict == Verdict::unsupported);
}

TEST_CASE("stated layouts reach the library with no reorder", "[onednn]") {
  const Result result = first_choice(R"(x: f32[2,3,4][40,1,5]+1 = input(fill=ramp)
y: f32[2,3,2][aBc8b] = max_pool(x, kernel_shape=[3])
output y)");
  CHECK(result.verdict == Verdict::pass);
  CHECK(result.steps.size() == 1);
}

TEST_CASE("what oneDNN lacks or its guide forbids is unsupported, with the cause", "[onednn]") {
  const auto refuses = [](const std::string& a, const std::string& b, const std::string& op, const std::string& cause) {
    const Result result =
        first_choice(fmt::format("a: {} = input(data=1)\nb: {} = input(data=1)\ny = {}(a, b)\noutput y", a, b, op));
    CHECK(result.verdict == Verdict::unsupported);
    CHECK(result.steps.empty());
    CHECK_THAT(result.message, mentions(cause));
  };
  refuses("u8[1,1,2]", "f32[1,1,1]", "conv", "conv of u8 by f32");
  refuses("f32[2,2]", "f16[2,2]", "matmul", "matmul of f32 by f16");
  refuses("f32[2,2][8,2]", "f32[2,2]", "matmul", "contiguous rows or columns");
  refuses("f32[2][-1]+1", "f32[2]", "add", "strides [-1]");
  refuses("f32[2,0]", "f32[0,2]", "matmul", "over an empty axis");
  refuses("i8[2]", "i8[2]", "div", "div of i8 by i8");
}

TEST_CASE("a blocked hidden value is not reinterpreted across its padding", "[onednn]") {
  const Case which = test::parse(R"(a: f32[2,1,1,1][any] = input(data=[1,2])
b: f32[1,1,1,1][any] = input(data=1)
t = conv_grad_input(a, b, input_shape=[2,1,1,2], strides=[1,2])
y = reshape(t, shape=[1,4])
output y)");
  CHECK(checker().replay(which).verdict == Verdict::pass);
}

TEST_CASE("the range reduction of exp without FMA is within the contract", "[onednn]") {
  CHECK(checker().replay(test::parse("x: f32[80] = input(fill=ramp)\ny = exp(x)\noutput y")).verdict == Verdict::pass);
}

TEST_CASE("a mistyped option is bad input", "[onednn]") {
  for (const std::string option : {"threads=abc", "fused_add=zzz", "in_place=2"}) {
    CHECK_THROWS_AS(first_choice("option " + option + "\n" + convolution + "output y"), InputError);
  }
}

TEST_CASE("f32 kernels must keep subnormals", "[onednn]") {
  CHECK(first_choice("x: f32[8] = input(data=1e-40)\ny = add(x, x)\noutput y").tally.exact == 8);
}

TEST_CASE("most generated cases are supported and pass", "[onednn]") {
  const Generator generate(test::ops(), settings_for(checker().executor(), {.max_nodes = 3}));
  int passed = 0;
  for (Index index = 0; index < 400; ++index)
    passed += checker().check(generate(1, index), Placement::end).verdict == Verdict::pass ? 1 : 0;
  CHECK(passed > 260);
}

TEST_CASE("a quantised convolution of signed bytes may halve its weights, as a plain one may", "[onednn]") {
  const Result result = test::onednn::checker().replay(test::parse(R"(a: i8[1,1,1] = input(data=1)
one: f32[] = input(data=1)
zero: i8[] = input(data=0)
w: i8[1,1,1][any] = input(data=1)
step: f32[] = input(data=0.015625)
y = qlinear_conv(a, one, zero, w, one, zero, step, zero)
output y)"));
  INFO(result.message);
  CHECK_FALSE(result.is_fault());
}
