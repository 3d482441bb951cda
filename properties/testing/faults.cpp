// A kernel's faults are found, survived and shrunk, and a test that checks nothing fails.
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "kernels.hpp"
#include "ulphound/io/load.hpp"
#include "ulphound/rapidcheck.hpp"

namespace ulphound::test {

TEST_CASE("a right kernel conforms, and the count of its cases is given", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32}, right_neg).dense();
  CHECK_THAT(mine, Conforms(briefly()));
  const Conformance result = check(mine, briefly());
  CHECK(result.checked > 100);
  CHECK_THAT(result.text, mentions("kernel neg, 150 cases of seed 1"));
}

TEST_CASE("a forgotten tail is shrunk to one element more than a vector", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32}, neg_without_tail).dense();
  const Conformance result = check(mine);
  REQUIRE(result.faults.size() == 1);
  CHECK(result.status == Conformance::faulty);
  CHECK(result.faults[0].verdict == Verdict::mismatch);
  CHECK(elements_of(result.faults[0], mine) == 9);
  CHECK_THAT(result.text, mentions("f32[9] = input(") && mentions("replay: ULPHOUND_REPLAY=" + result.faults[0].file));
  CHECK(std::filesystem::exists(result.faults[0].file));
}

TEST_CASE("each kernel that overruns, aborts or throws gets a finding, and the test goes on", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32}, neg_past_the_end).dense();
  mine.on<Abs>({f32}, [](const auto&, auto, auto) {
    fmt::print(stderr, "the last words of abs\n");
    std::abort();
  });
  mine.on<Relu>({f32}, [](const auto&, auto, auto) { throw std::runtime_error("relu gives up"); });
  const Conformance result = check(mine);
  REQUIRE(result.faults.size() == 3);
  CHECK(result.faults[0].verdict == Verdict::memory);
  CHECK(elements_of(result.faults[0], mine) == 1);
  CHECK(result.faults[1].verdict == Verdict::crash);
  CHECK(result.faults[2].verdict == Verdict::error);
  CHECK_THAT(result.text, mentions("the last words of abs") && mentions("relu gives up"));
}

TEST_CASE("of two kernels for one op, only the wrong one is blamed", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32}, right_neg).dense().named("scalar");
  mine.on<Neg>({f32}, neg_without_tail).dense().named("vector");
  const Conformance result = check(mine, briefly());
  REQUIRE(result.faults.size() == 1);
  CHECK_THAT(result.faults[0].summary, mentions("kernel vector"));
  CHECK_THAT(result.faults[0].case_text, mentions("kernel=vector"));
  CHECK_THAT(result.text, mentions("Kernel scalar is right"));
}

TEST_CASE("a kernel that ignores strides fails, with a hint", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32}, right_neg);
  const Conformance result = check(mine);
  CHECK(result.faults.size() == 1);
  CHECK_THAT(result.text, mentions(".dense()"));
}

TEST_CASE("a stray write from scratch space is caught, and named", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32},
               [](const auto& op, Call& call) {
                 const std::span panel = call.scratch<float>("the panel", 16);
                 std::fill_n(panel.data(), std::min<Index>(call.result().count(), 17), 0.0F);
                 right_neg(op, call.operand(0), call.result());
               })
      .dense();
  const Conformance result = check(mine);
  REQUIRE(result.faults.size() == 1);
  CHECK(elements_of(result.faults[0], mine) == 17);
  CHECK_THAT(result.text, mentions("past the end of the panel"));
}

TEST_CASE("data that is taken as the wrong type is an error that says so", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32, bf16}, right_neg).dense();
  CHECK_THAT(check(mine).text, mentions("a tensor of bf16 is taken as a pointer to floats of 4 bytes"));
}

