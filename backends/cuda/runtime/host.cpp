// The host mode: the same kernel text, built by the C++ compiler and run on the emulator.
#include <charconv>
#include <map>

#include "emulation/build.hpp"
#include "emulation/emulator.hpp"
#include "emulation/translate.hpp"
#include "machine.hpp"
#include "unit.hpp"

namespace ulphound::cuda::detail {
namespace {

const OptionSpec schedule_option{"schedule", {"0", "1", "2", "3", "forward", "backward"}};

Schedule schedule_of(const Run& run) {
  const std::string text = run.option(schedule_option.name, "0");
  if (text == "forward") return {Order::forward};
  if (text == "backward") return {Order::backward};
  Schedule schedule{Order::shuffled};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), schedule.seed);
  if (error == std::errc() && end == text.data() + text.size()) return schedule;
  throw BadOption(fmt::format("schedule must be forward, backward or a seed, not '{}'", text));
}

class HostMachine : public Machine {
 public:
  explicit HostMachine(const Settings& settings) : fallback_(compile_machine(settings)) {}

  void describe(Identity& identity) override {
    identity.name += "-host";
    identity.options.push_back(schedule_option);
    identity.compile_seconds = 0.2;
    identity.slowest_rate = 5e4;
    try {
      run_tool({cxx_path(), "--version"});
    } catch (const Unavailable& reason) {
      identity.unavailable = fmt::format("{}; set ULPHOUND_CXX to a C++ compiler", reason.what());
    }
  }

  void build(const Run& run, const Launch& launch) override {
    if (!load(run, launch).module) fallback_->build(run, launch);
  }

  void run(const Run& run, std::span<const Launch> launches) override {
    const Schedule schedule = schedule_of(run);
    if (modules_.size() > most_loaded) modules_.clear();
    std::vector<const Loaded*> ready;
    for (const Launch& launch : launches) {
      const Loaded& loaded = load(run, launch);
      if (!loaded.module) fall_back(run, launches, loaded.obstacle);
      ready.push_back(&loaded);
    }
    for (std::size_t i = 0; i < launches.size(); ++i) {
      run.announce(launches[i].step);
      check(static_cast<cudaError_t>(ready[i]->module->call(launches[i], schedule)), launches[i].step.label());
    }
  }

 private:
  static constexpr std::size_t most_loaded = 400;

  struct Loaded {
    std::optional<HostModule> module;
    std::string obstacle;  ///< Why there is none.
  };

  const Loaded& load(const Run& run, const Launch& launch) {
    const Key key(launch);
    if (const auto known = modules_.find(key); known != modules_.end()) return known->second;
    announce_build(run, launch);
    Loaded loaded;
    try {
      loaded.module.emplace(launch, emulator_);
    } catch (const Refusal& refusal) {
      loaded.obstacle = obstacle_in(refusal);
    }
    return modules_.emplace(key, std::move(loaded)).first->second;
  }

  /// NVIDIA's compilers tell text that is wrong from text that is beyond the emulator.
  [[noreturn]] void fall_back(const Run& run, std::span<const Launch> launches, const std::string& obstacle) {
    std::string outcome;
    try {
      fallback_->run(run, launches);
    } catch (const Stop& stop) {
      if (stop.verdict() != Verdict::unchecked) throw;
      outcome = stop.what();
    } catch (const Unavailable& reason) {
      unsupported("the host mode cannot emulate {}, and {}", obstacle, reason.what());
    }
    throw Stop(Verdict::unchecked, fmt::format("the host mode cannot emulate {}; {}", obstacle, outcome));
  }

  std::unique_ptr<Machine> fallback_;
  Emulator emulator_;
  std::map<Key, Loaded> modules_;
};

}  // namespace

std::unique_ptr<Machine> host_machine(const Settings& settings) { return std::make_unique<HostMachine>(settings); }

}  // namespace ulphound::cuda::detail
