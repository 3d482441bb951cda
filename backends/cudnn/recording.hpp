// The front end's calls to cuDNN, made through Descriptor.
//
// The front end keeps no account of what it has set, and turns each status into text. An exported program needs the
// first, and a verdict needs the second. So operation_graph.cpp gives it these functions in place of the library's.
#pragma once

#include <map>
#include <string>

#include "api.hpp"

namespace ulphound::cudnn {

/// A refusal that comes with the descriptor that was refused.
class Rejection : public Refusal {
 public:
  Rejection(const std::string& cause, Descriptor refused) : Refusal(cause), descriptor(std::move(refused)) {}

  Descriptor descriptor;
};

/// The front end may make descriptors only while one of these lives. A failed call throws through the front end.
class Recording {
 public:
  /// Both go into messages, as in "this convolution" and "f32[2,3][3,1]".
  Recording(std::string subject, std::string tensors);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  Descriptor at(cudnnBackendDescriptor_t raw) const { return made_.at(raw); }

  static cudnnStatus_t create(Descriptor::Kind kind, cudnnBackendDescriptor_t* raw);
  static cudnnStatus_t set(cudnnBackendDescriptor_t raw, Descriptor::Name name, cudnnBackendAttributeType_t tag,
                           Index count, const void* data);
  static cudnnStatus_t finalize(cudnnBackendDescriptor_t raw);
  /// Does nothing: the last copy of a Descriptor destroys it.
  static cudnnStatus_t destroy(cudnnBackendDescriptor_t /*raw*/) { return CUDNN_STATUS_SUCCESS; }

 private:
  cudnnStatus_t call(cudnnBackendDescriptor_t raw, const std::function<void(Descriptor&)>& action);

  std::string subject_;
  std::string tensors_;
  std::map<cudnnBackendDescriptor_t, Descriptor> made_;
};

}  // namespace ulphound::cudnn
