// Loading and launching. The real NVRTC builds each cubin, and the double notes its source for the host mode to run.
#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>
#include <set>

#include "device.hpp"
#include "emulation/build.hpp"
#include "emulation/emulator.hpp"

namespace ulphound::cuda::doubles {
namespace {

/// What NVRTC was given for one cubin, and what it made.
struct Compiled {
  Source source;
  std::string architecture{};
  std::map<std::string, std::string> kernels{};  ///< The expression of each mangled name.
  std::string image{};
};

/// Like a card, it takes each argument's bytes for the parameter's type, and converts nothing.
constexpr const char* launcher_text = R"(
#include <utility>
using UlphoundCheck = bool(const void*);
template <class T> bool ulphound_reaches(T* pointer, UlphoundCheck* is_on_device) { return is_on_device(pointer); }
template <class T> bool ulphound_reaches(const T&, UlphoundCheck*) { return true; }
template <class... P, size_t... I>
void ulphound_start(void (*kernel)(P...), void** a, dim3* sizes, size_t shared, UlphoundCheck* check, std::index_sequence<I...>) {
  if ((ulphound_reaches(*static_cast<P*>(a[I]), check) && ...)) kernel<<<sizes[0], sizes[1], shared>>>(*static_cast<P*>(a[I])...);
}
template <class... P>
void ulphound_start(void (*kernel)(P...), void** a, dim3* sizes, size_t shared, UlphoundCheck* check) {
  ulphound_start(kernel, a, sizes, shared, check, std::index_sequence_for<P...>());
}
void ulphound_launch(void** a, dim3* sizes, size_t shared, UlphoundCheck* check, int allowed) {
  cudaFuncSetAttribute((const void*)0, cudaFuncAttributeMaxDynamicSharedMemorySize, allowed);
)";

struct Kernel {
  Launch launch;
  detail::HostModule module;
  int allowed_shared = 0;
};

struct Library {
  const Compiled* compiled = nullptr;
  const void* image = nullptr;  ///< The caller's copy, if it promised to keep it. It is read at the first launch.
  std::map<std::string, std::optional<Kernel>> kernels{};
};

/// A handle points at an entry of its library's `kernels`.
using Handle = decltype(Library::kernels)::value_type;

Kernel& kernel_at(const void* handle) { return static_cast<Handle*>(const_cast<void*>(handle))->second.value(); }

struct Loader {
  std::map<nvrtcProgram, Compiled> compiling;
  std::map<std::string, Compiled> by_image;
  std::map<const void*, std::unique_ptr<Library>> libraries;
  std::map<const void*, Library*> owners;  ///< By handle.
  detail::Emulator emulator;
};

Loader& loader() {
  static auto* const only = new Loader;
  return *only;
}

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

void raise_fault(cudaError_t status) {
  if (device().pending == cudaSuccess) device().pending = status;
}

bool is_on_device(const void* pointer) {
  if (pointer == nullptr || device().memory.is_reserved(pointer)) return true;
  raise_fault(cudaErrorIllegalAddress);
  return false;
}

/// While one lives, a signal ends the kernel and not the process. The handler runs on the stack of the kernel's fiber,
/// which the emulator then leaves for good.
class Traps {
 public:
  Traps() {
    struct sigaction action{};
    action.sa_flags = SA_NODEFER;
    action.sa_handler = [](int signal) {
      raise_fault(signal == SIGSEGV ? cudaErrorIllegalAddress : cudaErrorLaunchFailure);
      loader().emulator.bad_access("a trap", "", 0);
      std::_Exit(128 + signal);
    };
    for (auto& [signal, before] : before_) ::sigaction(signal, &action, &before);
  }
  Traps(const Traps&) = delete;
  Traps& operator=(const Traps&) = delete;
  ~Traps() {
    for (const auto& [signal, before] : before_) ::sigaction(signal, &before, nullptr);
  }

 private:
  std::map<int, struct sigaction> before_{{SIGSEGV, {}}, {SIGABRT, {}}, {SIGILL, {}}};
};

/// Returns the status of the launch itself.
cudaError_t run(Kernel& kernel, std::array<dim3, 2> sizes, void** arguments, std::size_t shared_bytes) {
  kernel.launch.arguments = {{"void**", arguments},
                             {"dim3*", sizes.data()},
                             shared_bytes,
                             {"UlphoundCheck*", &is_on_device},
                             kernel.allowed_shared};
  const Memory::Opened opened(device().memory);
  const Traps traps;
  try {
    return static_cast<cudaError_t>(kernel.module.call(kernel.launch, {}));
  } catch (const Stop& stop) {
    while (stop.verdict() == Verdict::hang) ::pause();
    raise_fault(stop.verdict() == Verdict::memory ? cudaErrorIllegalAddress : cudaErrorLaunchFailure);
    return cudaSuccess;
  }
}

}  // namespace
}  // namespace ulphound::cuda::doubles

