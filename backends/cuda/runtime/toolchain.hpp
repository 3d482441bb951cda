// Running compilers, and the folder that keeps what they make.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ulphound::cuda::detail {

using Command = std::vector<std::string>;

inline Command joined(Command first, const Command& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Each is what the build found, unless ULPHOUND_NVCC, ULPHOUND_CXX or ULPHOUND_CUDA_INCLUDE names another.
std::string nvcc_path();
std::string cxx_path();
std::string toolkit_include();

/// A file of backends/cuda that was built into the program, by its name without folders.
std::string_view embedded(std::string_view name);

struct Printed {
  bool ok = false;
  std::string text;
};

/// Throws Unavailable if the program cannot be started.
Printed run_tool(Command command);

/// A compiler's refusal.
struct Refusal {
  std::string diagnostics;

  /// The first line that reports an error.
  std::string first() const;
};

/// A folder of its own for one compilation.
class Workshop {
 public:
  Workshop();
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop();

  std::filesystem::path path(std::string_view name) const { return folder_ / name; }
  std::string write(std::string_view name, std::string_view text) const;

  /// Throws Refusal if the command fails.
  void run(const Command& command) const;

  /// Moves a finished file or folder into the cache. Another worker may have been quicker, and made the same.
  void keep(std::string_view name, const std::filesystem::path& entry) const;

 private:
  std::filesystem::path folder_;
};

/// Where the product of these inputs lies, once it has been made. They must be all that it depends on.
std::filesystem::path cache_entry(const Command& command, std::string_view text, std::string_view suffix);

}  // namespace ulphound::cuda::detail
