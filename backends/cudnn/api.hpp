// cuDNN's backend descriptors as values, and what its statuses mean for a case.
#pragma once

#include <cudnn_graph.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/backend/backend.hpp"

namespace ulphound::cudnn {

/// The library does not take a problem as it was put. Put another way, it may.
class Refusal : public Stop {
 public:
  explicit Refusal(const std::string& cause) : Stop(Verdict::unsupported, cause) {}
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) {
  throw Refusal(fmt::format(cause, std::forward<Args>(args)...));
}

bool is_refusal(cudnnStatus_t status);

/// The status, and the library's reason for its last failure.
std::string status_text(cudnnStatus_t status);

/// For a call that comes before any work. Throws a Refusal, or a Stop with a fault.
void check(cudnnStatus_t status, std::string_view what);

/// The reasons that the library logs while it turns engines down, which no status carries.
std::vector<std::string> logged_reasons(const std::function<void()>& ask);

/// Refuses a dtype that the adapter cannot hand over.
cudnnDataType_t data_type(DType dtype);

constexpr auto tag_of(char /*value*/) { return CUDNN_TYPE_CHAR; }
constexpr auto tag_of(Index /*value*/) { return CUDNN_TYPE_INT64; }
constexpr auto tag_of(void* /*value*/) { return CUDNN_TYPE_VOID_PTR; }
constexpr auto tag_of(cudnnHandle_t /*value*/) { return CUDNN_TYPE_HANDLE; }
constexpr auto tag_of(cudnnDataType_t /*value*/) { return CUDNN_TYPE_DATA_TYPE; }
constexpr auto tag_of(cudnnFraction_t /*value*/) { return CUDNN_TYPE_FRACTION; }
constexpr auto tag_of(cudnnResampleMode_t /*value*/) { return CUDNN_TYPE_RESAMPLE_MODE; }
constexpr auto tag_of(cudnnPaddingMode_t /*value*/) { return CUDNN_TYPE_PADDING_MODE; }
constexpr auto tag_of(cudnnBackendHeurMode_t /*value*/) { return CUDNN_TYPE_HEUR_MODE; }
constexpr auto tag_of(cudnnBackendNumericalNote_t /*value*/) { return CUDNN_TYPE_NUMERICAL_NOTE; }
constexpr auto tag_of(cudnnBackendBehaviorNote_t /*value*/) { return CUDNN_TYPE_BEHAVIOR_NOTE; }
constexpr auto tag_of(cudnnBackendKnobType_t /*value*/) { return CUDNN_TYPE_KNOB_TYPE; }

/// Copies share one descriptor, which keeps alive those that were set in it.
class Descriptor {
 public:
  using Kind = cudnnBackendDescriptorType_t;
  using Name = cudnnBackendAttributeName_t;

  /// One call that has set an attribute.
  struct Setting {
    Name name;
    cudnnBackendAttributeType_t tag;
    std::string bytes{};
    std::vector<Descriptor> parts{};  ///< In place of the bytes.
  };

  explicit Descriptor(Kind kind);

  template <class T>
  Descriptor& set(Name name, const T& value) {
    return set_elements(name, tag_of(value), 1, static_cast<const void*>(&value));
  }

  template <class T>
  Descriptor& set(Name name, const std::vector<T>& values) {
    return set_elements(name, tag_of(T{}), std::ssize(values), static_cast<const void*>(values.data()));
  }

  Descriptor& set(Name name, const Descriptor& part) { return set(name, std::vector{part}); }
  Descriptor& set(Name name, const std::vector<Descriptor>& parts);
  /// For any type but descriptors.
  Descriptor& set_elements(Name name, cudnnBackendAttributeType_t tag, Index count, const void* data);

  /// `what` names the descriptor in a message, as in "this convolution".
  Descriptor& finalize(std::string_view what);
  [[nodiscard]] cudnnStatus_t try_finalize();

  template <class T>
  std::vector<T> list(Name name, Index most) const {
    std::vector<T> values(most);
    values.resize(get_bytes(name, tag_of(T{}), most, values.data()));
    return values;
  }

  Index number(Name name) const { return list<Index>(name, 1).at(0); }
  std::string text(Name name) const;
  /// The descriptors, of one kind, that an attribute holds.
  std::vector<Descriptor> parts(Name name, Kind kind) const;
  std::vector<Descriptor> parts(Name name, Kind kind, Index most) const;
  Descriptor part(Name name, Kind kind) const { return parts(name, kind, 1).at(0); }

  cudnnBackendDescriptor_t raw() const { return state_->raw.get(); }
  Kind kind() const { return state_->kind; }
  const std::vector<Setting>& settings() const { return state_->settings; }
  /// For one that the library has filled in: the descriptor that it was asked of.
  std::optional<Descriptor> origin() const;
  /// All that has been set. Descriptors with equal fingerprints mean the same.
  const std::string& fingerprint() const { return state_->fingerprint; }

 private:
  struct Destroy {
    void operator()(void* raw) const { static_cast<void>(cudnnBackendDestroyDescriptor(raw)); }
  };

  struct State {
    Kind kind{};
    std::vector<Setting> settings;
    std::shared_ptr<State> origin;
    std::unique_ptr<void, Destroy> raw;
    std::string fingerprint;
  };

  explicit Descriptor(std::shared_ptr<State> state) : state_(std::move(state)) {}

  Descriptor& set_bytes(Setting setting, Index count, const void* data, std::size_t size);
  Index get_bytes(Name name, cudnnBackendAttributeType_t tag, Index most, void* data) const;

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace ulphound::cudnn
