// Calls into cuDNN's descriptor functions, each with its status checked.
#include "api.hpp"

#include <array>

#include "transcript.hpp"

namespace ulphound::cudnn {
namespace {

/// A message is a list of lines that ends with an empty one. Each engine's trace starts with its deepest reason.
void gather_reasons(cudnnSeverity_t /*severity*/, void* reasons, const cudnnDebug_t* /*debug*/, const char* message) {
  constexpr std::string_view mark = "Reason: ";
  bool opens_trace = false;
  for (std::string_view line = message; !line.empty(); line = message += line.size() + 1) {
    const std::size_t start = line.find(mark);
    if (opens_trace && start != std::string_view::npos && line.find("ARCH_MISMATCH") == std::string_view::npos)
      static_cast<std::vector<std::string>*>(reasons)->emplace_back(line.substr(start + mark.size()));
    opens_trace = line.find("engineConfig:") != std::string_view::npos;
  }
}

std::string take_last_reason() {
  std::array<char, 2048> reason{};
  cudnnGetLastErrorString(reason.data(), reason.size());
  return reason.data();
}

std::size_t element_size(cudnnBackendAttributeType_t tag) {
  switch (tag) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR: return 1;
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_HANDLE: return 8;
    case CUDNN_TYPE_FRACTION: return sizeof(cudnnFraction_t);
    // A float, an int32_t or an enumerator.
    default: return 4;
  }
}

}  // namespace

bool is_refusal(cudnnStatus_t status) {
  switch (status) {
    // Only a mistake in the adapter could give these.
    case CUDNN_STATUS_BAD_PARAM_NULL_POINTER:
    case CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED:
    case CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE:
    case CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE:
    case CUDNN_STATUS_BAD_PARAM_DUPLICATED_ENTRIES: return false;
    default: break;
  }
  const int category = CUDNN_STATUS_CATEGORY(status);
  return category == CUDNN_STATUS_BAD_PARAM || category == CUDNN_STATUS_NOT_SUPPORTED;
}

std::string status_text(cudnnStatus_t status) {
  const std::string reason = take_last_reason();
  const std::string name = cudnnGetErrorString(status);
  return reason.empty() ? name : fmt::format("{} ({})", name, reason);
}

void check(cudnnStatus_t status, std::string_view what) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  if (is_refusal(status)) refuse("cuDNN refuses {}: {}", what, status_text(status));
  const bool in_compiler = status == CUDNN_STATUS_INTERNAL_ERROR_COMPILATION_FAILED;
  throw Stop(in_compiler ? Verdict::compile_error : Verdict::error,
             fmt::format("cuDNN failed on {}: {}", what, status_text(status)));
}

std::vector<std::string> logged_reasons(const std::function<void()>& ask) {
  struct Listening {
    unsigned mask = 0;
    void* data = nullptr;
    cudnnCallback_t callback = nullptr;
    ~Listening() { static_cast<void>(cudnnSetCallback(mask, data, callback)); }
  };
  std::vector<std::string> reasons;
  {
    Listening before;
    check(cudnnGetCallback(&before.mask, &before.data, &before.callback), "its log");
    check(cudnnSetCallback(CUDNN_SEV_ERROR_EN | CUDNN_SEV_WARNING_EN, &reasons, gather_reasons), "its log");
    ask();
  }
  return reasons;
}

cudnnDataType_t data_type(DType dtype) {
  switch (dtype) {
    case f64: return CUDNN_DATA_DOUBLE;
    case f32: return CUDNN_DATA_FLOAT;
    case f16: return CUDNN_DATA_HALF;
    case bf16: return CUDNN_DATA_BFLOAT16;
    case f8e4m3: return CUDNN_DATA_FP8_E4M3;
    case f8e5m2: return CUDNN_DATA_FP8_E5M2;
    case i64: return CUDNN_DATA_INT64;
    case i32: return CUDNN_DATA_INT32;
    case i8: return CUDNN_DATA_INT8;
    case u8: return CUDNN_DATA_UINT8;
    default: refuse("the cuDNN adapter takes no {}", name_of(dtype));
  }
}

Descriptor::Descriptor(Kind kind) {
  cudnnBackendDescriptor_t made = nullptr;
  check(cudnnBackendCreateDescriptor(kind, &made), "a new descriptor");
  state_->raw.reset(made);
  state_->kind = kind;
}

std::optional<Descriptor> Descriptor::origin() const {
  return state_->origin ? std::optional(Descriptor(state_->origin)) : std::nullopt;
}

Descriptor& Descriptor::set_bytes(Setting setting, Index count, const void* data, std::size_t size) {
  const std::string label = fmt::format("attribute {}", static_cast<int>(setting.name));
  const cudnnStatus_t status = cudnnBackendSetAttribute(raw(), setting.name, setting.tag, count, data);
  setting.bytes.assign(static_cast<const char*>(data), size);
  state_->fingerprint += fmt::format("{}:{}:", label, size).append(setting.bytes);
  state_->settings.push_back(std::move(setting));
  if (status != CUDNN_STATUS_SUCCESS) draft([&](Transcript& transcript) { transcript.ask(*this); });
  check(status, label);
  return *this;
}

Descriptor& Descriptor::set_elements(Name name, cudnnBackendAttributeType_t tag, Index count, const void* data) {
  return set_bytes({name, tag}, count, data, count * element_size(tag));
}

Descriptor& Descriptor::set(Name name, const std::vector<Descriptor>& parts) {
  std::vector<cudnnBackendDescriptor_t> raws;
  for (const Descriptor& each : parts) {
    raws.push_back(each.raw());
    state_->fingerprint += "(" + each.fingerprint() + ")";
  }
  return set_bytes({name, CUDNN_TYPE_BACKEND_DESCRIPTOR, {}, parts}, std::ssize(raws),
                   static_cast<const void*>(raws.data()), 0);
}

cudnnStatus_t Descriptor::try_finalize() {
  draft([&](Transcript& transcript) { transcript.ask(*this); });
  // Not every failure leaves a reason, so that of an earlier one must not linger.
  take_last_reason();
  return cudnnBackendFinalize(raw());
}

Descriptor& Descriptor::finalize(std::string_view what) {
  check(try_finalize(), what);
  return *this;
}

Index Descriptor::get_bytes(Name name, cudnnBackendAttributeType_t tag, Index most, void* data) const {
  Index count = 0;
  check(cudnnBackendGetAttribute(raw(), name, tag, most, &count, data),
        fmt::format("the query of attribute {}", static_cast<int>(name)));
  return most == 0 ? count : std::min(count, most);
}

std::string Descriptor::text(Name name) const {
  const std::vector<char> letters = list<char>(name, get_bytes(name, CUDNN_TYPE_CHAR, 0, nullptr));
  return {letters.begin(), std::ranges::find(letters, '\0')};
}

std::vector<Descriptor> Descriptor::parts(Name name, Kind kind) const {
  const Index count = get_bytes(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  return count == 0 ? std::vector<Descriptor>() : parts(name, kind, count);
}

/// The library fills descriptors that the caller has made.
std::vector<Descriptor> Descriptor::parts(Name name, Kind kind, Index most) const {
  std::vector<Descriptor> made;
  std::vector<cudnnBackendDescriptor_t> raws;
  for (Index i = 0; i < most; ++i) {
    raws.push_back(made.emplace_back(kind).raw());
    made.back().state_->origin = state_;
  }
  const Index count = get_bytes(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(raws.data()));
  made.erase(made.begin() + count, made.end());
  return made;
}

}  // namespace ulphound::cudnn