TEST_CASE("a test that can check nothing does not pass", "[testing]") {
  Kernels mine;
  const auto refusal = [&](const TestSettings& settings = briefly()) {
    const Conformance result = check(mine, settings);
    CHECK(!result);
    CHECK(result.faults.empty());
    return result.text;
  };
  SECTION("no kernel") { CHECK_THAT(refusal(), mentions("there is no kernel to test")); }
  SECTION("no case") {
    mine.on<Neg>({f32}, right_neg).dense();
    CHECK_THAT(refusal({.cases = 0}), mentions("nothing was checked"));
  }
  SECTION("a condition that never holds") {
    mine.on<Neg>({f32}, right_neg).only_if([](const auto&) { return false; });
    CHECK_THAT(refusal(), mentions("kernel neg took none of"));
  }
  SECTION("one of two kernels refuses everything") {
    mine.on<Neg>({f32}, right_neg).dense();
    mine.on<Abs>({f32}, [](const auto&, auto, auto) { unsupported("not today"); });
    CHECK_THAT(refusal(), mentions("kernel abs: nothing was checked"));
  }
  SECTION("it refuses most cases") {
    mine.on<Neg>({f32},
                 [](const auto& op, auto x, auto y) {
                   if (x.count() > 2) unsupported("too large");
                   right_neg(op, x, y);
                 })
        .dense();
    CHECK_THAT(refusal(), mentions("kernel neg: too little was checked"));
  }
  SECTION("the scope names an op that no kernel has") {
    mine.on<Neg>({f32}, right_neg).dense();
    CHECK_THAT(refusal({.cases = 10, .scope = {.ops = {"neg", "abs"}}}), mentions("abs was asked for"));
  }
  SECTION("a saved case that the kernel does not take") {
    mine.on<Neg>({f32}, right_neg).dense();
    write_file("refused-case.ulp", "ulphound 1\nx: f16[2] = input(data=1)\ny = neg(x)\noutput y");
    CHECK_THAT(refusal({.cases = 10, .saved = "refused-case.ulp"}), mentions("refused-case.ulp was not checked"));
  }
  SECTION("it refuses one of its dtypes") {
    mine.on<Neg>({f32, f16},
                 [](const auto& op, auto x, auto y) {
                   if (x.dtype() == f16) unsupported("not yet");
                   right_neg(op, x, y);
                 })
        .dense();
    CHECK_THAT(refusal(), mentions("f16 was asked for, and never checked"));
  }
  SECTION("its condition rules out one of its dtypes") {
    mine.on<Neg>({f32, f16}, right_neg).dense().only_if([](const auto&, auto x) { return x.dtype() == f32; });
    CHECK_THAT(refusal(), mentions("kernel neg declares f16, but no case with it was drawn"));
  }
  SECTION("dtypes that the op cannot have") {
    mine.on<Gather>({f32}, [](const auto&, auto, auto, auto) {});
    CHECK_THAT(refusal(), mentions("give a set for each operand"));
  }
  SECTION("a given case that the kernel does not take") {
    mine.on<Neg>({f32}, right_neg).dense();
    const Case other = parse_case("ulphound 1\nx: f16[2] = input(data=1)\ny = neg(x)\noutput y", ops_of(mine));
    CHECK_THAT(refusal({.cases = 10, .given = {other}}), mentions("kernel neg does not take these dtypes"));
  }
  SECTION("saved cases that are not there") {
    mine.on<Neg>({f32}, right_neg).dense();
    CHECK_THAT(refusal({.cases = 10, .saved = "no-such-folder"}), mentions("no-such-folder"));
  }
}

TEST_CASE("a finding's file fails as a saved case, until the kernel is mended", "[testing]") {
  Kernels wrong;
  wrong.on<Neg>({f32}, neg_without_tail).dense();
  REQUIRE(check(wrong, {.out = "saved-by-a-test"}).faults.size() == 1);
  CHECK(check(wrong, {.cases = 0, .saved = "saved-by-a-test"}).status == Conformance::faulty);
  Kernels mended;
  mended.on<Neg>({f32}, right_neg).dense();
  CHECK_THAT(mended, Conforms({.cases = 0, .saved = "saved-by-a-test"}));
}

