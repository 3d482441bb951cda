// Hands a backend's plans to the machine of its mode.
#include "ulphound/cuda/backend.hpp"

#include "machine.hpp"

namespace ulphound::cuda {

CudaBackend::CudaBackend() = default;
CudaBackend::~CudaBackend() = default;

Identity CudaBackend::start(const Options& /*options*/) {
  switch (settings.mode) {
    case Mode::device: machine_ = detail::device_machine(); break;
    case Mode::host: machine_ = detail::host_machine(settings); break;
    case Mode::compile: machine_ = detail::compile_machine(settings); break;
  }
  Identity identity = describe();
  machine_->describe(identity);
  return identity;
}

void CudaBackend::run(Run& run) {
  Plan planned(run, settings.mode);
  plan(planned);
  for (Launch& launch : planned.launches()) {
    if (settings.flags.empty()) break;
    Source flagged = *launch.source;
    flagged.flags.insert(flagged.flags.end(), settings.flags.begin(), settings.flags.end());
    launch.source = std::make_shared<const Source>(std::move(flagged));
  }
  machine_->run(run, planned.launches());
  planned.collect();
}

}  // namespace ulphound::cuda
