// From the library's C interface to Descriptor.
#include "recording.hpp"

#include <span>

namespace ulphound::cudnn {
namespace {

Recording* active_recording = nullptr;

}  // namespace

Recording::Recording(std::string subject, std::string tensors)
    : subject_(std::move(subject)), tensors_(std::move(tensors)) {
  active_recording = this;
}

Recording::~Recording() { active_recording = nullptr; }

cudnnStatus_t Recording::call(cudnnBackendDescriptor_t raw, const std::function<void(Descriptor&)>& action) {
  try {
    action(made_.at(raw));
  } catch (const Refusal& refusal) {
    throw Rejection(fmt::format("{}, on {}", refusal.what(), tensors_), at(raw));
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t Recording::create(Descriptor::Kind kind, cudnnBackendDescriptor_t* raw) {
  const Descriptor made(kind);
  active_recording->made_.emplace(*raw = made.raw(), made);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t Recording::set(cudnnBackendDescriptor_t raw, Descriptor::Name name, cudnnBackendAttributeType_t tag,
                             Index count, const void* data) {
  if (tag != CUDNN_TYPE_BACKEND_DESCRIPTOR)
    return active_recording->call(raw, [&](Descriptor& each) { each.set_elements(name, tag, count, data); });
  std::vector<Descriptor> parts;
  for (void* part : std::span(static_cast<void* const*>(data), count)) parts.push_back(active_recording->at(part));
  return active_recording->call(raw, [&](Descriptor& each) { each.set(name, parts); });
}

cudnnStatus_t Recording::finalize(cudnnBackendDescriptor_t raw) {
  return active_recording->call(raw, [](Descriptor& each) { each.finalize(active_recording->subject_); });
}

}  // namespace ulphound::cudnn