TEST_CASE("an op that is about a whole graph has no kernel", "[testing]") {
  Kernels mine;
  CHECK_THROWS_WITH(mine.on<Grad>({f32}, [](const auto&, Call&) {}), mentions("grad is about a whole graph"));
}

TEST_CASE("two kernels of an op cannot share a name", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32}, right_neg);
  CHECK_THROWS_WITH(mine.on<Neg>({f32}, right_neg).named("neg"), mentions("two kernels of neg are named neg"));
}

TEST_CASE("each dtype of a kernel is tested, however few the cases", "[testing]") {
  Kernels mine;
  const DType wrong = GENERATE(f16, bf16, f8e5m2);
  mine.on<Copy>({f32, f16, bf16, f8e5m2},
                [&](const auto&, auto x, auto y) {
                  if (x.dtype() != wrong) std::memcpy(y.data(), x.data(), y.count() * size_of(y.dtype()));
                })
      .dense();
  CHECK(check(mine, {.cases = 1}).faults.size() == 1);
}

TEST_CASE("a kernel that rounds ties the wrong way is caught", "[testing]") {
  const bool is_to_even = GENERATE(true, false);
  Kernels mine;
  mine.on<Quantize>({{f32}, {f32}, {u8}}, {u8},
                    [&](const auto&, auto x, auto scale, auto zero, auto y) {
                      const float* from = x.data();
                      const float step = *static_cast<const float*>(scale.data());
                      const float base = zero ? *static_cast<const std::uint8_t*>(zero.data()) : 0;
                      std::transform(from, from + x.count(), static_cast<std::uint8_t*>(y.data()), [&](float each) {
                        const float whole = is_to_even ? std::nearbyint(each / step) : std::round(each / step);
                        return static_cast<std::uint8_t>(std::clamp(whole + base, 0.0F, 255.0F));
                      });
                    })
      .dense()
      .only_if([](const auto&, auto, auto scale) { return scale.rank() == 0; });
  mine.contract.special_values = false;
  CHECK(check(mine, {.cases = 300}).status == (is_to_even ? Conformance::passed : Conformance::faulty));
}

TEST_CASE("a saved case still finds a kernel that was renamed, after a file that cannot be read", "[testing]") {
  std::filesystem::create_directories("renamed");
  std::ofstream("renamed/a.ulp") << "ulphound 1\nx: f32[1] = input(data=1)\ny = not_our_op(x)\noutput y\n";
  std::ofstream("renamed/b.ulp") << "ulphound 1\noption kernel=old\nx: f32[9] = input(data=1)\ny = neg(x)\noutput y\n";
  Kernels mine;
  mine.on<Neg>({f32}, right_neg).dense();
  mine.on<Neg>({f32}, neg_without_tail).dense().named("new");
  const Conformance result = check(mine, {.cases = 0, .saved = "renamed"});
  CHECK(result.faults.size() == 1);
  CHECK_THAT(result.text, mentions("a.ulp:3:") && mentions("kernel new"));
}

TEST_CASE("a finding that cannot be written is printed whole", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32}, neg_without_tail).dense();
  const Conformance result = check(mine, {.out = "/dev/null/findings"});
  REQUIRE(result.faults.size() == 1);
  CHECK(result.faults[0].file.empty());
  CHECK_THAT(result.text, mentions("cannot write /dev/null/findings") && mentions(result.faults[0].case_text));
}

TEST_CASE("RapidCheck shrinks an overrun, and survives it", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32}, neg_past_the_end).dense();
  Tester tester(mine);
  Case last;
  const auto property = [&] {
    const Case which = *cases(tester);
    if (tester.run(which).status == Conformance::faulty) last = which;
    assert_conforms(tester, which);
  };
  CHECK(!rc::check(property));
  CHECK(last.graph.leaf_elements() == 1);
}

}  // namespace ulphound::test
