// cuDNN, for a real device or a described one: the engines that it has for a graph, and their execution plans.
#pragma once

#include <cublasLt.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contracts.hpp"

namespace ulphound::cudnn {

struct Engine {
  std::string name;  ///< Such as "eng28", after its global index.
  Notes notes;
  bool compiles = false;            ///< Its kernel is generated, and compiled with NVRTC, when a plan is built.
  std::vector<Descriptor> configs;  ///< Its settings of knobs that are yet to be tried, the best first.
  std::optional<Descriptor> plan;   ///< With no device, an engine that compiles never gets one.
  std::optional<Descriptor> built_config;
};

class Library {
 public:
  /// For the current device.
  Library();
  /// For the device that this JSON describes. `compiles` asks for generated kernels to be compiled too.
  Library(const std::string& description, bool compiles);

  /// These two are null without a device.
  cudnnHandle_t handle() const { return handle_.get(); }
  cublasLtHandle_t blas() const { return blas_.get(); }

  Target target() const { return {handle(), sm_version_}; }
  bool compiles() const { return compiles_; }

  /// The JSON of the current device.
  std::string description() const;

  /// Every engine that takes the graph, the library's first choice first. Refuses if there is none.
  std::vector<Engine>& engines(const Computation& computation);

  /// False if, on a closer look, the engine refuses each of its configurations.
  bool build(Engine& engine) const;

  /// Not finalized.
  Descriptor plan_for(const Descriptor& config) const;

 private:
  struct Destroy {
    void operator()(cudnnHandle_t handle) const { static_cast<void>(cudnnDestroy(handle)); }
    void operator()(cublasLtHandle_t handle) const { static_cast<void>(cublasLtDestroy(handle)); }
  };

  struct Offer {
    std::vector<Engine> engines;
    std::string refusal;
  };

  Descriptor targeted(Descriptor::Kind kind, Descriptor::Name device) const;
  std::vector<Descriptor> suggested_configs(const Descriptor& graph) const;
  std::vector<Descriptor> default_configs(const Descriptor& graph, const std::vector<Engine>& known) const;
  Offer offer_for(const Descriptor& graph) const;

  std::unique_ptr<cudnnContext, Destroy> handle_;
  std::unique_ptr<cublasLtContext, Destroy> blas_;
  std::optional<Descriptor> described_;
  int sm_version_ = 0;
  bool compiles_ = true;
  /// By fingerprint. A case runs again for each of its kernels, and a plan can take seconds to build.
  std::map<std::string, Offer> offers_;
};

}  // namespace ulphound::cudnn
