// Heuristics, engine configurations and execution plans.
#include "library.hpp"

#include <nlohmann/json.hpp>

#include "blas.hpp"

namespace ulphound::cudnn {
namespace {

constexpr std::size_t most_offers = 256;

std::string engine_name(Index index) { return fmt::format("eng{}", index); }

/// A description has 900 for compute capability 9.0.
int sm_version_in(const std::string& description) {
  const auto fields = nlohmann::json::parse(description, nullptr, false);
  return fields.is_object() ? fields.value("deviceVer", 0) / 10 : 0;
}

void enlist(const Descriptor& config, std::vector<Engine>& engines) {
  const Descriptor engine = config.part(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  const std::string name = engine_name(engine.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  if (const auto known = std::ranges::find(engines, name, &Engine::name); known != engines.end())
    return known->configs.push_back(config);
  const auto behaviour =
      engine.list<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  // These read operands in an order of their own, which only the deprecated API can make.
  if (contains(behaviour, CUDNN_BEHAVIOR_NOTE_REQUIRES_FILTER_INT8x32_REORDER) ||
      contains(behaviour, CUDNN_BEHAVIOR_NOTE_REQUIRES_BIAS_INT8x32_REORDER)) {
    return;
  }
  engines.push_back(
      {name,
       engine.list<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT),
       contains(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION),
       {config}});
}

}  // namespace

Library::Library() {
  cudnnHandle_t made = nullptr;
  check(cudnnCreate(&made), "this device");
  handle_.reset(made);
  cublasLtHandle_t made_for_blas = nullptr;
  check(cublasLtCreate(&made_for_blas), "this device");
  blas_.reset(made_for_blas);
}

Library::Library(const std::string& description, bool compiles)
    : described_(Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                     .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                          std::vector<char>(description.c_str(), description.c_str() + description.size() + 1))
                     .finalize("the description")),
      sm_version_(sm_version_in(description)),
      compiles_(compiles) {}

std::string Library::description() const {
  return Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
      .set(CUDNN_ATTR_DEVICEPROP_HANDLE, handle())
      .finalize("this device")
      .text(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION);
}

/// A real device is named as the front end names it: by the handle, in the graph and in the plan.
Descriptor Library::targeted(Descriptor::Kind kind, Descriptor::Name device) const {
  Descriptor made(kind);
  return described_ ? made.set(device, *described_) : made;
}

std::vector<Descriptor> Library::suggested_configs(const Descriptor& graph) const {
  std::vector<Descriptor> configs;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    Descriptor heuristics = targeted(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph).set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
    const cudnnStatus_t status = heuristics.try_finalize();
    if (is_refusal(status)) continue;
    check(status, "its heuristics");
    std::ranges::copy(heuristics.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR),
                      std::back_inserter(configs));
  }
  return configs;
}

/// The heuristics leave out engines that work, such as those that convert f32 to f16. Asked for by index, an engine
/// that does not suit the graph answers with all manner of statuses, so none of them is a fault.
std::vector<Descriptor> Library::default_configs(const Descriptor& graph, const std::vector<Engine>& known) const {
  std::vector<Descriptor> configs;
  const Index count = graph.number(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT);
  for (Index index = 0; index < count; ++index) {
    if (std::ranges::count(known, engine_name(index), &Engine::name) > 0) continue;
    Descriptor engine = targeted(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_DEVICEPROP);
    engine.set(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph).set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, index);
    if (engine.try_finalize() != CUDNN_STATUS_SUCCESS) continue;
    Descriptor config(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    if (config.set(CUDNN_ATTR_ENGINECFG_ENGINE, engine).try_finalize() == CUDNN_STATUS_SUCCESS)
      configs.push_back(config);
  }
  return configs;
}

Library::Offer Library::offer_for(const Descriptor& graph) const {
  Offer offer;
  for (const Descriptor& config : suggested_configs(graph)) enlist(config, offer.engines);
  if (offer.engines.empty()) {
    const std::vector<std::string> reasons = logged_reasons([&] { suggested_configs(graph); });
    if (!reasons.empty()) offer.refusal = fmt::format(" ({:.200})", reasons.front());
    return offer;
  }
  for (const Descriptor& config : default_configs(graph, offer.engines)) enlist(config, offer.engines);
  return offer;
}

std::vector<Engine>& Library::engines(const Computation& computation) {
  const Descriptor& graph = computation.graph;
  auto known = offers_.find(graph.fingerprint());
  if (known == offers_.end()) {
    if (offers_.size() == most_offers) offers_.clear();
    known = offers_.emplace(graph.fingerprint(), offer_for(graph)).first;
  }
  if (!known->second.engines.empty()) return known->second.engines;
  refuse("cuDNN has no engine for this {} on {}{}", computation.primitive, to_string(computation.views),
         known->second.refusal);
}

Descriptor Library::plan_for(const Descriptor& config) const {
  Descriptor plan = targeted(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  if (handle_) plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle());
  return plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
}

bool Library::build(Engine& engine) const {
  if (engine.compiles && !compiles_) return true;
  for (; !engine.built_config && !engine.configs.empty(); engine.configs.erase(engine.configs.begin())) {
    Descriptor plan = plan_for(engine.configs[0]);
    const cudnnStatus_t status = plan.try_finalize();
    if (is_refusal(status)) continue;
    // With no device, the kernel has been compiled by the time that the driver fails to load it.
    if (handle_ || !engine.compiles || status != CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER) {
      check(status, "the plan of " + engine.name);
      engine.plan = plan;
    }
    engine.built_config = engine.configs[0];
  }
  return engine.built_config.has_value();
}

}  // namespace ulphound::cudnn
