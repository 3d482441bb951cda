// A campaign's folder: campaign.json, and a folder for each finding. docs/campaigns.md describes the format.
//
// campaign.json decides what exists. A finding is written as ID.part, then listed there, and then renamed. Whenever
// the process dies, the next one either completes that or undoes it, and then meets the case again.
#pragma once

#include <sys/file.h>

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/run/state.hpp"
#include "ulphound/run/wrong_map.hpp"

namespace ulphound::detail {

/// Where the files of a campaign are.
struct CampaignPaths {
  std::filesystem::path root;

  std::filesystem::path state() const { return root / "campaign.json"; }
  std::filesystem::path finding(const std::string& id) const { return root / "findings" / id; }
  std::filesystem::path draft(const std::string& id) const { return root / "findings" / (id + ".part"); }

  /// A family that came from a ledger has a copy of its case here, in case it leaves the ledger.
  std::filesystem::path case_file(const Family& family) const {
    return family.first_case < 0 ? root / "known" / (family.id + ".ulp") : finding(family.id) / "case.ulp";
  }

  std::filesystem::path variant_file(const Family& family, const std::string& id) const {
    return (family.first_case < 0 ? root / "known" / family.id : finding(family.id)) / "variants" / (id + ".ulp");
  }
};

/// Refuses settings that differ. One that is at its default may be left out, on either side.
inline void require_same_settings(const Json& held, const Json& wanted, std::string_view folder,
                                  std::string_view advice) {
  Json all_keys = held;
  all_keys.update(wanted);
  const auto text = [](const Json& setting) { return setting.is_null() ? "the default" : setting.dump(); };
  for (const auto& each : all_keys.items()) {
    const Json its = held.value(each.key(), Json());
    const Json ours = wanted.value(each.key(), Json());
    require(its == ours, "{} holds another campaign: its {} is {}, not {}. {}", folder, each.key(), text(its),
            text(ours), advice);
  }
}

inline void move_path(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::error_code error;
  std::filesystem::remove_all(to, error);
  std::filesystem::rename(from, to, error);
  require(!error, "cannot write {}: {}", to.string(), error.message());
}

class CampaignFolder {
 public:
  /// Makes the folder if need be, and holds it against other campaigns.
  explicit CampaignFolder(std::filesystem::path root) : paths_{std::move(root)} {
    std::error_code error;
    std::filesystem::create_directories(paths_.root, error);
    require(!error, "cannot make the folder {}: {}", paths_.root.string(), error.message());
    lock_ = Descriptor(::open(paths_.root.c_str(), O_RDONLY | O_CLOEXEC));
    const bool taken = ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    require(!taken, "another campaign is running in {}", paths_.root.string());
    if (std::filesystem::exists(paths_.state(), error)) state_ = read_state(paths_.state());
  }

  const CampaignPaths& paths() const { return paths_; }
  /// As it was found.
  const CampaignState& state() const { return state_; }

  std::optional<std::uint64_t> recorded_seed() const {
    const Json seed = state_.settings.value("seed", Json());
    return seed.is_number_unsigned() ? std::optional(seed.get<std::uint64_t>()) : std::nullopt;
  }

  /// The progress to go on from. A folder that holds a campaign with other settings is left as it is.
  Progress begin(const Json& settings) {
    if (!state_.settings.empty())
      require_same_settings(state_.settings, settings, paths_.root.string(), "Give another --out");
    state_.settings = settings;
    recover();
    return state_.progress;
  }

  void save(const Progress& progress) const { write_file(paths_.state(), state_text(state_.settings, progress)); }

  /// `progress` lists the finding. `report` is the finding as it is printed.
  void save(const Finding& finding, const Progress& progress, const OpTable& ops, const std::string& report) const {
    const std::filesystem::path draft = paths_.draft(finding.id);
    Json json = json_of(finding);
    if (const std::optional<WrongMap> map = wrong_map(finding.result, ops)) json["wrong_map"] = *map;
    write_file(draft / "case.ulp", case_text(finding, ops));
    write_file(draft / "original.ulp", to_text(finding.original, ops));
    write_file(draft / "report.txt", report + describe(finding.result.evidence));
    write_file(draft / "finding.json", json_text(json));
    for (const auto& [name, text] : finding.files) write_file(draft / plain_name(name), text);
    for (const auto& [name, text] : finding.result.evidence.attachments)
      write_file(draft / ("attached-" + plain_name(name)), text);
    save(progress);
    move_path(draft, paths_.finding(finding.id));
  }

  /// Call it before the progress that lists the variant is saved.
  void save_variant(const Finding& finding, const Family& family, const OpTable& ops) const {
    write_file(paths_.variant_file(family, finding.id), case_text(finding, ops));
  }

 private:
  /// A backend may have chosen the name, which must not lead out of the folder.
  static std::string plain_name(std::string name) {
    std::ranges::replace_if(name, [](char c) { return !is_letter(c) && !is_digit(c) && c != '.'; }, '-');
    return name.substr(0, 100);
  }

  static std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
    std::error_code absent;
    return {std::filesystem::directory_iterator(folder, absent), {}};
  }

  /// Completes or removes what a process that died was writing.
  void recover() const {
    namespace fs = std::filesystem;
    std::vector<fs::path> leftovers = entries_of(paths_.root / "findings");
    std::ranges::copy(entries_of(paths_.root / "known"), std::back_inserter(leftovers));
    std::ranges::copy_if(entries_of(paths_.root), std::back_inserter(leftovers),
                         [](const fs::path& path) { return path.filename().string().starts_with("campaign.json."); });
    std::erase_if(leftovers, [](const fs::path& path) { return path.extension() != ".part"; });
    for (const Family& family : state_.progress.families) {
      if (fs::exists(paths_.draft(family.id))) move_path(paths_.draft(family.id), paths_.finding(family.id));
      for (const fs::path& file : entries_of(paths_.variant_file(family, "").parent_path())) {
        const bool listed = std::ranges::count(family.variants, file.stem().string(), &FamilyMember::id) > 0;
        if (!listed) leftovers.push_back(file);
      }
    }
    std::error_code ignored;
    for (const fs::path& path : leftovers) fs::remove_all(path, ignored);
  }

  CampaignPaths paths_;
  Descriptor lock_;
  CampaignState state_;
};

}  // namespace ulphound::detail
