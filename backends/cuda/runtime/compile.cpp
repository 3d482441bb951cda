// The compile mode: each kernel is built for each architecture, by both compilers, and none is run.
#include <set>

#include "compilers.hpp"
#include "machine.hpp"
#include "unit.hpp"

namespace ulphound::cuda::detail {
namespace {

class CompileMachine : public Machine {
 public:
  explicit CompileMachine(Settings settings) : settings_(std::move(settings)) {}

  void describe(Identity& identity) override {
    identity.name += "-compile";
    identity.compile_seconds = 1;
    identity.only_compiles = true;
    try {
      for (const std::string& architecture : settings_.architectures) {
        const std::string obstacle = nvcc_obstacle(architecture, settings_.flags);
        require(obstacle.empty(), "{}", obstacle);
      }
    } catch (const Unavailable& reason) {
      identity.unavailable = reason.what();
    }
  }

  void build(const Run& run, const Launch& launch) override {
    const Key key(launch);
    if (built_.contains(key)) return;
    announce_build(run, launch);
    // Neither stands in for the other: NVRTC accepts a redefined atomicAdd, and nvcc an #include of <cmath>.
    for (const std::string& architecture : settings_.architectures) {
      if (launch.source->stands_alone) nvrtc_cubin(launch, architecture);
      nvcc_check(launch, architecture);
    }
    built_.insert(key);
  }

  void run(const Run& run, std::span<const Launch> launches) override {
    if (launches.empty()) unsupported("the case needs no kernel");
    for (const Launch& launch : launches) {
      build(run, launch);
      run.announce(launch.step);
    }
    throw Stop(Verdict::unchecked,
               fmt::format("compiled for {}, and not run", fmt::join(settings_.architectures, ", ")));
  }

 private:
  Settings settings_;
  std::set<Key> built_;
};

}  // namespace

std::unique_ptr<Machine> compile_machine(const Settings& settings) {
  return std::make_unique<CompileMachine>(settings);
}

}  // namespace ulphound::cuda::detail
