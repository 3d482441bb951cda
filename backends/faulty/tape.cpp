// Takes a gradient as a framework does: from a tape of the nodes that ran before it.
#include "call.hpp"
#include "ulphound/graph/lower.hpp"

namespace ulphound::cli {
const OpTable& ops();
}  // namespace ulphound::cli

namespace ulphound::faulty {

Graph& Call::tape() {
  if (tape_) return *tape_;
  Graph& recorded = tape_.emplace(graph());
  recorded.outputs = {node.result()};
  for (Node& each : recorded.nodes) {
    if (each.is_leaf()) each.data = load(run_.tensor(each.result()));
  }
  for (Value& value : recorded.values) value.layout = {};
  prune(recorded);
  return recorded;
}

Job Call::tape_job() {
  Graph whole = tape();
  // The forward pass stored each of its values, so its replay may fuse none away.
  for (ValueId id = 0; id < std::ssize(whole.values); ++id) {
    if (whole.is_hidden(id)) whole.outputs.push_back(id);
  }
  Job job;
  job.graph = lowered(whole, cli::ops()).graph;
  job.options = honest_options();
  job.leaves = leaf_tensors(job.graph);
  return job;
}

}  // namespace ulphound::faulty
