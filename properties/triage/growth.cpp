// Growing a shrunk fault into an ordinary case, and saying what was found.
#include "support/support.hpp"
#include "ulphound/run/isolated.hpp"
#include "ulphound/triage/describe.hpp"

using namespace ulphound;

namespace {

Finding grown_finding(const std::string& faults, const std::string& statements) {
  Isolated executor({{test::program("ulphound-faulty"), faults}});
  const Checker checker(executor, test::ops(), Seconds(60));
  const Case which = test::parse(statements);
  const Result result = checker.replay(which);
  REQUIRE(result.is_fault());
  Finding finding = investigate(which, result, checker, {Seconds(600)});
  CHECK(checker.replay(finding.grown->which).is_fault());
  return finding;
}

const std::string lone_column =
    "a: f32[2,3] = input(fill=small)\nb: f32[3,33] = input(fill=small)\ny = matmul(a, b)\noutput y";

}  // namespace

TEST_CASE("a fault of a vector's tail is shown at a real size, with normal data", "[triage]") {
  const Finding finding = grown_finding("lone-column", lone_column);
  CHECK(finding.shrunk.graph.leaf_elements() < 40);
  CHECK(finding.reach() == Reach::ordinary);
  CHECK(finding.grown->which.graph.leaf_elements() > 1000);
  CHECK(title_of(finding) == "matmul gives wrong results");
  CHECK_THAT(describe(finding, test::ops()),
             mentions("In ordinary use: on f32[64], with the default kernel, 1 of 81") && mentions("fill=normal"));
}

TEST_CASE("a fault that needs an odd layout does not borrow the ordinary case of another in its kernel", "[triage]") {
  const Finding finding = grown_finding(
      "leading-dimension,lone-column",
      "a: f32[3,2][5,1] = input(fill=small)\nb: f32[2,2] = input(fill=small)\ny = matmul(a, b)\noutput y");
  CHECK(title_of(finding) == "matmul gives wrong results when operand 1 has gaps");
  CHECK(finding.reach() == Reach::exotic);
  CHECK_THAT(describe(finding, test::ops()),
             mentions("Happens only when a has gaps") && mentions("Makes no difference: "));
}

TEST_CASE("a fault that needs an extreme value is exotic", "[triage]") {
  const Finding finding = grown_finding("blended-select", R"(a: f32[] = input(data=inf)
b: f32[] = input(data=0)
c: bool[] = input(data=0)
y = where(c, a, b)
output y)");
  CHECK(reach_text(finding) == "Exotic: it was seen only with values that normal data lacks.");
}

TEST_CASE("the crashing function is named without its templates and arguments", "[triage]") {
  CHECK(detail::short_function_name("_ZN4dnnl4impl3cpu15simple_concat_tILi3EE7executeERKi") ==
        "simple_concat_t::execute");
  CHECK(detail::crash_frame({"worker(+0x10)[0x1]", "/lib/libc.so.6(+0x20)[0x2]", "/absent/libmine.so(+0x3f)[0x3]"}) ==
        "libmine.so+0x3f");
  CHECK(detail::crash_frame({"worker(+0x10)[0x1]", "/lib/libc.so.6(+0x20)[0x2]", "[0x7f00]"}).empty());
}
