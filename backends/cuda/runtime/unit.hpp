// A launch as a translation unit: its source, and an entry point that makes the call.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <compare>
#include <filesystem>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "toolchain.hpp"
#include "ulphound/cuda/launch.hpp"

namespace ulphound::cuda::detail {

/// Returns the CUDA status. `grid` holds the blocks, the threads and the bytes of shared memory.
using Entry = int(void* const* arguments, const unsigned* grid);

/// The statement that must come before the launch, if it needs one. `bytes` is an expression.
inline std::string shared_request(const Launch& launch, const std::string& function, const std::string& bytes) {
  if (!launch.asks_for_shared()) return "";
  return fmt::format("cudaFuncSetAttribute({}, cudaFuncAttributeMaxDynamicSharedMemorySize, {});\n", function, bytes);
}

inline std::string unit_of(const Launch& launch) {
  std::vector<std::string> arguments;
  for (const Argument& argument : launch.arguments)
    arguments.push_back(fmt::format("*static_cast<{}*>(a[{}])", argument.type, arguments.size()));
  return fmt::format(
      "{}\n\n"
      "extern \"C\" __attribute__((visibility(\"default\"))) int ulphound_entry(void* const* a, const unsigned* g) {{\n"
      "  {}{}{}(\n      {});\n"
      "  return cudaGetLastError();\n"
      "}}\n",
      launch.source->text, shared_request(launch, launch.function, "g[6]"), launch.function,
      launch.grid ? "<<<dim3(g[0], g[1], g[2]), dim3(g[3], g[4], g[5]), g[6]>>>" : "",
      fmt::join(arguments, ",\n      "));
}

/// Launches with the same key share their machine code. A source that is shared is neither copied nor read.
class Key {
 public:
  explicit Key(const Launch& launch) : call_(launch.function + (launch.grid ? "<<<>>>" : "")), source_(launch.source) {
    if (launch.asks_for_shared()) call_ += " with more shared memory";
    for (const Argument& argument : launch.arguments) call_.append(",").append(argument.type);
  }

  std::strong_ordering operator<=>(const Key& other) const {
    if (call_ != other.call_ || source_ == other.source_) return call_ <=> other.call_;
    if (const auto sizes = source_->text.size() <=> other.source_->text.size(); std::is_neq(sizes)) return sizes;
    return std::tie(source_->flags, source_->text) <=> std::tie(other.source_->flags, other.source_->text);
  }

 private:
  std::string call_;
  std::shared_ptr<const Source> source_;
};

/// The flags that every compiler understands. One that is given apart from its value is joined to it.
inline Command portable_flags(const Source& source) {
  Command flags;
  for (auto flag = source.flags.begin(); flag != source.flags.end(); ++flag) {
    if (*flag == "-D" || *flag == "-U" || *flag == "-I") {
      if (flag + 1 != source.flags.end()) flags.push_back(flag[0] + flag[1]);
    } else if (flag->starts_with("-D") || flag->starts_with("-U") || flag->starts_with("-I") ||
               flag->starts_with("-std=")) {
      flags.push_back(*flag);
    }
  }
  return flags;
}

/// The address of each argument, as `cudaLaunchKernel` and an Entry take them.
inline std::vector<void*> addresses_of(const Launch& launch) {
  std::vector<void*> addresses;
  for (const Argument& argument : launch.arguments) addresses.push_back(const_cast<std::byte*>(argument.bytes.data()));
  return addresses;
}

inline std::array<unsigned, 7> geometry_of(const Launch& launch) {
  const auto [blocks, threads, shared] = launch.grid.value_or(Grid{});
  std::array<unsigned, 7> geometry{};
  std::ranges::transform(std::array{blocks[0], blocks[1], blocks[2], threads[0], threads[1], threads[2], shared},
                         geometry.begin(), [](Index n) { return static_cast<unsigned>(n); });
  return geometry;
}

/// A unit that has been built as a shared object, and loaded.
class Module {
 public:
  /// Throws Refusal if a symbol is missing.
  explicit Module(const std::filesystem::path& file) : handle_(::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_) return;
    const std::string cause = ::dlerror();  // NOLINT(concurrency-mt-unsafe)
    const std::size_t name_length = cause.starts_with(file.string()) ? file.string().size() + 2 : 0;
    throw Refusal{cause.substr(name_length)};  // NOLINT(*-exception-baseclass)
  }

  void* handle() const { return handle_.get(); }

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(::dlsym(handle(), name));
  }

  int call(const Launch& launch) const {
    return function<Entry>("ulphound_entry")(addresses_of(launch).data(), geometry_of(launch).data());
  }

 private:
  struct Close {
    void operator()(void* handle) const { ::dlclose(handle); }
  };

  std::unique_ptr<void, Close> handle_;
};

}  // namespace ulphound::cuda::detail
