// The command line of a CUDA worker.
#include <CLI/CLI.hpp>
#include <map>

#include "ulphound/backend/worker.hpp"
#include "ulphound/cuda/backend.hpp"

namespace ulphound::cuda {

int CudaBackend::serve(int argc, char** argv) {
  const std::map<std::string, Mode> modes{{"device", Mode::device}, {"host", Mode::host}, {"compile", Mode::compile}};
  std::string mode;
  CLI::App app("A worker for `ulphound fuzz --backend`.");
  app.add_option("--mode", mode, "Run on a GPU, run on the CPU, or only build")->check(CLI::IsMember(modes));
  app.add_option("--arch", settings.architectures, "What the compile mode builds for")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->capture_default_str();
  std::vector<std::string> flags;
  app.add_option("flags", flags, "After --, flags for the compilers");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (!mode.empty()) settings.mode = modes.at(mode);
  settings.flags.insert(settings.flags.end(), flags.begin(), flags.end());
  return ulphound::serve(*this);
}

}  // namespace ulphound::cuda
