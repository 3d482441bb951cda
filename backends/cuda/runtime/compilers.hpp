// NVIDIA's two compilers. A launch that either refuses ends the run with a `compile_error`.
#pragma once

#include <filesystem>
#include <string>

#include "ulphound/backend/backend.hpp"
#include "ulphound/cuda/launch.hpp"

namespace ulphound::cuda::detail {

class CompileFailure : public Stop {
 public:
  CompileFailure(const std::string& architecture, const std::string& message, Attachments attachments = {})
      : Stop(Verdict::compile_error, message, {}, std::move(attachments)),
        architecture_(std::make_shared<const std::string>(architecture)) {}

  const std::string& architecture() const { return *architecture_; }

 private:
  std::shared_ptr<const std::string> architecture_;  ///< Copying an exception must not throw.
};

struct Cubin {
  std::string image;
  std::string kernel;  ///< Its mangled name.
};

std::vector<std::string> nvrtc_flags(const Source& source, const std::string& architecture);

/// For a source that stands alone.
Cubin nvrtc_cubin(const Launch& launch, const std::string& architecture);

/// Builds the device code, and keeps only the fact that it could.
void nvcc_check(const Launch& launch, const std::string& architecture);

/// A shared object with the launch's entry point, and a CUDA runtime of its own.
std::filesystem::path nvcc_library(const Launch& launch, const std::string& architecture);

/// Why nvcc cannot build an empty kernel with these flags. Empty if it can.
std::string nvcc_obstacle(const std::string& architecture, const std::vector<std::string>& flags);

}  // namespace ulphound::cuda::detail
