// Shrinking, explaining and grouping real failures of a worker.
#include "support/support.hpp"
#include "ulphound/run/isolated.hpp"
#include "ulphound/triage/describe.hpp"

using namespace ulphound;

namespace {

const std::string network = R"(a: f32[2,7,3] = input(fill=normal)
b: f32[3,6] = input(fill=normal, seed=1)
t = matmul(a, b)
u = relu(t)
y = reduce_sum(u, axes=[1])
output y, u)";

Finding finding_of(const std::string& deed) {
  Isolated executor({{test::program("misbehaving-worker"), deed}});
  const Checker checker(executor, test::ops(), Seconds(deed == "hang" ? 0.3 : 60));
  const Case which = test::parse(network);
  Result result = checker.replay(which);
  REQUIRE(result.is_fault());
  return investigate(which, std::move(result), checker, {Seconds(600)});
}

}  // namespace

TEST_CASE("every kind of fault shrinks", "[triage]") {
  const std::string deed = GENERATE(as<std::string>(), "wrong", "abort", "read-past", "throw", "hang", "flaky");
  INFO(deed);
  const Finding finding = finding_of(deed);
  CHECK(finding.shrunk.graph.op_count() == 1);
  CHECK(finding.shrunk.graph.leaf_elements() <= 7);
  CHECK(finding.rate.is_flaky() == (deed == "flaky"));
}

TEST_CASE("a finding says what the fault needs and which kernels are right", "[triage]") {
  const Finding finding = finding_of("second-kernel");
  CHECK(finding.shrunk.options.at(kernel_option) == "fancy");
  CHECK(finding.explanation.right_kernels.contains("plain"));
  const std::string text = describe(finding, test::ops());
  CHECK_THAT(text, mentions("kernel fancy"));
  CHECK_THAT(text, mentions("shrunk from 3 ops and 60 elements"));
  CHECK_THAT(text, mentions("must be exactly 0"));
  CHECK_THAT(text, mentions("Happens only when t is at least ["));
}

TEST_CASE("text from a backend cannot steer the terminal", "[triage]") {
  CHECK_THAT(describe(finding_of("throw"), test::ops()), mentions("no luck\\x1b[2J"));
  CHECK(replay_line("a b.ulp", "w 'x'; rm") == "replay: ulphound run 'a b.ulp' --backend 'w '\\''x'\\''; rm'\n");
}
