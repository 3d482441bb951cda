// One fault is one family, whatever form it shrinks to, and two faults in one kernel are two.
#include "support/support.hpp"
#include "ulphound/run/isolated.hpp"
#include "ulphound/triage/finding.hpp"

using namespace ulphound;

namespace {

struct Planted {
  explicit Planted(const std::string& faults) : executor({{test::program("ulphound-faulty"), faults}}) {}

  Result failure(const std::string& statements) const {
    INFO(statements);
    Result result = checker.replay(test::parse(statements));
    REQUIRE(result.is_fault());
    return result;
  }

  Finding finding(const std::string& statements) const {
    return investigate(test::parse(statements), failure(statements), checker, {Seconds(600)});
  }
  Explanation cause(const std::string& statements) const { return finding(statements).explanation; }

  bool recognises(const Explanation& known, const std::string& statements) const {
    return detail::KnownFaultMatcher(test::parse(statements), failure(statements), checker).is(known);
  }

  Isolated executor;
  Checker checker{executor, test::ops(), Seconds(60)};
};

std::string product_of(const std::string& a, const std::string& b) {
  return fmt::format("a: {} = input(fill=small)\nb: {} = input(fill=small, seed=1)\ny = matmul(a, b)\noutput y", a, b);
}

std::string sum_with(const std::string& op, const std::string& strides) {
  return fmt::format("a: f32[2,3] = input(fill=ramp)\nb: f32[2,3]{} = input(fill=ramp)\ny = {}(a, b)\noutput y",
                     strides, op);
}

}  // namespace

TEST_CASE("a kernel that ignores strides is one family, in any op of its kind", "[triage]") {
  const Planted planted("inner-stride");
  const Explanation gaps = planted.cause(sum_with("add", "[6,2]"));
  CHECK(gaps.signature.conditions == Conditions{{Condition::Kind::gaps}});
  CHECK(gaps.wrong_kernels == std::set<std::string>{"add", "div", "mul", "sub"});
  CHECK(gaps.signature == planted.cause(sum_with("mul", "[9,3]")).signature);
  CHECK(gaps.signature == planted.cause(sum_with("sub", "[12,4]")).signature);
}

TEST_CASE("four faults in one kernel stay four, and none is taken for a hit of another", "[triage]") {
  const Planted planted("leading-dimension,lone-column,dropped-term,mixed-product");
  const std::vector<std::string> cases{product_of("f32[3,2][5,1]", "f32[2,2]"), product_of("f32[2,3]", "f32[3,33]"),
                                       product_of("f32[1,4100]", "f32[4100,2]"), product_of("f32[2,2]", "f16[2,2]")};
  const std::vector<Explanation> causes = map_each(cases, [&](const std::string& each) { return planted.cause(each); });
  for (std::size_t i = 0; i < cases.size(); ++i) {
    for (std::size_t j = 0; j < cases.size(); ++j) {
      INFO(cases[i] << "\nand\n" << cases[j]);
      CHECK((causes[i].signature == causes[j].signature) == (i == j));
      CHECK(planted.recognises(causes[i], cases[j]) == (i == j));
    }
  }
}

TEST_CASE("a known fault is recognised deep in a graph", "[triage]") {
  const Planted planted("inner-stride");
  CHECK(planted.recognises(planted.cause(sum_with("add", "[6,2]")), R"(x: f32[4,5] = input(fill=small)
b: f32[4,5][15,3] = input(fill=ramp)
t = relu(x)
u = sub(t, b)
y = reduce_sum(u, axes=[0])
output y)"));
}

TEST_CASE("a case that has a known fault and another is shrunk to the other", "[triage]") {
  const Planted planted("leading-dimension,lone-column");
  const std::string both = product_of("f32[3,2][5,1]", "f32[2,17]");
  detail::KnownFaultMatcher suspect(test::parse(both), planted.failure(both), planted.checker);
  const Explanation known = planted.cause(product_of("f32[3,2][5,1]", "f32[2,2]"));
  REQUIRE_FALSE(suspect.is(known));
  CHECK(investigate(suspect.failing(), suspect.fault(), planted.checker, {Seconds(600)}).explanation.extent == 17);
}

TEST_CASE("an overflow that feeds a faulty op is not part of the finding", "[triage]") {
  const Finding finding = Planted("blended-select").finding(R"(a: f32[] = input(data=1000)
t = exp(a)
b: f32[] = input(data=0)
c: bool[] = input(data=0)
y = where(c, t, b)
output y)");
  CHECK(finding.shrunk.graph.op_count() == 1);
  CHECK(finding.explanation.signature.conditions == Conditions{{Condition::Kind::nan}});
}

TEST_CASE("a failed assertion does not shrink to a wrong value of the same kernel", "[triage]") {
  const Finding finding = Planted("floor-division,scalar-on-the-left").finding(R"(a: i8[] = input(data=-1)
b: i8[2,3] = input(data=2)
y = div(a, b)
output y)");
  CHECK(finding.result.verdict == Verdict::crash);
}

TEST_CASE("a function that is always a little wrong does not hide a gross fault in its loop", "[triage]") {
  const Planted planted("short-series,unaligned-head");
  const Explanation rough = planted.cause("x: f32[] = input(data=0.3)\ny = exp(x)\noutput y");
  const std::string both = "x: f32[9] = input(data=0.3)\ny: f32[9][1]+1 = exp(x)\noutput y";
  detail::KnownFaultMatcher suspect(test::parse(both), planted.failure(both), planted.checker);
  REQUIRE_FALSE(suspect.is(rough));
  const ShrinkSettings settings{.time = Seconds(600), .ignored = suspect.worse_than()};
  const Explanation gross = investigate(suspect.failing(), suspect.fault(), planted.checker, settings).explanation;
  CHECK(gross.signature.conditions == Conditions{{Condition::Kind::offset}});
  CHECK(rough.signature != gross.signature);
}

TEST_CASE("a fault of f16 is not taken for a hit of one of bf16", "[triage]") {
  const Planted planted("flushed-halves,ties-away");
  const Explanation flushed = planted.cause("x: f32[] = input(data=0x1p-15)\ny: f16[] = cast(x)\noutput y");
  CHECK_FALSE(planted.recognises(flushed, "x: f32[] = input(data=0x1.01p0)\ny: bf16[] = cast(x)\noutput y"));
}

TEST_CASE("a crash in a part of a gradient that nothing reads is shrunk", "[triage]") {
  const Finding finding = Planted("scalar-on-the-left").finding(R"(a: f32[2,3] = param(fill=normal)
t: f32[2,3] = greater_or_equal(a, a)
u = sigmoid(t)
y = grad(u, a)
output y)");
  CHECK(finding.shrunk.graph.op_count() == 1);
}

TEST_CASE("an overrun is one family, whatever its buffer is called", "[triage]") {
  Isolated executor({{test::program("misbehaving-worker"), "write-past"}});
  const Checker checker(executor, test::ops(), Seconds(60));
  for (const char* name : {"y", "spread", "padding"}) {
    const Case relu = test::parse(fmt::format("x: f32[5] = input(data=1)\n{0} = relu(x)\noutput {0}", name));
    CHECK(explain(relu, checker.replay(relu), checker).signature.symptom == FaultSignature::Symptom::stray_write);
  }
}
