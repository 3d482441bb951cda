// A ledger: a folder of case files whose faults are known, and do not fail a campaign.
#pragma once

#include <algorithm>
#include <filesystem>
#include <vector>

#include "ulphound/io/files.hpp"
#include "ulphound/run/finding.hpp"
#include "ulphound/run/progress.hpp"

namespace ulphound {

/// The families of the ledger's cases that fail on this backend, here and now.
inline std::vector<Family> known_families(const std::filesystem::path& ledger, const Checker& checker) {
  namespace fs = std::filesystem;
  require(fs::is_directory(ledger), "the ledger {} is not a folder", ledger.string());
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(ledger)) {
    // A campaign's own folder can serve as a ledger, and there each finding has an unshrunk twin.
    const bool is_twin =
        entry.path().filename() == "original.ulp" && fs::exists(entry.path().parent_path() / "case.ulp");
    if (entry.path().extension() == ".ulp" && !is_twin) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  std::vector<Family> families;
  for (const fs::path& file : files) {
    for (const Case& known : load_cases(file, checker.ops())) {
      const Result result = checker.replay(known);
      if (!result.is_fault()) continue;
      families.push_back({detail::finding_id(known, checker.ops()), result.verdict, known.graph.op_count(),
                          known.graph.leaf_elements(), 0, -1, file.string(), explain(known, result, checker)});
      checker.start_afresh();
    }
  }
  return families;
}

}  // namespace ulphound
