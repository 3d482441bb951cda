// What holds for every op in the table, and cases as a RapidCheck generator.
#include "support/support.hpp"
#include "ulphound/io/parse.hpp"
#include "ulphound/rapidcheck.hpp"
#include "ulphound/run/checker.hpp"

using namespace ulphound;
using test::ops;

namespace {

template <class Check>
void for_cases_of_each_op(Index count, const Check& check) {
  for (const Op& op : ops()) {
    if (op.traits.weight == 0) continue;
    const Generator generate(ops(), {{.ops = {op.name}, .max_nodes = 1}});
    for (Index index = 0; index < count; ++index) {
      const Case which = generate(1, index);
      INFO(test::text_of(which));
      check(which);
    }
  }
}

}  // namespace

TEST_CASE("each op's cases are valid, and read back from their text", "[rules]") {
  for_cases_of_each_op(30, [](const Case& which) {
    REQUIRE_NOTHROW(validate(which.graph, ops()));
    REQUIRE(parse_case(test::text_of(which), ops()) == which);
  });
}

TEST_CASE("each op's shrinks are valid and smaller", "[rules]") {
  for_cases_of_each_op(2, [](const Case& which) {
    if (which.graph.leaf_elements() > 500) return;
    for (const Case& smaller : smaller_cases(which, {ops()})) {
      REQUIRE(size_of(smaller, ops()) < size_of(which, ops()));
      REQUIRE_NOTHROW(parse_case(test::text_of(smaller), ops()));
    }
  });
}

TEST_CASE("each op's bound refuses a result that is off by a half", "[rules]") {
  Index tried = 0;
  Index caught = 0;
  for_cases_of_each_op(15, [&](const Case& which) {
    const std::vector<Tensor> values = reference_values(which.graph, ops());
    std::vector<Tensor> outputs = take(values, which.graph.outputs);
    const Verdict honest = judge(which.graph, ops(), outputs).verdict;
    REQUIRE_FALSE(is_fault(honest));
    Tensor& y = outputs[0];
    if (honest != Verdict::pass || y.count() == 0) return;
    const std::vector<double> all = test::values_of(y);
    const auto largest = std::ranges::max_element(all, {}, [](double x) { return std::fabs(x); });
    y.set_real(largest - all.begin(), *largest == 0 || !std::isfinite(*largest) ? 1 : std::trunc(*largest) / 2);
    ++tried;
    caught += judge(which.graph, ops(), outputs).verdict == Verdict::mismatch ? 1 : 0;
  });
  CHECK(tried > 1500);
  CHECK(caught * 100 >= tried * 99);
}

TEST_CASE("an honest run of any graph stays inside its bounds", "[rules]") {
  const rc::Gen<Case> graphs = cases(ops(), {{.min_nodes = 2}});
  CHECK(rc::check([&] {
    const Result result = test::eigen_checker().replay(*graphs);
    RC_ASSERT_FALSE(result.is_fault());
  }));
}

TEST_CASE("RapidCheck shrinks a case with ulphound's passes", "[rules]") {
  const auto has_softmax = [](const Case& which) {
    return std::ranges::any_of(which.graph.nodes, [](const Node& node) { return node.op == "softmax"; });
  };
  const rc::Gen<Case> graphs = cases(ops(), {{.ops = {"softmax", "add"}, .min_nodes = 4, .max_nodes = 4}});
  rc::Random random;
  rc::Shrinkable<Case> drawn = graphs(random.split(), 50);
  while (!has_softmax(drawn.value())) drawn = graphs(random.split(), 50);
  const Case smallest = rc::shrinkable::findLocalMin(drawn, has_softmax).first;
  CHECK(smallest.graph.op_count() == 1);
  CHECK(smallest.graph.leaf_elements() == 1);
  CHECK_THAT(rc::toString(smallest), mentions("= softmax("));
}
