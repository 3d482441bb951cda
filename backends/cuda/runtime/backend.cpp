// Hands a backend's plans to the machine of its mode.
#include "ulphound/cuda/backend.hpp"

#include "export/program.hpp"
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

std::shared_ptr<const Source> CudaBackend::flagged(const std::shared_ptr<const Source>& source) {
  constexpr std::size_t most = 400;
  if (settings.flags.empty()) return source;
  if (const auto known = flagged_.find(source); known != flagged_.end()) return known->second;
  if (flagged_.size() == most) flagged_.clear();
  Source copy = *source;
  copy.flags.insert(copy.flags.end(), settings.flags.begin(), settings.flags.end());
  return flagged_[source] = std::make_shared<const Source>(std::move(copy));
}

void CudaBackend::run(Run& run) {
  Plan planned(run, settings.mode);
  plan(planned);
  for (Launch& launch : planned.launches()) launch.source = flagged(launch.source);
  if (run.transcribes()) detail::transcribe(run, planned, *machine_);
  if (run.is_timed()) {
    machine_->time(run, planned.launches());
  } else {
    machine_->run(run, planned.launches());
  }
  planned.collect();
}

}  // namespace ulphound::cuda
