// A case that is judged a region at a time gets the verdict that it gets whole.
#include "ulphound/oracle/regions.hpp"

#include <set>

#include "support/support.hpp"
#include "ulphound/generate/generator.hpp"
#include "ulphound/oracle/judge.hpp"

using namespace ulphound;

namespace {

Judgement judged_in_smallest_regions(const Graph& graph, const std::vector<Tensor>& outputs) {
  const Contract contract;
  return judge(graph, test::ops(), leaf_tensors(graph), outputs, [&](Index) -> const Contract& { return contract; }, 1);
}

}  // namespace

TEST_CASE("each op that can be cut has the same results in regions, and every element is judged", "[oracle]") {
  for (const Op& op : test::ops()) {
    if (op.axes_along == nullptr || op.traits.weight == 0) continue;
    const Generator generate(test::ops(), {{.ops = {op.name}, .max_nodes = op.traits.elementwise ? 2 : 1}});
    Index cut = 0;
    for (Index index = 0; index < (op.traits.elementwise ? 15 : 120); ++index) {
      const Case which = generate(1, index);
      const Graph& graph = which.graph;
      if (graph.leaf_elements() > 2000 || !detail::best_cut(graph, test::ops(), 1)) continue;
      ++cut;
      INFO(test::text_of(which));
      const std::vector<Tensor> outputs = take(reference_values(graph, test::ops()), graph.outputs);
      const Judgement judgement = judged_in_smallest_regions(graph, outputs);
      REQUIRE_FALSE(is_fault(judgement.verdict));
      REQUIRE(judgement.tally.total() == judge(graph, test::ops(), outputs).tally.total());
    }
    INFO(op.name);
    CHECK(cut > 0);
  }
}

TEST_CASE("a wrong element of a late region is named by its place in the whole", "[oracle]") {
  const Graph graph = test::parse(
                          "q: f32[2,6,3,4] = input(fill=normal, seed=1)\nk: f32[2,2,5,4] = input(fill=normal, seed=2)\n"
                          "v: f32[2,2,5,4] = input(fill=normal, seed=3)\nm: f32[6,3,5] = input(fill=masked, seed=4)\n"
                          "y = attention(q, k, v, m)\noutput y")
                          .graph;
  REQUIRE(detail::best_cut(graph, test::ops(), 1));
  Tensor y = reference_values(graph, test::ops())[graph.outputs[0]];
  REQUIRE(judged_in_smallest_regions(graph, {y}).verdict == Verdict::pass);
  y.set_real(((1 * 6 + 4) * 3 + 2) * 4 + 1, 99);
  const Judgement judgement = judged_in_smallest_regions(graph, {y});
  CHECK_THAT(judgement.message, mentions("y[1,4,2,1] is 99"));
  CHECK(judgement.wrong_elements == 1);
}
