// Backend `cudnn-plan`: plans each case for a described device, and runs nothing.
#include <dlfcn.h>

#include <fstream>
#include <sstream>

#include "adapters.hpp"
#include "backend.hpp"
#include "built_in.hpp"
#include "ulphound/backend/worker.hpp"

namespace ulphound::cudnn {
namespace {

struct Flags {
  std::string device;  ///< The path of a description. Empty for the one that is built in.
  bool compiles = false;

  explicit Flags(std::span<char*> words) {
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::string_view word = words[i];
      if (word == "--compile") {
        compiles = true;
      } else {
        require(word == "--device" && ++i < words.size(), "usage: ulphound-cudnn-plan [--device FILE] [--compile]");
        device = words[i];
      }
    }
  }

  std::string description() const {
    if (device.empty()) return built_in_description;
    const std::ifstream file(device);
    std::ostringstream text;
    require(file.good() && (text << file.rdbuf()).good(), "{}: cannot read a device description there", device);
    return text.str();
  }
};

/// The engines that generate kernels decline every graph unless a driver library is loaded. The toolkit's stub will do.
bool load_driver() {
  return ::dlopen("libcuda.so.1", RTLD_NOW) != nullptr || ::dlopen(driver_stub, RTLD_NOW) != nullptr;
}

class PlanBackend : public Planner {
 public:
  /// A bad description plans nothing, which must not pass for a library that supports nothing.
  explicit PlanBackend(const Flags& flags) : has_driver_(load_driver()) {
    std::string obstacle;
    try {
      obstacle = failed_control(library.emplace(flags.description(), flags.compiles));
    } catch (const Stop& stop) {
      obstacle = stop.what();
    }
    require(obstacle.empty(), "{}: this device description plans nothing for a plain f32 convolution: {}",
            flags.device.empty() ? "the built-in H100" : flags.device, obstacle);
  }

  Identity start(const Options& /*options*/) override {
    Identity identity = identify("cudnn-plan");
    identity.only_compiles = true;
    return identity;
  }

 private:
  void carry_out(const Plan& plan, Run& run) override {
    for (const Launch& launch : plan.launches()) run.announce(launch.step);
    const char* how = !has_driver_          ? "planned with no driver library, and so on precompiled engines alone"
                      : library->compiles() ? "planned and compiled for a described device"
                                            : "planned for a described device";
    throw Stop(Verdict::unchecked, fmt::format("{}, and not run", how));
  }

  bool has_driver_;
};

}  // namespace
}  // namespace ulphound::cudnn

int main(int count, char** words) try {
  ulphound::cudnn::PlanBackend backend(ulphound::cudnn::Flags({words + 1, words + count}));
  return ulphound::serve(backend);
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  static_cast<void>(std::fputc('\n', stderr));
  return 2;
}
