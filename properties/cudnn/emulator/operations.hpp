// cuDNN's operations on the host, as plain loops over what was set in their descriptors.
#pragma once

#include <cudnn_graph.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ulphound/core/tensor.hpp"

namespace ulphound::emulator {

/// All that was set in one descriptor.
struct Record {
  using Name = cudnnBackendAttributeName_t;

  cudnnBackendDescriptorType_t kind{};
  std::map<Name, std::string> bytes{};
  std::map<Name, std::vector<std::shared_ptr<Record>>> parts{};
  std::vector<std::shared_ptr<Record>> operations{};  ///< Of the graph that it is, or was made for.

  bool has(Name name) const { return bytes.contains(name) || parts.contains(name); }
  const Record& operator[](Name name) const { return *parts.at(name).at(0); }

  template <class T = Index>
  std::vector<T> list(Name name) const {
    std::vector<T> values(bytes.at(name).size() / sizeof(T));
    std::memcpy(static_cast<void*>(values.data()), bytes.at(name).data(), bytes.at(name).size());
    return values;
  }

  template <class T>
  T one(Name name, T fallback = {}) const {
    return has(name) ? list<T>(name).at(0) : fallback;
  }
};

inline double read_element(DType dtype, const void* base, Index offset) {
  Tensor one({dtype, {}});
  std::memcpy(one.bytes.data(), static_cast<const std::byte*>(base) + offset * size_of(dtype), size_of(dtype));
  return one.real(0);
}

/// A device computes in f32 all but f64, and saturates an 8-bit float.
inline void write_element(DType dtype, void* base, Index offset, double value) {
  Tensor one({dtype, {}});
  if (dtype == f8e4m3 || dtype == f8e5m2) value = std::clamp(value, -format_of(dtype).max, format_of(dtype).max);
  one.set_real(0, dtype == f64 ? value : static_cast<float>(value));
  std::memcpy(static_cast<std::byte*>(base) + offset * size_of(dtype), one.bytes.data(), size_of(dtype));
}

/// Runs a plan's operations on the tensors of a variant pack.
void execute(const Record& plan, const Record& pack);

}  // namespace ulphound::emulator
