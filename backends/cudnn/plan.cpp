// Placing values, and choosing engines.
#include "plan.hpp"

#include <numeric>

#include "transcript.hpp"
#include "ulphound/cuda/status.hpp"

namespace ulphound::cudnn {
namespace {

void execute_once(cudnnHandle_t handle, const Descriptor& plan, const Computation& computation,
                  std::vector<void*> addresses, void* workspace) {
  std::vector<Scalar> scalars = computation.scalars;
  for (Scalar& scalar : scalars)
    addresses.push_back(std::visit([](auto& value) -> void* { return &value; }, scalar.value));
  Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  cudnnStatus_t status = pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, computation.ids())
                             .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, addresses)
                             .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace)
                             .try_finalize();
  if (status == CUDNN_STATUS_SUCCESS) status = cudnnBackendExecute(handle, plan.raw(), pack.raw());
  if (status == CUDNN_STATUS_SUCCESS) return;
  // The plan was accepted, so even NOT_SUPPORTED is a fault now. A sticky error of the device says more.
  const std::string text = status_text(status);
  cuda::await(computation.primitive);
  throw Stop(Verdict::error, "cudnnBackendExecute: " + text);
}

void execute(cudnnHandle_t handle, const Descriptor& plan, const Computation& computation, std::vector<void*> addresses,
             void* workspace) {
  for (Index turn = 0; turn < computation.repeats; ++turn) {
    for (std::size_t i = 0; turn > 0 && i < addresses.size(); ++i)
      addresses[i] = static_cast<std::byte*>(addresses[i]) + computation.views[i].storage.step;
    execute_once(handle, plan, computation, addresses, workspace);
  }
}

}  // namespace

View Plan::stated(ValueId id) const {
  const auto& [name, type, layout] = graph().values[id];
  if (layout.is_blocked()) refuse("cuDNN has no strides for the blocked layout of {}", name);
  const auto start = static_cast<Index>(layout.offset * size_of(type.dtype));
  return {type.dtype, type.shape, made_explicit(layout, type.shape).strides, {id, -1, std::gcd(start, Index{256})}};
}

View Plan::value(ValueId id) const { return graph().is_leaf(id) ? stated(id) : places_.at(id); }

View Plan::place(ValueId id, const Ints& order) {
  const Value& result = graph().values[id];
  const bool is_free = uses().is_hidden(id) && !result.layout.is_explicit() && result.layout.offset == 0;
  return places_[id] = is_free ? temporary(result.name, result.type, order) : stated(id);
}

View Plan::temporary(std::string name, const Type& type, const Ints& order) {
  scratch_.push_back({std::move(name), type});
  return {type.dtype, type.shape, packed_strides(type.shape, order), {.scratch = std::ssize(scratch_) - 1}};
}

View Plan::constant(std::string name, const Type& type, std::vector<double> contents) {
  View view = temporary(std::move(name), type, first_integers(type.rank()));
  scratch_.back().contents = std::move(contents);
  return view;
}

void Plan::launch(const Computation& computation, bool is_helper) {
  std::vector<Engine>& engines = library().engines(computation);
  const auto is_allowed = [&](const Engine& engine) { return engine.compiles || computation.allows_precompiled; };
  const auto works = [&](Engine& engine) {
    return is_allowed(engine) && (!preferences_.builds || library().build(engine));
  };
  auto chosen = std::ranges::find(engines, is_helper ? "" : preferences_.kernel, &Engine::name);
  if (chosen == engines.end() || !works(*chosen)) chosen = std::ranges::find_if(engines, works);
  if (chosen == engines.end()) refuse("no engine of cuDNN builds a plan for this {}", computation.primitive);

  Launch made{{.primitive = computation.primitive, .kernel = chosen->name, .helper = is_helper}, computation.views};
  if (chosen->plan) {
    made.workspace_size = chosen->plan->number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
    made.start = std::bind_front(execute, library().handle(), *chosen->plan, computation);
  }
  const Descriptor config = chosen->built_config ? *chosen->built_config : chosen->configs.at(0);
  made.transcribe = [=, library = library_](Transcript& transcript) {
    transcript.execute(library->plan_for(config), computation);
  };
  std::vector<std::string> names;
  for (const Engine& engine : engines) {
    if (is_allowed(engine)) names.push_back(engine.name);
  }
  add(std::move(made), names, chosen->notes, computation.work);
}

void Plan::add(Launch launch, const std::vector<std::string>& kernels, const Notes& notes, Work work) {
  Step& step = launch.step;
  step.nodes = nodes_;
  if (!step.helper) {
    std::ranges::remove_copy(kernels, std::back_inserter(step.alternatives), step.kernel);
    step.contract = contract_for(notes, work, launch.views, graph(), nodes_);
  }
  launches_.push_back(std::move(launch));
}

void Plan::either(const std::function<void()>& first, const std::function<void()>& second) {
  const Plan before = *this;
  try {
    return first();
  } catch (const Refusal&) {
    *this = before;
  }
  second();
}

}  // namespace ulphound::cudnn
