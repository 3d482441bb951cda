// Choosing kernels, and placing tensors and reorders.
#include "plan.hpp"

#include <algorithm>
#include <cstring>

#include "isa.hpp"
#include "manual.hpp"

namespace ulphound::onednn {
namespace {

void add_factors(const std::vector<Factor>& factors, Attr& attributes, Plan::Arguments& arguments) {
  for (const Factor& factor : factors)
    arguments[factor.set(attributes, factor.argument, factor.mask, factor.grouping)] = factor.numbers;
}

bool is_free(const Run& run, ValueId id) {
  const Layout& layout = run.graph().values[id].layout;
  return layout.kind == Layout::Kind::any || (!layout.is_explicit() && run.uses().is_hidden(id));
}

/// The tensors of a huge case leave little of the worker's memory.
void require_room(const Run& run, const dnnl::memory::desc& desc) {
  if (run.is_huge() && desc.get_size() > std::size_t{1} << 28) unsupported("oneDNN would need another huge buffer");
}

}  // namespace

Memory Plan::allocate(const std::string& name, const Type& type, const Desc& desc) {
  Memory memory = row_major(type);
  if (desc != memory.desc) memory = {type, desc, std::nullopt};
  if (is_identical(desc, memory.desc)) memory.desc = desc;
  require_room(run_, desc);
  memory.data =
      buffers_.emplace_back(Buffer{run_.scratch(name, desc.get_size()), omitted, name, memory.desc}).bytes.data();
  memory.is_free = true;
  return memory;
}

/// The guide has callers size a buffer by get_size, which counts the gap after the last element.
Memory Plan::destination(ValueId id) {
  const Value& value = graph().values[id];
  Memory memory = memory_in(value.type, made_explicit(value.layout, value.type.shape));
  memory.data = run_.tensor(id, memory.desc.get_size()).data;
  memory.is_free = is_free(run_, id);
  buffers_.push_back({run_.buffer(id), id});
  return memory;
}

/// An empty tensor may lie at its buffer's very end.
const Plan::Buffer& Plan::buffer_at(const void* data) const {
  const auto found = std::ranges::find_if(buffers_, [&](const Buffer& buffer) {
    return data >= buffer.bytes.data() && data <= buffer.bytes.data() + buffer.bytes.size();
  });
  if (found == buffers_.end()) throw std::logic_error("an argument lies in no buffer");
  return *found;
}

Memory Plan::value(ValueId id) {
  const auto found = values_.find(id);
  return found != values_.end() ? found->second : values_[id] = destination(id);
}

Memory Plan::parameter(ValueId id) {
  const auto& [name, type, layout] = graph().values[id];
  const bool is_row_major =
      !layout.is_blocked() && made_explicit(layout, type.shape).strides == row_major_strides(type.shape);
  const bool splits_bytes = is_packed(type.dtype) && is_row_major && type.rank() > 1 && type.shape.back() % 2 != 0;
  // No descriptor has rows that start inside a byte, so they are widened as one line of whole bytes.
  Memory memory = splits_bytes ? row_major({type.dtype, {type.count() + type.count() % 2}}) : value(id);
  memory.is_free = true;
  if (!splits_bytes) return memory;
  memory.data = run_.tensor(id).data;
  buffers_.push_back({run_.buffer(id), id});
  Memory wide = row_major({f32, type.shape});
  wide.data = as_vector(memory, f32).data;
  wide.is_free = true;
  return wide;
}

std::optional<Memory> Plan::stated_layout(ValueId id, const Shape& shape) {
  if (id == omitted || is_free(run_, id)) return std::nullopt;
  const Value& value = graph().values[id];
  return view(memory_in(value.type, made_explicit(value.layout, value.type.shape)), shape);
}

Memory Plan::packed(const Memory& memory, bool is_helper) {
  Memory copy = allocate("a row-major copy", memory.type);
  reorder(memory, copy, is_helper);
  return copy;
}

Memory Plan::view(const Memory& memory, const Shape& shape) {
  if (const std::optional<Memory> same_bytes = reshaped(memory, shape)) return *same_bytes;
  if (!memory.is_free)
    unsupported("oneDNN cannot view this layout of {} as {}", to_string(memory.type), to_string(shape));
  return view(packed(memory), shape);
}

Memory Plan::repeated(const Memory& memory, const Shape& shape) {
  if (element_count(shape) == memory.type.count()) return view(memory, shape);
  if (!memory.strides && !memory.is_free) unsupported("oneDNN cannot broadcast a blocked layout by strides");
  const Memory source = view(memory.strides ? memory : packed(memory), raised_to(memory.type.shape, std::ssize(shape)));
  Ints strides = *source.strides;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (source.type.shape[axis] != shape[axis]) strides[axis] = 0;
  }
  Memory wide = memory_in({source.type.dtype, shape}, Layout::strided(strides));
  wide.data = source.data;
  return wide;
}

