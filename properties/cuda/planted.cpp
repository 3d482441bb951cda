// Faults planted in our kernels are found and shrunk with no device.
#include "workers.hpp"

namespace ulphound::test::cuda {
namespace {

Finding hunted(const std::vector<std::string>& command, std::vector<std::string> op_names, DTypeSet dtypes = {f32}) {
  const std::optional<Finding> finding = first_finding(command, {std::move(op_names), dtypes, 1, 1}, 400);
  REQUIRE(finding);
  CHECK(finding->shrunk.graph.op_count() == 1);
  CHECK_FALSE(finding->rate.is_flaky());
  return *finding;
}

}  // namespace

TEST_CASE("a missing barrier shrinks to a product of just over one strip", "[cuda-planted]") {
  const Finding finding = hunted({"ulphound-cuda-host", "missing-barrier"}, {"matmul"});
  CHECK(finding.result.verdict == Verdict::mismatch);
  CHECK(finding.result.suspects.back().kernel == "tiled");
  CHECK(finding.shrunk.graph.leaf_elements() <= 4 * 17);
}

TEST_CASE("a missing tail guard is a memory fault of the fewest elements", "[cuda-planted]") {
  const Finding finding = hunted({"ulphound-cuda-host", "missing-tail-guard"}, {"relu"});
  CHECK(finding.result.verdict == Verdict::memory);
  // The strided kernel takes only tensors of two or more rows and columns.
  CHECK(finding.shrunk.graph.leaf_elements() == (finding.result.suspects.back().kernel == "strided" ? 4 : 1));
}

TEST_CASE("a wrong dilation keeps its dilations as it shrinks", "[cuda-planted]") {
  const Finding finding = hunted({"ulphound-cuda-host", "wrong-dilation"}, {"conv"});
  CHECK(finding.shrunk.graph.nodes.back().attributes.contains("dilations"));
  CHECK(finding.shrunk.graph.leaf_elements() <= 8);
}

TEST_CASE("an addition that is not atomic loses an update", "[cuda-planted]") {
  const Running host({"ulphound-cuda-host", "lost-update"});
  CHECK(host.replay(one_of_each_family.back()).verdict == Verdict::mismatch);
}

TEST_CASE("a redefined atomicAdd gets past NVRTC, and not past nvcc", "[cuda-planted]") {
  const Finding finding =
      hunted({"ulphound-cuda-compile", "redefined-atomic-add", "--arch", "sm_75"}, {"scatter_elements"}, {f64});
  CHECK(finding.result.verdict == Verdict::compile_error);
  CHECK(finding.result.message.starts_with("nvcc for sm_75: "));
  CHECK(finding.result.message.find("has already been defined") != std::string::npos);
  CHECK(finding.result.evidence.attachments.at("movement.cu").find("double atomicAdd(") != std::string::npos);
}

TEST_CASE("an undeclared stride shrinks to the broadcast of one element", "[cuda-planted]") {
  const Finding finding = hunted({"ulphound-cuda-compile", "undeclared-stride", "--arch", "sm_75"}, {"add"});
  CHECK(finding.result.verdict == Verdict::compile_error);
  CHECK(finding.result.message.find("_strides\" is undefined") != std::string::npos);
  const Graph& graph = finding.shrunk.graph;
  CHECK(std::ranges::any_of(graph.nodes.back().operands, [&](ValueId id) { return graph.type(id).count() == 1; }));
  CHECK(graph.leaf_elements() <= 5);
}

}  // namespace ulphound::test::cuda
