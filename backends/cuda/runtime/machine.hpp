// What a mode does with a plan's launches.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "ulphound/cuda/backend.hpp"

namespace ulphound::cuda::detail {

class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  /// Adds the mode's name, options and pace, and says whether it can work here.
  virtual void describe(Identity& identity) = 0;
  /// Builds a launch's kernel as `run` would, unless that has been done. Throws CompileFailure.
  virtual void build(const Run& run, const Launch& launch) = 0;
  virtual void run(const Run& run, std::span<const Launch> launches) = 0;
  /// Takes the place of `run` in a timed run.
  virtual void time(Run& /*run*/, std::span<const Launch> /*launches*/) {
    unsupported("its kernels do not run on a device");
  }
};

std::unique_ptr<Machine> device_machine();
std::unique_ptr<Machine> host_machine(const Settings& settings);
std::unique_ptr<Machine> compile_machine(const Settings& settings);

/// Names a launch whose kernel is about to be built, and stops the clock for that.
inline void announce_build(const Run& run, const Launch& launch) {
  Step step = launch.step;
  step.helper = true;
  step.allowance = 600;
  run.announce(step);
}

}  // namespace ulphound::cuda::detail
