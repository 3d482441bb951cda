// The ways to run a window on a backend: as a case, or as the user's ONNX file spells it.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ulphound/model/window.hpp"
#include "ulphound/run/checker.hpp"

namespace ulphound {

/// Gives a window, with the data that its case holds, or the whole model in the user's own spelling. A file with no
/// bytes means that it cannot.
struct OwnSpelling {
  std::function<OnnxFile(const Window&, ModelValues&)> window{};
  std::function<OnnxFile(ModelValues&)> whole{};
};

namespace detail {

/// Runs only the library's first choice of kernel, as its slowest would take minutes over a real model.
inline Result check_both_ends(const Case& which, const Checker& checker) {
  Result at_end = checker.check_one(which, Placement::end);
  // A buffer of whole pages touches both guards, but shrinking must go on with the one that was hit.
  const bool underran = at_end.harm.place == Harm::Place::before_start;
  if ((at_end.is_fault() && !underran) || at_end.verdict == Verdict::unsupported) return at_end;
  Result at_front = checker.check_one(which, Placement::front);
  return at_front.is_fault() ? at_front : at_end;
}

/// Puts the parts of an output in its place, wherever the output only joins or reshapes hidden values. The oracle then
/// goes on from the backend's own value at each step of a recurrent layer, and its bounds do not grow with the length.
inline void unpack_outputs(Graph& graph, std::vector<Tensor>& outputs) {
  for (std::size_t slot = 0; slot < graph.outputs.size();) {
    const ValueId id = graph.outputs[slot];
    const Node& node = graph.nodes[graph.producer(id)];
    const auto is_part = [&](ValueId part) {
      return graph.is_hidden(part) && graph.type(part).dtype == graph.type(id).dtype &&
             std::ranges::count(node.operands, part) == 1;
    };
    const bool keeps_order = node.op == "reshape" || node.op == "unsqueeze" || node.op == "squeeze";
    if ((!keeps_order && node.op != "concat") || outputs[slot].type != graph.type(id) ||
        !std::ranges::all_of(node.operands, is_part)) {
      ++slot;
      continue;
    }
    const Tensor whole = std::move(outputs[slot]);
    graph.outputs.erase(graph.outputs.begin() + slot);
    outputs.erase(outputs.begin() + slot);
    const auto stated = node.attributes.find("axis");
    const Index axis = keeps_order ? 0
                                   : resolve_axis(stated == node.attributes.end() ? 0 : std::get<Index>(stated->second),
                                                  whole.type.rank());
    Index first = 0;
    for (const ValueId part : node.operands) {
      graph.outputs.push_back(part);
      const Index count = keeps_order ? 0 : graph.shape(part)[axis];
      outputs.push_back(keeps_order ? whole : slice_of(whole, axis, std::exchange(first, first + count), count));
      outputs.back().type = graph.type(part);
    }
  }
}

/// Runs the file in place of the case, and judges its outputs by the case's bounds.
inline Result check_as_spelt(const Case& which, const OnnxFile& file, const Checker& checker) {
  Job job = checker.plain_job(which, Placement::end);
  job.onnx = file;
  Reply reply = checker.executor().run(job, work_of(job.graph, checker.ops()), checker.time_limit());
  if (!std::exchange(reply.no_gradient, {}).empty())
    return {{Verdict::unsupported, "an output is no tensor of a known dtype"}};
  const Identity& identity = checker.executor().identity(job.options);
  std::shared_ptr<const JudgedRun> last;
  Result result = judged(job, reply, identity, checker.ops(), last);
  if (result.verdict != Verdict::inconclusive) return result;
  unpack_outputs(job.graph, reply.outputs);
  return judged(job, reply, identity, checker.ops(), last);
}

/// Runs a file, and judges nothing. A reply lists an output that is no tensor of a known dtype in `no_gradient`.
inline Reply run_as_spelt(OnnxFile file, std::vector<Value> outputs, double work, const Checker& checker) {
  const Ints ids = first_integers(std::ssize(outputs));
  Job job{{std::move(outputs), {}, ids}, {}, {}};
  job.onnx = std::move(file);
  return checker.executor().run(job, work, checker.time_limit());
}

}  // namespace detail
}  // namespace ulphound
