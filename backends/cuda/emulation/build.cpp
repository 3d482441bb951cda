// The shim is built once and cached: a precompiled header, and an object that every module links.
#include "build.hpp"

#include <link.h>

#include <regex>

#include "translate.hpp"
#include "ulphound/backend/backend.hpp"
#include "ulphound/util/files.hpp"

namespace ulphound::cuda::detail {
namespace {

constexpr std::array shim_files{"bridge.hpp",     "prelude.cuh", "threads.cuh", "atomics.cuh",
                                "intrinsics.cuh", "halves.cuh",  "support.cu"};

Command compiler() {
  return {
      cxx_path(), "-std=c++17", "-fPIC",    "-fvisibility=hidden", "-fno-strict-aliasing", "-fno-threadsafe-statics",
      "-w",       "-pipe",      "-isystem", toolkit_include()};
}

/// The sanitizers' libraries are not linked. support.cu has its own hooks for the calls that these flags insert.
Command instrumenting_compiler() {
  // NVIDIA's compilers fuse a product into a sum by default. GCC does so only among its expensive optimisations.
  Command command = joined(
      compiler(), {"-O1", "-fexpensive-optimizations", "-ffp-contract=fast", "-fsanitize=thread,bounds,alignment"});
#ifdef __x86_64__
  if (__builtin_cpu_supports("fma")) command.emplace_back("-mfma");
#endif
  return command;
}

bool forbids_fusing(const Source& source) {
  static const std::regex flag(R"((^| )--?fmad[= ]false( |$))");
  return std::regex_search(fmt::format("{}", fmt::join(source.flags, " ")), flag);
}

const std::filesystem::path& shim_folder() {
  static const std::filesystem::path folder = [] {
    std::string texts = read_file(toolkit_include() + "/cuda_runtime_api.h");
    for (const char* name : shim_files) texts += embedded(name);
    std::filesystem::path entry = cache_entry(instrumenting_compiler(), texts, ".shim");
    if (std::filesystem::exists(entry)) return entry;
    const Workshop workshop;
    const auto at = [&](const std::string& name) -> std::string { return workshop.path("shim/" + name); };
    for (const char* name : shim_files) workshop.write(std::string("shim/") + name, embedded(name));
    try {
      workshop.run(joined(compiler(), {"-O2", "-c", "-x", "c++", at("support.cu"), "-o", at("support.o")}));
      workshop.run(
          joined(instrumenting_compiler(), {"-x", "c++-header", at("prelude.cuh"), "-o", at("prelude.cuh.gch")}));
    } catch (const Refusal& refusal) {
      throw Stop(Verdict::unsupported,
                 fmt::format("{} cannot build the host mode's shim: {}", cxx_path(), refusal.first()));
    }
    workshop.keep("shim", entry);
    return entry;
  }();
  return folder;
}

/// A shared object with the launch's entry point.
std::filesystem::path host_library(const Launch& launch) {
  const Source& source = *launch.source;
  const Command prelude{"-include", shim_folder() / "prelude.cuh"};
  Command command = joined(instrumenting_compiler(), portable_flags(source));
  if (forbids_fusing(source)) command.emplace_back("-ffp-contract=off");
  std::string text = fmt::format("#line 1 {:?}\n{}", source.name, unit_of(launch));
  std::optional<Workshop> workshop;
  if (source.stands_alone) {
    command = joined(command, joined(prelude, {"-x", "c++"}));
  } else {
    // Launches and shared memory may be spelt by macros, or stand in the user's headers.
    const std::string file = workshop.emplace().write("unit.cu", text);
    workshop->run(joined(command, joined(prelude, {"-E", "-x", "c++", file, "-o", workshop->path("expanded")})));
    text = read_file(workshop->path("expanded"));
    for (std::size_t at = 0; (at = text.find(file, at)) != std::string::npos;) text.erase(at, file.size());
    command = joined(command, {"-x", "c++-cpp-output"});
  }
  std::filesystem::path entry = cache_entry(command, text + shim_folder().string(), ".so");
  if (std::filesystem::exists(entry)) return entry;
  if (!workshop) workshop.emplace();
  // With no default libraries a link is several times quicker. The worker has loaded them all.
  workshop->run(
      joined(command, {workshop->write("plain.cpp", translated(text)), "-x", "none", shim_folder() / "support.o",
                       "-shared", "-nodefaultlibs", "-lgcc", "-Wl,-Bsymbolic", "-o", workshop->path("module")}));
  workshop->keep("module", entry);
  return entry;
}

/// The shim makes each `__shared__` variable thread-local, so they are exactly the module's block of those.
std::span<std::byte> thread_locals_of(const Module& module) {
  struct Search {
    std::size_t id = 0;
    std::span<std::byte> found;
  } search;
  ::dlinfo(module.handle(), RTLD_DI_TLS_MODID, &search.id);
  const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
    auto& [id, found] = *static_cast<Search*>(data);
    if (library->dlpi_tls_modid != id) return 0;
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      if (segment.p_type == PT_TLS) found = {static_cast<std::byte*>(library->dlpi_tls_data), segment.p_memsz};
    }
    return 1;
  };
  ::dl_iterate_phdr(visit, &search);
  return search.found;
}

}  // namespace

HostModule::HostModule(const Launch& launch, Emulator& emulator)
    : module_(host_library(launch)),
      emulator_(&emulator),
      ports_(module_.function<ulphound_host::Attach>("ulphound_attach")(&emulator)),
      static_shared_(thread_locals_of(module_)) {}

int HostModule::call(const Launch& launch, const Schedule& schedule) const {
  emulator_->begin(ports_, static_shared_, schedule);
  const int status = module_.call(launch);
  emulator_->end();
  return status;
}

}  // namespace ulphound::cuda::detail