Memory Plan::as_vector(const Memory& memory, DType dtype) {
  const Shape line{memory.type.count()};
  if (memory.type.dtype == dtype && memory.is_row_major()) return view(memory, line);
  const Memory copy = allocate("a converted parameter", {dtype, memory.type.shape});
  reorder(memory, copy);
  return view(copy, line);
}

void Plan::reorder(const Memory& from, const Memory& to, bool is_helper, const std::vector<Factor>& factors) {
  // The library moves 4-bit elements and e8m0 only to and from f32.
  if (storage_dtypes.has(from.type.dtype) && to.type.dtype != f32) {
    const Memory wide = allocate("a widened copy", {f32, from.type.shape});
    reorder(from, wide);
    return reorder(wide, to, is_helper, factors);
  }
  Attr attributes = with_our_scratchpad();
  Arguments arguments{{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}};
  add_factors(factors, attributes, arguments);
  const AnyDescribed primitive = describe_reorder(attributes, from.desc, to.desc);
  if (!primitive) {
    unsupported("oneDNN has no reorder from {} to {} in these layouts{}", name_of(from.type.dtype),
                name_of(to.type.dtype), factors.empty() ? "" : ", with these scales and zero points");
  }
  assist("reorder", primitive, std::move(arguments));
  Action& action = actions_.back();
  action.step.helper = is_helper;
  if (!is_helper) action.step.contract = contract_for(graph(), nodes_, "");
  action.result = to.data;
  const bool only_moves =
      from.type.dtype == to.type.dtype || !(storage_dtypes & DTypeSet{from.type.dtype, to.type.dtype}).empty();
  action.is_avoidable = is_helper && from.is_free && to.is_free && only_moves && factors.empty();
}

void Plan::assist(const std::string& name, const AnyDescribed& primitive, Arguments arguments) {
  Step step{.primitive = name, .kernel = primitive.impl_info_str(), .nodes = nodes_, .helper = true};
  step.sources = sources_of(step.primitive, step.kernel);
  actions_.push_back({std::move(step), primitive, std::move(arguments)});
}

void Plan::deliver(const Memory& from, ValueId result, bool is_helper, const std::vector<Factor>& factors) {
  const Memory to = values_[result] = destination(result);
  const std::optional<Memory> target = reshaped(to, from.type.shape);
  reorder(target ? from : view(from, to.type.shape), target.value_or(to), is_helper, factors);
}

/// Walks next_impl, which concat lacks. Where two implementations share a name, the later ones get #2, #3 and so on.
Plan::Action Plan::choose_kernel(const std::string& primitive, Described first) {
  Action action{{primitive, {}, nodes_, {}, {}}, {}, {}};
  std::map<std::string, int> seen;
  do {
    std::string name = first.impl_info_str();
    if (const int count = ++seen[name]; count > 1) name += fmt::format("#{}", count);
    if (!action.primitive || name == pin_) {
      action.primitive = {snapshot(first), first.call};  // NOLINT(cppcoreguidelines-slicing): a handle.
      action.step.kernel = name;
    }
    action.step.alternatives.push_back(name);
  } while (action.step.kernel != pin_ && primitive != "concat" && first.next_impl());
  std::erase(action.step.alternatives, action.step.kernel);
  if (action.step.kernel == pin_) {
    pin_found_ = true;
    Call pinned = *first.call;
    pinned.pin = pin_;
    action.primitive.call = std::make_shared<const Call>(std::move(pinned));
  }
  action.step.contract = contract_for(graph(), nodes_, action.step.kernel);
  action.step.sources = sources_of(primitive, action.step.kernel);
  return action;
}

/// The kernel, with every argument but the results. Plans nothing if it throws.
Plan::Action Plan::describe_action(const Problem& problem, const Epilogue& epilogue, const Type& type,
                                   const std::optional<Memory>& stated) {
  Descs inputs;
  for (const auto& [id, memory, may_be_any] : problem.inputs) {
    inputs.push_back(memory.is_free && may_be_any ? any_layout(memory.type) : memory.desc);
  }
  Attr attributes = with_our_scratchpad();
  set_post_ops(attributes, epilogue.ops);
  Arguments arguments;
  add_factors(problem.factors, attributes, arguments);
  if (problem.weights_become) convert_weights(attributes, *problem.weights_become);
  std::optional<Described> first;
  run_.creating([&] { first = problem.describe(attributes, inputs, stated ? stated->desc : any_layout(type)); });
  Action action = choose_kernel(problem.primitive, *std::move(first));

  const Desc chosen = desc_of_argument(action.primitive, problem.result_id);
  if (data_type_of(chosen) != data_type(type.dtype) || (stated && !is_v3 && chosen != stated->desc)) {
    throw dnnl::error(dnnl_unimplemented, "the primitive cannot store its result so");
  }
  for (const auto& [id, memory, may_be_any] : problem.inputs) {
    const bool is_open = memory.is_free && may_be_any;
    if (is_open) action.open_arguments.push_back(id);
    const Desc wanted = is_open ? desc_of_argument(action.primitive, id) : memory.desc;
    arguments[id] = wanted == memory.desc ? memory : allocate("a reordered input", memory.type, wanted);
    if (wanted != memory.desc) reorder(memory, arguments[id]);
  }
  for (const Argument& each : problem.fixed) arguments[each.id] = each.memory;
  for (const Argument& each : epilogue.inputs) arguments[each.id] = each.memory;
  action.arguments = std::move(arguments);
  return action;
}

