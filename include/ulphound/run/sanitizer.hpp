// Finds the report of NVIDIA's compute-sanitizer in what a worker's process printed.
#pragma once

#include <algorithm>
#include <array>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/backend/job.hpp"

namespace ulphound::detail {

inline bool runs_under_sanitizer(const std::vector<std::string>& command) {
  return std::ranges::any_of(command, [](const std::string& word) { return word.ends_with("compute-sanitizer"); });
}

/// The first bad access, race or barrier, with where it happened. Empty if there is none.
/// Leaks, failed calls and the tool's own troubles are no such report.
inline std::string sanitizer_report(const std::string& printed) {
  constexpr std::string_view prefix = "========= ";
  constexpr auto signs = std::to_array<std::string_view>(
      {"Invalid __", "Uninitialized __", "Barrier error", "Malloc/Free error", "Race reported", "hazard detected"});
  std::istringstream lines(printed);
  std::string report;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t at = line.find(prefix);
    if (at == std::string::npos) continue;
    line.erase(0, line.find_first_not_of(' ', at + prefix.size()));
    if (!report.empty()) return line.starts_with("at ") ? report + " " + line : report;
    if (std::ranges::any_of(signs, [&](std::string_view sign) { return line.find(sign) != std::string::npos; }))
      report = "compute-sanitizer: " + line;
  }
  return report;
}

/// The tool has no other output than its text, in which a bad access is "Invalid __global__ read of size 4 bytes".
inline Access sanitizer_access(std::string_view report) {
  if (report.find("__ read of size") != std::string_view::npos) return Access::read;
  return report.find("__ write of size") != std::string_view::npos ? Access::write : Access::unknown;
}

}  // namespace ulphound::detail
