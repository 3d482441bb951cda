// From a run to its plan.
#include "backend.hpp"

#include "adapters.hpp"
#include "transcript.hpp"

namespace ulphound::cudnn {
namespace {

/// In the order of `Products`.
const OptionSpec matmul_option{"matmul", {"cublaslt", "cublaslt-tf32", "cudnn"}};

/// The library loads hundreds of megabytes on first use, and may compile several kernels for one graph.
constexpr double planning_seconds = 120;

}  // namespace

Identity Planner::identify(std::string name) const {
  const std::size_t version = cudnnGetVersion();
  Identity identity{std::move(name), fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100)};
  if (has_blas()) identity.options = {matmul_option};
  if (library && library->compiles()) identity.compile_seconds = 1;
  for (const auto& [op, adapter] : adapters()) identity.whole_ops.push_back(op);
  declare_contracts(identity);
  return identity;
}

Support Planner::support() { return probe_support(library.value(), has_blas() ? Products::cublaslt : Products::cudnn); }

std::string Planner::objection(const Graph& graph) const {
  try {
    screen_graph(graph);
    return "";
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
}

void Planner::run(Run& run) {
  const std::string kernel = run.option(kernel_option);
  const auto products = has_blas() ? static_cast<Products>(run.choice(matmul_option)) : Products::cudnn;
  Plan plan(library.value(), run.graph(), {kernel, products});
  std::optional<Drafting> drafting(run);
  const auto announce = [&](const Ints& nodes) {
    run.announce({.primitive = run.graph().nodes[nodes[0]].op,
                  .kernel = "planning",
                  .nodes = nodes,
                  .helper = true,
                  .allowance = planning_seconds});
  };
  run.creating([&] { plan_graph(plan, announce); });
  drafting.reset();
  const auto is_pinned = [&](const Launch& launch) { return launch.step.kernel == kernel; };
  if (!kernel.empty() && std::ranges::none_of(plan.launches(), is_pinned))
    unsupported("cuDNN has no kernel {} for this case", kernel);
  if (run.transcribes()) Transcript(run).carry_out(plan);
  carry_out(plan, run);
}

}  // namespace ulphound::cudnn