using namespace ulphound::cuda;
using namespace ulphound::cuda::doubles;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* text, const char* name, int count,
                               const char* const* headers, const char* const* header_names) {
  const nvrtcResult status =
      real<decltype(nvrtcCreateProgram)>(__func__)(program, text, name, count, headers, header_names);
  loader().compiling[*program] = {{name, text, {}, true}};
  return status;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  Compiled& compiled = loader().compiling.at(program);
  for (const std::string option : std::span(options, count)) {
    if (option.starts_with("-arch=")) compiled.architecture = option.substr(6);
    compiled.source.flags.push_back(option);
  }
  return real<decltype(nvrtcCompileProgram)>(__func__)(program, count, options);
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char* expression, const char** name) {
  const nvrtcResult status = real<decltype(nvrtcGetLoweredName)>(__func__)(program, expression, name);
  if (status == NVRTC_SUCCESS) loader().compiling.at(program).kernels[*name] = expression;
  return status;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  std::size_t size = 0;
  nvrtcGetCUBINSize(program, &size);
  const nvrtcResult status = real<decltype(nvrtcGetCUBIN)>(__func__)(program, image);
  Compiled compiled = loader().compiling.at(program);
  compiled.image.assign(image, size);
  loader().by_image.try_emplace(compiled.image, compiled);
  return status;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* handle, const void* image, cudaJitOption* /*options*/, void** /*values*/,
                                unsigned /*count*/, cudaLibraryOption* more, void** /*more_values*/,
                                unsigned more_count) {
  // The call has no size, so each comparison must stop at its first difference.
  const auto known = std::ranges::find_if(loader().by_image, [&](const auto& each) {
    return std::ranges::mismatch(each.first, std::span(static_cast<const char*>(image), each.first.size())).in1 ==
           each.first.end();
  });
  if (known == loader().by_image.end()) return device().outcome(false, cudaErrorInvalidKernelImage);
  const bool is_kept = std::count(more, more + more_count, cudaLibraryBinaryIsPreserved) > 0;
  auto library = std::make_unique<Library>(&known->second, is_kept ? image : nullptr);
  *handle = reinterpret_cast<cudaLibrary_t>(library.get());
  loader().libraries[*handle] = std::move(library);
  return device().outcome();
}

cudaError_t cudaLibraryUnload(cudaLibrary_t handle) {
  std::erase_if(loader().owners, [&](const auto& each) { return static_cast<void*>(each.second) == handle; });
  return device().outcome(loader().libraries.erase(handle) > 0);
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t handle, const char* name) {
  if (!loader().libraries.contains(handle)) return device().outcome(false, cudaErrorInvalidResourceHandle);
  Library& library = *loader().libraries[handle];
  if (!library.compiled->kernels.contains(name)) return device().outcome(false, cudaErrorSymbolNotFound);
  Handle& entry = *library.kernels.try_emplace(name).first;
  // Building may take longer than a launch is allowed.
  if (!entry.second) {
    Source source = library.compiled->source;
    source.text += fmt::format("{}  ulphound_start(&{}, a, sizes, shared, check);\n}}\n", launcher_text,
                               library.compiled->kernels.at(name));
    const Launch launch{{},
                        std::make_shared<const Source>(std::move(source)),
                        "ulphound_launch",
                        std::nullopt,
                        {{"void**", 0}, {"dim3*", 0}, std::size_t{0}, {"UlphoundCheck*", 0}, 0}};
    entry.second.emplace(launch, detail::HostModule(launch, loader().emulator));
  }
  *kernel = reinterpret_cast<cudaKernel_t>(&entry);
  loader().owners[&entry] = &library;
  return device().outcome();
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (!loader().owners.contains(kernel)) return device().outcome(false, cudaErrorInvalidDeviceFunction);
  const bool fits = attribute == cudaFuncAttributeMaxDynamicSharedMemorySize &&
                    static_cast<std::size_t>(value) <= ulphound_host::DynamicShared::most;
  if (fits) kernel_at(kernel).allowed_shared = value;
  return device().outcome(fits);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  if (device().sticky != cudaSuccess || !loader().owners.contains(kernel) || stream != nullptr)
    return device().outcome(false, cudaErrorInvalidResourceHandle);
  Library& library = *loader().owners[kernel];
  const Compiled& compiled = *library.compiled;
  if (const void* image = std::exchange(library.image, nullptr);
      image != nullptr && std::memcmp(image, compiled.image.data(), compiled.image.size()) != 0)
    forbid("a cubin was freed before its first launch");
  if (compiled.architecture != "sm_90") return device().outcome(false, cudaErrorNoKernelImageForDevice);
  device().is_busy = true;
  device().milliseconds += std::exchange(device().is_cold, false) ? 2 : 1;
  if (device().pending != cudaSuccess) return device().outcome();
  const cudaError_t status = run(kernel_at(kernel), {blocks, threads}, arguments, shared_bytes);
  return device().outcome(status == cudaSuccess, status);
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
