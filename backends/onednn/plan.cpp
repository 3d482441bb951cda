// Choosing kernels, placing tensors and reorders, and running the result.
#include "plan.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "manual.hpp"

namespace ulphound::onednn {
namespace {

/// With the library's own scratchpad, an overrun would land in the heap and be blamed on some later kernel.
dnnl::primitive_attr with_our_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

bool is_free(const Graph& graph, ValueId id) {
  const Layout& layout = graph.values[id].layout;
  return layout.kind == Layout::Kind::any || (!layout.is_explicit() && graph.is_hidden(id));
}

}  // namespace

Memory Plan::allocate(const std::string& name, const Type& type, const Desc& desc) {
  Memory memory = row_major(type);
  if (desc != memory.desc) memory = {type, desc, std::nullopt};
  memory.data = run_.scratch(name, desc.get_size()).data();
  memory.is_free = true;
  return memory;
}

/// The guide has callers size a buffer by get_size, which counts the gap after the last element.
Memory Plan::destination(ValueId id) {
  const Value& value = graph().values[id];
  Memory memory = memory_in(value.type, made_explicit(value.layout, value.type.shape));
  memory.data = run_.tensor(id, memory.desc.get_size()).data;
  memory.is_free = is_free(graph(), id);
  return memory;
}

Memory Plan::value(ValueId id) {
  const auto found = values_.find(id);
  return found != values_.end() ? found->second : values_[id] = destination(id);
}

Memory Plan::packed(const Memory& memory, bool is_helper) {
  Memory copy = allocate("a row-major copy", memory.type, row_major(memory.type).desc);
  reorder(memory, copy, is_helper);
  return copy;
}

Memory Plan::view(const Memory& memory, const Shape& shape) {
  if (const std::optional<Memory> same_bytes = reshaped(memory, shape)) return *same_bytes;
  if (!memory.is_free)
    unsupported("oneDNN cannot view this layout of {} as {}", to_string(memory.type), to_string(shape));
  return view(packed(memory), shape);
}

void Plan::reorder(const Memory& from, const Memory& to, bool is_helper) {
  const dnnl::reorder::primitive_desc primitive(engine(), from.desc, engine(), to.desc, with_our_scratchpad(), true);
  if (!primitive) {
    unsupported("oneDNN has no reorder from {} to {} in these layouts", name_of(from.type.dtype),
                name_of(to.type.dtype));
  }
  actions_.push_back({{"reorder",
                       primitive.impl_info_str(),
                       nodes_,
                       {},
                       is_helper ? "" : contract_for(graph(), nodes_, ""),
                       is_helper},
                      primitive,  // NOLINT(cppcoreguidelines-slicing): a handle.
                      {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}});
}

void Plan::deliver(const Memory& from, ValueId result, bool is_helper) {
  const Memory to = values_[result] = destination(result);
  if (const std::optional<Memory> target = reshaped(to, from.type.shape)) return reorder(from, *target, is_helper);
  reorder(view(from, to.type.shape), to, is_helper);
}

/// Walks next_impl. Where two implementations share a name, the later ones get #2, #3 and so on.
Plan::Action Plan::choose_kernel(const std::string& primitive, dnnl::primitive_desc first) {
  Action action{{primitive, {}, nodes_, {}, {}}, {}, {}};
  std::map<std::string, int> seen;
  do {
    std::string name = first.impl_info_str();
    if (const int count = ++seen[name]; count > 1) name += fmt::format("#{}", count);
    if (!action.primitive || name == pin_) {
      action.primitive = snapshot(first);
      action.step.kernel = name;
    }
    action.step.alternatives.push_back(name);
  } while (action.step.kernel != pin_ && first.next_impl());
  std::erase(action.step.alternatives, action.step.kernel);
  pin_found_ = pin_found_ || action.step.kernel == pin_;
  action.step.contract = contract_for(graph(), nodes_, action.step.kernel);
  return action;
}

void Plan::compute(const Problem& problem, const Epilogue& epilogue, ValueId result, DType computed_as) {
  const Value& value = graph().values[result];
  const Type type{computed_as, problem.result_shape};
  std::optional<Memory> stated;
  if (!is_free(graph(), result) && computed_as == value.type.dtype) stated = view(destination(result), type.shape);
  std::vector<Desc> inputs;
  for (const auto& [id, memory, may_be_any] : problem.inputs) {
    inputs.push_back(memory.is_free && may_be_any ? any_layout(memory.type) : memory.desc);
  }
  dnnl::primitive_attr attributes = with_our_scratchpad();
  attributes.set_post_ops(epilogue.ops);
  Action action =
      choose_kernel(problem.primitive, problem.describe(attributes, inputs, stated ? stated->desc : any_layout(type)));

  const Desc chosen = desc_of_argument(action.primitive, problem.result_id);
  if (data_type_of(chosen) != data_type(computed_as) || (stated && !is_v3 && chosen != stated->desc)) {
    throw dnnl::error(dnnl_unimplemented, "the primitive cannot store its result so");
  }
  for (const auto& [id, memory, may_be_any] : problem.inputs) {
    const Desc wanted = desc_of_argument(action.primitive, id);
    const bool moves = memory.is_free && may_be_any && wanted != memory.desc;
    action.arguments[id] = moves ? allocate("a reordered input", memory.type, wanted) : memory;
    if (moves) reorder(memory, action.arguments[id]);
  }
  for (const Argument& input : epilogue.inputs) action.arguments[input.id] = input.memory;
  const Memory made = stated ? *stated : allocate(value.name + " in the library's layout", type, chosen);
  if (epilogue.summand) reorder(view(*epilogue.summand, type.shape), made);
  action.arguments[problem.result_id] = made;
  actions_.push_back(std::move(action));

  if (stated) {
    values_[result] = destination(result);
  } else if (graph().is_hidden(result) && is_free(graph(), result) && computed_as == value.type.dtype) {
    values_[result] = view(made, value.type.shape);
  } else {
    deliver(made, result, true);
  }
}

void Plan::execute() {
  if (!pin_.empty() && !pin_found_) unsupported("oneDNN has no kernel {} for this case", pin_);
  dnnl::stream stream(engine());
  for (const Action& action : actions_) {
    run_.announce(action.step);
    std::unordered_map<int, dnnl::memory> arguments;
    for (const auto& [id, memory] : action.arguments)
      arguments.emplace(id, dnnl::memory(memory.desc, engine(), memory.data));
    if (const Desc scratchpad = action.primitive.scratchpad_desc(); scratchpad.get_size() > 0) {
      void* data = run_.scratch("the scratchpad", scratchpad.get_size()).data();
      arguments.emplace(DNNL_ARG_SCRATCHPAD, dnnl::memory(scratchpad, engine(), data));
    }
    dnnl::primitive(action.primitive.get()).execute(stream, arguments);
    stream.wait();
  }
}

}  // namespace ulphound::onednn