/// Many primitives want all their tensors in one layout. Each free input takes that of a stated tensor of its type,
/// or else becomes row-major.
Problem Plan::with_matching_layouts(Problem problem, const std::optional<Memory>& stated) {
  std::vector<Memory> models;
  if (stated) models.push_back(*stated);
  for (const Argument& input : problem.inputs) {
    if (!input.memory.is_free && !input.memory.repeats_elements()) models.push_back(input.memory);
  }
  for (auto& [id, memory, may_be_any] : problem.inputs) {
    if (!memory.is_free || may_be_any) continue;
    const auto model = std::ranges::find(models, memory.type, &Memory::type);
    const Desc wanted = model == models.end() ? row_major(memory.type).desc : model->desc;
    if (wanted == memory.desc) continue;
    const Memory moved = allocate("a reordered input", memory.type, wanted);
    reorder(std::exchange(memory, moved), moved);
  }
  return problem;
}

/// Where the primitive writes: in the value's stated layout, or else in scratch. In place, it is the operand's buffer.
Memory Plan::place_result(const Problem& problem, const Action& action, const Type& type, ValueId result,
                          bool is_stated, bool may_overwrite) {
  const ValueId operand = problem.overwritable;
  const Memory& source = action.arguments.at(problem.inputs.front().id);
  const Desc chosen = desc_of_argument(action.primitive, problem.result_id);
  const bool overwrites = may_overwrite && operand != omitted && source.desc == chosen;
  if (is_stated) {
    if (overwrites && source.data == value(operand).data) run_.overwrite(operand, result);
    return view(destination(result), type.shape);
  }
  if (overwrites && source.is_free && run_.uses().is_hidden(operand) && run_.uses().count(operand) == 1) return source;
  return allocate(graph().values[result].name + " in the library's layout", type, chosen);
}

void Plan::compute(const Problem& problem, const Epilogue& epilogue, ValueId result) {
  const Type& stored = graph().type(result);
  const Type type{problem.keeps_dtype ? problem.inputs.front().memory.type.dtype : stored.dtype, problem.result_shape};
  const std::optional<Memory> stated = type.dtype == stored.dtype ? stated_layout(result, type.shape) : std::nullopt;
  Action action;
  try {
    action = describe_action(problem, epilogue, type, stated);
  } catch (const dnnl::error& error) {
    if (!is_refusal(error)) throw;
    action = describe_action(with_matching_layouts(problem, stated), epilogue, type, stated);
  }
  const Memory made = place_result(problem, action, type, result, stated.has_value(), in_place_ && !epilogue.summand);
  if (epilogue.summand) {
    reorder(view(*epilogue.summand, type.shape), made);
    actions_.back().is_avoidable = true;
  }
  action.result = made.data;
  action.arguments[problem.result_id] = made;
  if (!stated) action.open_arguments.push_back(problem.result_id);
  std::vector<std::pair<Memory, ValueId>> undelivered;
  for (const auto& [id, side_type, side] : problem.side_results) {
    const Desc chosen = desc_of_argument(action.primitive, id);
    const auto own = side == omitted || is_free(run_, side) ? std::nullopt : reshaped(value(side), side_type.shape);
    const bool is_direct = own && own->desc == chosen;
    action.arguments[id] = is_direct ? *own : allocate("a further result", side_type, chosen);
    if (!is_direct && side != omitted) undelivered.emplace_back(action.arguments[id], side);
  }
  actions_.push_back(std::move(action));

  if (stated) {
    values_[result] = destination(result);
  } else if (run_.uses().is_hidden(result) && is_free(run_, result) && type.dtype == stored.dtype) {
    values_[result] = view(made, stored.shape);
  } else {
    deliver(made, result, true);
  }
  for (const auto& [memory, side] : undelivered) deliver(memory, side, true);
  if (problem.afterwards) problem.afterwards();
}

void Plan::require_runnable() const {
  if (!pin_.empty() && !pin_found_) unsupported("oneDNN has no kernel {} for this case", pin_);
  for (const Action& action : actions_) require_room(run_, action.primitive.scratchpad_desc());
}

}  // namespace ulphound::onednn
