// The trials: stale caches, bitwise properties, invalid arguments and huge tensors.
#include "support/support.hpp"
#include "ulphound/backend/periodic.hpp"
#include "ulphound/generate/generator.hpp"
#include "ulphound/io/parse.hpp"
#include "ulphound/run/isolated.hpp"
#include "ulphound/run/trials/plan.hpp"
#include "ulphound/triage/describe.hpp"
#include "ulphound/triage/history.hpp"

using namespace ulphound;

namespace {

/// The subtle worker with one flaw, and a flawless one as the second backend.
struct Rig {
  Isolated executor;
  Isolated second{{{test::program("subtle-worker")}}};
  Checker checker{executor, test::ops(), Seconds(60), &second};

  explicit Rig(const std::string& flaw) : executor({{test::program("subtle-worker"), flaw}}) {}

  Result check(const std::string& statements) const { return checker.replay(test::parse(statements)); }

  Finding find(const std::string& statements) const {
    const Result result = check(statements);
    REQUIRE(result.is_fault());
    return investigate(test::parse(statements), result, checker, {Seconds(600)});
  }
};

const std::string small_network = R"(
a: f32[4,3] = input(fill=small, offset=-9)
b: f32[3,4] = input(fill=positive)
t = matmul(a, b)
y = relu(t)
output y)";

const std::string sum = R"(
a: f32[4,3] = input(fill=small)
b: f32[4,3] = input(fill=small, seed=1)
t = relu(a)
y = add(t, b)
output y)";

const std::string bytes = R"(
x: i8[6,5] = input(fill=ramp)
y = relu(x)
output y)";

}  // namespace

TEST_CASE("a cache key that lacks one thing shows only after a variant in that thing, and shrinks", "[run]") {
  const std::string aspect = GENERATE(as<std::string>(), "strides", "dtype", "op", "attributes", "data");
  INFO(aspect);
  const std::string graph = R"(
a: f32[3,4,5] = input(fill=small)
t = softmax(a, axis=1)
y = relu(t)
output y)";
  const Rig rig("key-without-" + aspect);
  CHECK(rig.check(graph).verdict == Verdict::pass);
  for (const std::string& other : after_choices) {
    INFO(other);
    const Result result = rig.check("option after=" + other + graph);
    CHECK(result.is_fault() == (other == aspect));
    CHECK(result.trials.contains("after"));
  }
  const Finding finding = rig.find("option after=" + aspect + graph);
  CHECK(finding.shrunk.graph.op_count() == 1);
  CHECK(finding.shrunk.graph.leaf_elements() <= 2);
  CHECK_THAT(describe(finding, test::ops()), mentions("when after=" + aspect) || mentions(" after=" + aspect + ","));
  CHECK_THAT(finding.result.message, mentions("after a run with "));
}

TEST_CASE("variants are valid and differ, and breaches are invalid", "[run]") {
  const Generator generate(test::ops(), {{.max_nodes = 3}, {}, {}});
  std::map<std::string, Index> counts;
  for (Index index = 0; index < 100; ++index) {
    const Case which = generate(1, index);
    INFO(test::text_of(which));
    for (const std::string& change : after_choices) {
      for (const detail::Variant& variant : detail::variants_of(which.graph, change, test::ops())) {
        CHECK_NOTHROW(validate(variant.graph, test::ops()));
        CHECK(variant.graph != which.graph);
        ++counts["after " + change];
      }
    }
    for (const std::string& kind : invalid_choices) {
      for (const detail::Breach& breach : detail::breaches_of(which.graph, kind, test::ops())) {
        CHECK_THROWS_AS(validate(breach.graph, test::ops()), InputError);
        ++counts["invalid " + kind];
      }
    }
  }
  CHECK(counts.size() == after_choices.size() + invalid_choices.size());
}

TEST_CASE("every breach of a node with blocks has inputs that memory can hold", "[run]") {
  const Case which =
      test::parse("x: f32[2,64] = input(fill=normal)\nw: q4_0[3,64] = input(fill=normal)\ny = linear(x, w)\noutput y");
  for (const std::string kind : {"extents", "rank"}) {
    const std::vector<detail::Breach> breaches = detail::breaches_of(which.graph, kind, test::ops());
    CHECK_FALSE(breaches.empty());
    for (const detail::Breach& breach : breaches) CHECK_NOTHROW(leaf_tensors(breach.graph));
  }
}

TEST_CASE("a case that fails after others keeps those that it needs", "[run]") {
  const auto one = [](const std::string& op) {
    return test::parse(fmt::format("x: f32[3,4] = input(fill=small)\ny = {}(x)\noutput y", op));
  };
  const Rig rig("after-exp");
  const std::vector<Case> earlier{one("relu"), one("exp"), one("tanh")};
  const Result fault = rig.checker.after(earlier).replay(one("softmax"));
  REQUIRE(fault.is_fault());
  const Finding finding = investigate_after(earlier, one("softmax"), fault, rig.checker);
  CHECK(finding.shrunk.graph.leaf_elements() == 1);
  const Graph first = parse_cases(case_text(finding, test::ops()), test::ops()).front().graph;
  CHECK(first.nodes.back().op == "exp");
  CHECK(first.leaf_elements() == 1);
  CHECK(finding.earlier.size() == 1);
}

