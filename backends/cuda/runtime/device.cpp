// The device mode: loads what the compile mode builds, and launches it.
#include <functional>
#include <map>

#include "compilers.hpp"
#include "machine.hpp"
#include "ulphound/cuda/device_timing.hpp"
#include "unit.hpp"

namespace ulphound::cuda::detail {
namespace {

/// A kernel that NVRTC built. The runtime API loads it, so that the program starts where there is no driver.
class LoadedKernel {
 public:
  explicit LoadedKernel(const Cubin& cubin) {
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadData(&library, cubin.image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "cudaLibraryLoadData");
    library_.reset(library);
    check(cudaLibraryGetKernel(&kernel_, library, cubin.kernel.c_str()), "cudaLibraryGetKernel");
  }

  cudaError_t call(const Launch& launch) const {
    const std::array<unsigned, 7> g = geometry_of(launch);
    if (launch.asks_for_shared())
      check(cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(g[6])),
            "cudaFuncSetAttribute");
    return cudaLaunchKernel(kernel_, dim3(g[0], g[1], g[2]), dim3(g[3], g[4], g[5]), addresses_of(launch).data(), g[6],
                            nullptr);
  }

 private:
  struct Unload {
    /// This fails only once the context is lost.
    void operator()(cudaLibrary_t library) const { static_cast<void>(cudaLibraryUnload(library)); }
  };

  std::unique_ptr<std::remove_pointer_t<cudaLibrary_t>, Unload> library_;
  cudaKernel_t kernel_ = nullptr;
};

class DeviceMachine : public Machine {
 public:
  void describe(Identity& identity) override {
    identity.compile_seconds = 0.3;
    identity.unavailable = device_obstacle();
    if (identity.unavailable.empty()) architecture_ = fmt::format("sm_{}", device_architecture());
  }

  void build(const Run& run, const Launch& launch) override {
    if (const Key key(launch); !kernels_.contains(key) && !modules_.contains(key)) load(run, launch, key);
  }

  void run(const Run& run, std::span<const Launch> launches) override {
    if (kernels_.size() > most_loaded) kernels_.clear();
    // A launcher may use a stream that does not wait for the default one.
    await("the upload");
    for (const Launch& launch : launches) {
      build(run, launch);
      run.announce(launch.step);
      check(starter(launch)(), launch.step.label());
      await(launch.step.label());
    }
  }

  void time(Run& run, std::span<const Launch> launches) override {
    kernels_.clear();
    run.creating([&] {
      for (const Launch& launch : launches) build(run, launch);
    });
    this->run(run, launches);
    std::vector<Starter> starters;
    for (const Launch& launch : launches) starters.push_back(starter(launch));
    const bool has_launcher = std::ranges::any_of(launches, [](const Launch& launch) { return !launch.grid; });
    time_on_device(run, has_launcher ? Streams::any : Streams::default_only, [&] {
      for (const Starter& start : starters) check(start(), "a repeated launch");
    });
  }

 private:
  static constexpr std::size_t most_loaded = 2000;

  using Starter = std::function<cudaError_t()>;

  /// The launch's kernel must have been built.
  Starter starter(const Launch& launch) const {
    const Key key(launch);
    if (const auto kernel = kernels_.find(key); kernel != kernels_.end())
      return [&loaded = kernel->second, &launch] { return loaded.call(launch); };
    return [&module = modules_.at(key), &launch] { return static_cast<cudaError_t>(module.call(launch)); };
  }

  void load(const Run& run, const Launch& launch, const Key& key) {
    announce_build(run, launch);
    if (launch.source->stands_alone) {
      kernels_.try_emplace(key, nvrtc_cubin(launch, architecture_));
      return;
    }
    try {
      modules_.try_emplace(key, nvcc_library(launch, architecture_));
    } catch (const Refusal& refusal) {
      throw CompileFailure(architecture_, fmt::format("{} does not link: {}", launch.source->name, refusal.first()));
    }
  }

  std::string architecture_;
  std::map<Key, LoadedKernel> kernels_;
  std::map<Key, Module> modules_;
};

}  // namespace

std::unique_ptr<Machine> device_machine() { return std::make_unique<DeviceMachine>(); }

}  // namespace ulphound::cuda::detail
