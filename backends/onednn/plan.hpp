// The primitives for one graph. All are chosen before any runs, so that a refusal comes before any work.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "memory.hpp"

namespace ulphound::onednn {

/// One input of a primitive.
struct Argument {
  int id = 0;
  Memory memory;
  bool may_be_any = false;  ///< The primitive can choose this input's layout.
};

/// A primitive as an op's adapter states it, before fusion and before the library has chosen anything.
struct Problem {
  std::string primitive;
  std::vector<Argument> inputs;
  int result_id = DNNL_ARG_DST;
  Shape result_shape;  ///< As the primitive sees it, which may differ from the value's by a reshape.
  /// Takes the inputs' descriptors, in order, and the result's.
  std::function<dnnl::primitive_desc(const dnnl::primitive_attr&, const std::vector<Desc>&, const Desc&)> describe;
};

/// Ops to run inside a primitive, after it.
struct Epilogue {
  dnnl::post_ops ops;
  std::vector<Argument> inputs;
  std::optional<Memory> summand;  ///< What the result must hold beforehand, for a sum post-op.
};

class Plan {
 public:
  explicit Plan(Run& run) : run_(run), pin_(run.option(kernel_option)) {}

  const Graph& graph() const { return run_.graph(); }
  const Run& run() const { return run_; }

  /// Says which nodes the primitives planned from now on serve.
  void serve(Ints nodes) { nodes_ = std::move(nodes); }

  /// Where a leaf, or a result that is already planned, lies.
  Memory value(ValueId id);

  /// The memory in another shape. If no view gives that, only a free layout is reordered first.
  Memory view(const Memory& memory, const Shape& shape);

  /// A row-major copy.
  Memory packed(const Memory& memory, bool is_helper = true);

  /// Plans the primitive that makes `result`. Throws dnnl::error, having planned nothing, if the library has none.
  void compute(const Problem& problem, const Epilogue& epilogue, ValueId result, DType computed_as);

  /// Plans the reorder that makes `result` from memory of its shape.
  void deliver(const Memory& from, ValueId result, bool is_helper);

  void execute();

 private:
  struct Action {
    Step step;
    dnnl::primitive_desc_base primitive;
    std::map<int, Memory> arguments;
  };

  Memory allocate(const std::string& name, const Type& type, const Desc& desc);
  Memory destination(ValueId id);
  void reorder(const Memory& from, const Memory& to, bool is_helper = true);
  Action choose_kernel(const std::string& primitive, dnnl::primitive_desc first);

  Run& run_;
  std::string pin_;
  bool pin_found_ = false;
  Ints nodes_;
  std::map<ValueId, Memory> values_;
  std::vector<Action> actions_;
};

}  // namespace ulphound::onednn