TEST_CASE("a variant stands in for the earlier cases where it can", "[run]") {
  const Rig rig("key-without-strides");
  const Case first = test::parse("x: f32[3,4][1,3] = input(fill=small)\ny = relu(x)\noutput y");
  const Case second = test::parse("x: f32[3,4] = input(fill=small)\ny = relu(x)\noutput y");
  const Finding finding = investigate_after({first}, second, rig.checker.after({first}).replay(second), rig.checker);
  CHECK(finding.earlier.empty());
  CHECK(finding.shrunk.options == Options{{"after", "strides"}});
}

TEST_CASE("each bitwise property shows a difference inside the bounds, and shrinks to itself", "[run]") {
  const std::string property = GENERATE(as<std::string>(), "repeat", "threads", "batch", "backend");
  INFO(property);
  const std::string all = "option same=\"repeat,threads,batch,backend\"";
  const Result clean = Rig("none").check(all + small_network);
  CHECK(clean.verdict == Verdict::pass);
  CHECK(clean.trials.contains("same=" + property));

  const Rig rig("zero-by-" + property);
  CHECK(rig.check(small_network).verdict == Verdict::pass);
  const Finding finding =
      rig.find(property == "threads" ? all + small_network : "option same=" + property + small_network);
  CHECK(finding.result.verdict == Verdict::mismatch);
  CHECK(finding.shrunk.options == Options{{"same", property}});
  CHECK(finding.shrunk.graph.op_count() == 1);
  CHECK(finding.shrunk.graph.leaf_elements() == (property == "batch" ? 3 : 1));
  CHECK_THAT(finding.result.message, mentions("0, but "));
}

TEST_CASE("only independent rows make a batch", "[run]") {
  const auto batch = [](const std::string& node) {
    const std::string leaves = "a: f32[3,3] = input(data=1)\nb: f32[3,3] = input(data=1)\n";
    return detail::batch_of(test::parse(leaves + node + "\noutput y").graph, test::ops());
  };
  CHECK(batch("y = add(a, b)")->leaves.size() == 2);
  CHECK(batch("y = matmul(a, b)")->leaves == Ints{0});
  CHECK(batch("y = softmax(a, axis=1)").has_value());
  CHECK_FALSE(batch("y = softmax(a, axis=0)").has_value());
  CHECK_FALSE(batch("y = transpose(a)").has_value());
  CHECK_FALSE(batch("m = reduce_max(a, axes=[0])\ny = sub(a, m)").has_value());
}

TEST_CASE("an invalid node must be refused", "[run]") {
  const std::string which = "option invalid=extents" + sum;
  for (const char* flaw : {"none", "throw-on-invalid"}) {
    const Result result = Rig(flaw).check(which);
    CHECK(result.verdict == Verdict::pass);
    CHECK(result.trials.contains("invalid"));
  }
  CHECK(Rig("abort-on-invalid").check(which).verdict == Verdict::crash);

  const Finding finding = Rig("accept-invalid").find(which);
  CHECK(finding.result.verdict == Verdict::error);
  CHECK(finding.shrunk.graph.op_count() == 1);
  CHECK(finding.shrunk.graph.leaf_elements() == 4);
  CHECK_THAT(finding.result.message, mentions("], which is invalid (add: the extents to broadcast differ"));
}

TEST_CASE("a huge case shows an index that is too narrow", "[run]") {
  const std::string which = "option huge=65536" + bytes;
  const Result right = Rig("index-i64").check(which);
  CHECK(right.verdict == Verdict::pass);
  CHECK(right.trials.contains("huge"));
  CHECK(Rig("index-i16").check(which).verdict == Verdict::memory);

  const Rig wraps("index-u16");
  CHECK(wraps.check("option huge=60000" + bytes).verdict == Verdict::pass);
  const Finding finding = wraps.find(which);
  CHECK(finding.result.verdict == Verdict::mismatch);
  CHECK(finding.shrunk.graph.leaf_elements() == 3);
  CHECK_THAT(finding.result.message, mentions("from row 65535 on"));
}

TEST_CASE("a case that cannot be huge is unsupported, and says why", "[run]") {
  const auto reason = [](const std::string& flaw, const std::string& statements) {
    const Result result = Rig(flaw).check(statements);
    CHECK(result.verdict == Verdict::unsupported);
    return result.message;
  };
  CHECK_THAT(reason("none", "option huge=100" + bytes), mentions("does not take huge tensors"));
  CHECK_THAT(reason("index-i64", "option huge=8000000000" + bytes), mentions("over the limit of 7 GiB"));
  CHECK_THAT(reason("index-i64", "option huge=100\nx: i8[1,5] = input(fill=ramp)\ny = relu(x)\noutput y"),
             mentions("independent rows"));
}

TEST_CASE("the worker sends back a slice that breaks the pattern, wherever it is", "[run]") {
  const std::array period{std::byte{1}, std::byte{2}, std::byte{3}};
  std::vector<std::byte> buffer(300'000);
  detail::fill_by_repeating(buffer, period);
  CHECK(detail::is_repetition(buffer, period));
  CHECK(detail::changing_slices(buffer, 100'000).empty());
  buffer[212'345] = std::byte{9};
  CHECK_FALSE(detail::is_repetition(buffer, period));
  CHECK(detail::changing_slices(buffer, 100'000) == std::set<Index>{70'781, 70'782});
}
