// Makes a backend of plain functions: name the op that each computes, and say how to call it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/backend/backend.hpp"
#include "ulphound/backend/kernel.hpp"

namespace ulphound {

class Kernels : public Backend {
 public:
  explicit Kernels(std::string name = "kernels") : name_(std::move(name)) {}

  /// What the kernels promise about their arithmetic.
  Contract contract;

  /// `compute(attributes, operands..., result)` serves the nodes whose tensors all have one of these dtypes. An
  /// optional operand that it has no parameter for is never given. `compute(attributes, call)` takes a `Call`.
  template <class OpType, class Compute>
  Kernel<OpType> on(DTypeSet dtypes, Compute compute) {
    std::vector<Signature> signatures;
    for (const DType dtype : dtypes.members()) signatures.push_back({{}, {{dtype}}, {dtype}});
    return add<OpType>(signatures, std::move(compute));
  }

  /// The same for any choice of one dtype from each operand's set and from the result's.
  template <class OpType, class Compute>
  Kernel<OpType> on(std::vector<DTypeSet> operands, DTypeSet result, Compute compute) {
    const bool is_possible = !operands.empty() && !result.empty() && std::ranges::none_of(operands, &DTypeSet::empty);
    return add<OpType>(std::vector<Signature>(is_possible ? 1 : 0, {{}, std::move(operands), result}),
                       std::move(compute));
  }

  const std::deque<detail::KernelRecord>& records() const { return kernels_; }
  /// The ops that the user has defined, among those of the kernels.
  const OpTable& own_ops() const { return own_ops_; }

  Identity start(const Options& /*options*/) override {
    Identity identity{.name = name_, .contract = contract, .takes_vast_strides = true};
    for (const detail::KernelRecord& kernel : kernels_) identity.whole_ops.push_back(kernel.op());
    return identity;
  }

  Support support() override {
    Support all{{}, {false, false, false, false, false}};
    for (const detail::KernelRecord& kernel : kernels_) {
      const LayoutSupport own = kernel.support().layouts;
      all.signatures.insert(all.signatures.end(), kernel.signatures.begin(), kernel.signatures.end());
      // A campaign cannot see into a condition, and so draws many cases that the kernel has said it does not take.
      if (!kernel.conditions.empty()) all.partial_ops.push_back(kernel.op());
      for (const auto feature : {&LayoutSupport::permuted, &LayoutSupport::gaps, &LayoutSupport::offsets,
                                 &LayoutSupport::zero_strides, &LayoutSupport::negative_strides}) {
        all.layouts.*feature = all.layouts.*feature || own.*feature;
      }
    }
    return all;
  }

  void run(Run& run) override {
    const Graph& graph = run.graph();
    std::vector<Choice> plan;
    for (Index node = 0; node < std::ssize(graph.nodes); ++node) {
      if (!graph.nodes[node].is_leaf()) plan.push_back(choose(run, node));
    }
    make_room(run, plan);
    for (const Choice& choice : plan) {
      const Node& node = graph.nodes[choice.step.nodes.front()];
      Call call(run, node, choice.facts.results, choice.kernel->room);
      const std::optional<Indexing>& indexing = choice.facts.indexing;
      if (indexing && !choice.kernel->takes_negative_indices && has_negative(call.operand(indexing->slot)))
        unsupported("kernel {} does not take negative indices", choice.kernel->name);
      run.announce(choice.step);
      choice.kernel->compute(run, node, call);
    }
  }

 private:
  struct Choice {
    const detail::KernelRecord* kernel;
    detail::NodeFacts facts;
    Step step;
  };

  template <class OpType, class Compute>
  Kernel<OpType> add(const std::vector<Signature>& signatures, Compute compute) {
    static_assert(detail::is_op<OpType>,
                  "ulphound: on<> takes an op, such as ulphound::Conv; `ulphound ops` lists them");
    detail::KernelRecord kernel{.origin = detail::origin_of_code(compute), .signatures = signatures};
    if constexpr (detail::is_op<OpType>) {
      const std::string op(OpType::name);
      require(op != gradient_op && op != "assign", "{} is about a whole graph, so only a Backend can take it", op);
      require(!kernel.signatures.empty(), "a kernel of {} must take some dtype", op);
      for (Signature& signature : kernel.signatures) signature.op = op;
      const auto earlier = std::ranges::count(kernels_, op, &detail::KernelRecord::op);
      kernel.name = earlier == 0 ? op : fmt::format("{}.{}", op, earlier + 1);
      detail::bind_kernel<OpType>(kernel, std::move(compute));
      if constexpr (Composite<OpType>) {
        if (earlier == 0) own_ops_.add(make_op<OpType>());
      }
    }
    kernels_.push_back(std::move(kernel));
    return Kernel<OpType>(kernels_);
  }

  /// The kernel that the case pins, or else the first that takes the node. The others are its alternatives.
  Choice choose(const Run& run, Index index) const {
    const Node& node = run.graph().nodes[index];
    std::string refusal = "there is no kernel for " + node.op;
    std::vector<const detail::KernelRecord*> able;
    detail::NodeFacts facts;
    for (const detail::KernelRecord& kernel : kernels_) {
      if (kernel.op() != node.op) continue;
      if (facts.results.empty()) facts = kernel.infer(run.graph(), node);
      const std::string objection = kernel.objection(run.graph(), node);
      if (objection.empty()) able.push_back(&kernel);
      refusal = fmt::format("kernel {} does not take {}", kernel.name, objection);
    }
    if (able.empty()) unsupported("{}", refusal);
    const auto pinned = std::ranges::find(able, run.option(kernel_option), &detail::KernelRecord::name);
    const detail::KernelRecord* chosen = pinned == able.end() ? able.front() : *pinned;
    Step step{node.op, chosen->name, {index}};
    for (const detail::KernelRecord* other : able) {
      if (other != chosen) step.alternatives.push_back(other->name);
    }
    return {chosen, std::move(facts), std::move(step)};
  }

  static bool has_negative(const InputView& indices) {
    const std::byte* first = indices.data();
    const auto size = static_cast<Index>(size_of(indices.dtype()));
    Tensor one({indices.dtype(), {}});
    return std::ranges::any_of(strided_positions(indices.shape(), indices.strides(), 0), [&](Index position) {
      detail::copy_element(one.bytes.data(), first + position * size, size);
      return one.real(0) < 0;
    });
  }

  /// Places each tensor as all its kernels need. A buffer begins or ends at a page, so its size aligns it.
  static void make_room(Run& run, const std::vector<Choice>& plan) {
    const Graph& graph = run.graph();
    std::map<ValueId, Room> rooms;
    for (const auto& [kernel, facts, step] : plan) {
      if (run.is_timed() && kernel->room.alignment > 64) unsupported("a timed buffer is aligned to only 64 bytes");
      const Node& node = graph.nodes[step.nodes.front()];
      for (const Ints& values : {node.operands, node.results}) {
        for (const ValueId id : values) {
          if (id == omitted) continue;
          Room& room = rooms[id];
          room = {std::max(room.alignment, kernel->room.alignment), std::max(room.over_read, kernel->room.over_read)};
        }
      }
    }
    for (const auto& [id, room] : rooms) {
      const auto& [name, type, layout] = graph.values[id];
      run.tensor(id, room.padded((storage_size(type.shape, layout) - layout.offset) * size_of(type.dtype)));
    }
  }

  std::string name_;
  std::deque<detail::KernelRecord> kernels_;
  OpTable own_ops_;
};

}  // namespace ulphound
