// What the cases of a default check reach, in size, value and pattern.
#include <map>

#include "support/support.hpp"
#include "ulphound/generate/generator.hpp"

using namespace ulphound;

namespace {

/// Calls `look` with each default case of some ops, and requires that everything it notes held at least twice.
template <class Look>
void require_reach(const std::vector<std::string>& ops, const Look& look, Index nodes = 1) {
  const Generator generate(test::ops(),
                           {.scope = {ops, {f32, f16, bf16}, 1, nodes}, .effort = 1, .vast_strides = true});
  std::map<std::string, int> seen;
  for (Index index = 0; index < 3000; ++index)
    look(generate(1, index).graph, [&](const char* kind, bool holds) { seen[kind] += holds ? 1 : 0; });
  REQUIRE_FALSE(seen.empty());
  for (const auto& [kind, count] : seen) {
    INFO(kind);
    CHECK(count >= 2);
  }
}

bool has_fill(const Graph& graph, Fill::Kind kind) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    const auto* fill = std::get_if<Fill>(&node.data);
    return node.is_leaf() && fill != nullptr && fill->kind == kind;
  });
}

}  // namespace

TEST_CASE("products pass the tiles along several axes at once, and reach the sizes of models", "[generate]") {
  require_reach({"gemm"}, [](const Graph& graph, const auto& note) {
    const Node& node = graph.nodes.back();
    const Index m = graph.shape(node.result())[0];
    const Index n = graph.shape(node.result())[1];
    const Index k = infer_node(graph, node, test::ops()).terms;
    note("three tails", std::min({m, n, k}) > 64 && m % 32 != 0 && n % 32 != 0 && k % 32 != 0);
    note("whole tiles", std::min({m, n, k}) >= 64 && m % 64 == 0 && n % 64 == 0 && k % 64 == 0);
    note("decoding in 16 bits", m == 1 && k >= 4096 && size_of(graph.type(node.operands[0]).dtype) == 2);
    note("a vocabulary", n > 65536);
    note("operands of two dtypes", graph.type(node.operands[0]).dtype != graph.type(node.operands[1]).dtype);
    note("probe data", has_fill(graph, Fill::Kind::wide) && k >= 1024);
    note("a vast stride", std::ranges::any_of(graph.values, [](const Value& value) {
           return storage_size(value.type.shape, value.layout) > Index{1} << 31;
         }));
  });
}

TEST_CASE("attention meets real heads, long caches and real masks", "[generate]") {
  require_reach({"attention"}, [](const Graph& graph, const auto& note) {
    const Node& node = graph.nodes.back();
    const Shape& q = graph.shape(node.operands[0]);
    if (q.size() != 4) return;
    const Shape keys = infer_node(graph, node, test::ops()).types[1].shape;
    note("a prefill", q[2] > 64 && keys[2] > 128 && q[3] >= 64);
    note("a decode over many keys", q[2] == 1 && keys[2] >= 16384 && q[3] >= 32);
    note("grouped heads", keys[1] > 1 && q[1] > keys[1] && q[3] >= 64);
    note("heads of 256", q[3] == 256 && keys[2] > 64);
    note("a mask over many keys", has_fill(graph, Fill::Kind::masked) && keys[2] > 1024);
    note("a cache in another dtype", graph.type(node.operands[0]).dtype != graph.type(node.operands[1]).dtype);
    note("an empty cache", node.has_operand(4) && graph.type(node.operands[4]).count() == 0);
  });
}

TEST_CASE("a function meets its whole domain", "[generate]") {
  require_reach({"log"}, [](const Graph& graph, const auto& note) {
    if (graph.leaf_elements() > 4096) return;
    const std::vector<double> x = test::values_of(leaf_tensors(graph)[0]);
    note("zero", std::ranges::count(x, 0) > 0);
    note("negative", std::ranges::any_of(x, [](double each) { return each < 0; }));
    note("subnormal", std::ranges::any_of(x, [](double each) { return each > 0 && each < 0x1p-126; }));
    note("huge", std::ranges::any_of(x, [](double each) { return each > 1e35 && std::isfinite(each); }));
    note("several special values", std::ranges::count_if(x, [](double each) { return !std::isfinite(each); }) > 1);
  });
}

TEST_CASE("norms and GELU are drawn in longhand", "[generate]") {
  const auto look = [](const Graph& graph, const auto& note) {
    const auto count = [&](const char* op) { return std::ranges::count(graph.nodes, op, &Node::op); };
    note("layer norm", count("reduce_mean") == 2 && count("sqrt") == 1 && count("sub") == 1 && graph.op_count() <= 10);
    note("GELU", count("erf") + count("tanh") == 1 && count("mul") >= 2 && count("constant") >= 3);
  };
  require_reach({}, look, 30);
}

TEST_CASE("the effort scales how many cases are large", "[generate]") {
  const auto large_cases = [](double effort) {
    const Generator generate(test::ops(), {.scope = {{"relu"}}, .effort = effort});
    return std::ranges::count_if(first_integers(3000), [&](Index index) { return generate.budget_of(index) > 0; });
  };
  CHECK(large_cases(0) == 0);
  CHECK(std::abs(large_cases(1) - 10 * large_cases(0.1)) < 50);
  CHECK(large_cases(1) > 1400);
}
