// A ledger: a folder of case files whose faults are known, and of cases that must go on passing.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "ulphound/campaign/ledger_file.hpp"

namespace ulphound {

/// The case files of a ledger. A campaign's folder can serve as a ledger, and then gives only each finding's case.ulp.
inline std::vector<std::filesystem::path> ledger_files(const std::filesystem::path& ledger) {
  namespace fs = std::filesystem;
  require(fs::is_directory(ledger), "the ledger {} is not a folder", ledger.string());
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry(ledger), end; entry != end; ++entry) {
    const fs::path& path = entry->path();
    const auto is_beside = [&](const char* name) { return fs::exists(path.parent_path() / name); };
    const bool is_twin =
        contains(std::array{"original.ulp", "ordinary.ulp", "variants"}, path.filename()) && is_beside("case.ulp");
    const bool is_copy = (path.filename() == "shards" || path.filename() == "earlier") && is_beside("campaign.json");
    if (is_twin || is_copy || path.extension() == ".part") {
      entry.disable_recursion_pending();
    } else if (has_extension(path, ".ulp") && !is_litter(path) && !entry->is_directory()) {
      files.push_back(path);
    }
  }
  std::ranges::sort(files);
  return files;
}

/// Every file is read before any runs, so that a mistake in one shows at once.
inline std::vector<LedgerFile> read_ledger(const std::filesystem::path& ledger, const OpTable& ops) {
  return map_each(ledger_files(ledger), [&](const std::filesystem::path& file) { return LedgerFile(file, ops); });
}

/// Replays every file under the folder.
inline Ledger check_ledger(const std::filesystem::path& folder, const Checker& checker) {
  Ledger ledger;
  for (const LedgerFile& file : read_ledger(folder, checker.ops())) file.check(checker, ledger);
  checker.start_afresh();
  return ledger;
}

/// Marks the families that the ledger knows, and only those: a fault that has left the ledger counts again.
inline void apply_ledger(const Ledger& ledger, Progress& progress, const Checker& checker) {
  progress.ledger = ledger.entries;
  std::erase_if(progress.families, [](const Family& family) { return family.hits == 0; });
  for (Family& family : progress.families) {
    const auto same = std::ranges::find_if(ledger.families, [&](const Family& each) {
      const KnownFault& fault = *ledger.faults.at(each.id);
      const Explanation& found = family.explanation;
      if (each.id == family.id)
        return Severity{each.explanation.severity.kind, fault.excused_error()}.covers(found.severity);
      return fault.is_related_to(found.features, found.wrong_sources) &&
             excuses(fault.explained(checker).explanation, found);
    });
    family.ledger_file = same == ledger.families.end() ? "" : same->ledger_file;
  }
  for (const Family& family : ledger.families) {
    if (std::ranges::count(progress.families, family.id, &Family::id) == 0) progress.families.push_back(family);
  }
  std::ranges::stable_partition(progress.families, &Family::is_known);
}

}  // namespace ulphound
