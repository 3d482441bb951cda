// A campaign's folder: campaign.json, and a folder for each finding. docs/campaigns.md describes the format.
//
// campaign.json decides what exists. A finding is written as ID.part, then listed there, and then renamed. Whenever
// the process dies, the next one either completes that or meets the case again. Users keep notes in these folders, so
// files are added and moved, and only drafts are ever removed.
#pragma once

#include <sys/file.h>

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/campaign/finding_json.hpp"

namespace ulphound {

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

  /// Adds the family's ordinary case, if it has one that a later form brought.
  void add_ordinary_case(const Family& family) const {
    if (family.first_case >= 0 && !family.impact.case_text.empty())
      add_file(finding(family.id) / "ordinary.ulp", family.impact.case_text);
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
  const auto require_same = [&](const std::string& key) {
    const Json its = held.value(key, Json());
    const Json ours = wanted.value(key, Json());
    require(its == ours, "{} holds another campaign: its {} is {}, not {}. {}", folder, key, text(its), text(ours),
            advice);
  };
  // `case_sample` is compared last: most other settings change it too, and make a clearer message.
  all_keys.erase("case_sample");
  for (const auto& each : all_keys.items()) require_same(each.key());
  require_same("case_sample");
}

/// The settings that identify the tested code and the generator's output. The user chooses all the others.
inline constexpr std::array build_settings{"version", "build", "case_sample"};

inline void move_path(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::error_code error;
  std::filesystem::create_directories(to.parent_path(), error);
  std::filesystem::rename(from, to, error);
  require(!error, "cannot write {}: {}", to.string(), error.message());
}

/// A campaign's folder, opened for writing and locked.
class CampaignFolder {
 public:
  /// Makes the folder if need be, and holds it against other campaigns.
  explicit CampaignFolder(std::filesystem::path root) : paths_{std::move(root)} {
    std::error_code error;
    std::filesystem::create_directories(paths_.root, error);
    require(!error, "cannot make the folder {}: {}", paths_.root.string(), error.message());
    lock_ = FileDescriptor(::open(paths_.root.c_str(), O_RDONLY | O_CLOEXEC));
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

  /// Starts a campaign in the folder. Throws InputError, and changes nothing, if it holds a campaign with other
  /// settings. Returns whether the saved progress comes from this very build, and so can be resumed.
  bool begin(const Json& settings) {
    Json held = state_.settings;
    for (const char* key : build_settings) held[key] = settings.at(key);
    // Before the rarer dtypes came, the common ones were all that there were.
    const Json common = map_each(common_dtypes.members(), [](DType dtype) { return std::string(name_of(dtype)); });
    if (held.value("dtypes", Json()) == common &&
        settings.value("dtypes", Json()).size() == DTypeSet::all().members().size())
      held["dtypes"] = settings.at("dtypes");
    if (!state_.settings.empty()) require_same_settings(held, settings, paths_.root.string(), "Give another --out");
    const auto is_unchanged = [&](const char* key) { return state_.settings.value(key, Json()) == settings.at(key); };
    const bool is_same_build = state_.settings.empty() || std::ranges::all_of(build_settings, is_unchanged);
    state_.settings = settings;
    recover();
    return is_same_build;
  }

  /// Makes earlier/N a whole copy of the campaign, and returns that path.
  std::filesystem::path keep_as_earlier() const {
    std::filesystem::path copy;
    for (Index number = 1; copy.empty() || exists(CampaignPaths{copy}.state()); ++number)
      copy = paths_.root / "earlier" / std::to_string(number);
    for (const char* part : {"findings", "known", "shards"}) add_files(paths_.root / part, copy / part);
    write_file(CampaignPaths{copy}.state(), read_file(paths_.state()));
    return copy;
  }

  /// Removes the files under `folder` of which `copy` holds the same bytes, and the folders that this empties.
  static void remove_copied(const std::filesystem::path& folder, const std::filesystem::path& copy) {
    std::error_code ignored;
    for (const std::filesystem::path& file : files_under(folder)) {
      if (!exists(copy / file, ignored) || read_file(copy / file) != read_file(folder / file)) continue;
      for (auto path = file; std::filesystem::remove(folder / path, ignored) && !path.empty();)
        path = path.parent_path();
    }
  }

  void save(const Progress& progress) const { write_file(paths_.state(), state_text(state_.settings, progress)); }

  /// `progress` lists the finding. `report` is the finding as it is printed.
  void save(const Finding& finding, const Progress& progress, const OpTable& ops, const std::string& report) const {
    const std::filesystem::path draft = paths_.draft(finding.id);
    Json json = json_of(finding, ops);
    if (const std::optional<WrongMap> map = wrong_map(finding.result, ops)) json["wrong_map"] = *map;
    write_file(draft / "case.ulp", case_text(finding, ops));
    write_file(draft / "original.ulp", to_text(finding.original, ops));
    if (is_grown(finding)) write_file(draft / "ordinary.ulp", grown_case_text(finding, ops));
    write_file(draft / "report.txt", report + describe(finding.result.evidence));
    write_file(draft / "finding.json", json_text(json));
    for (const auto& [name, text] : finding.files) write_file(draft / plain_name(name), text);
    for (const auto& [name, text] : finding.result.evidence.attachments)
      write_file(draft / ("attached-" + plain_name(name)), text);
    save(progress);
    publish(finding.id);
  }

  /// Call it before the progress that lists the variant is saved.
  void save_variant(const Finding& finding, const Family& family, const OpTable& ops) const {
    add_file(paths_.variant_file(family, finding.id), case_text(finding, ops));
    paths_.add_ordinary_case(family);
  }

 private:
  /// A backend may have chosen the name, which must not lead out of the folder.
  static std::string plain_name(std::string name) {
    std::ranges::replace_if(name, [](char c) { return !is_letter(c) && !is_digit(c) && c != '.'; }, '-');
    return name.substr(0, 100);
  }

  /// Gives a draft its finding's name. A folder of that name may be there already, and keeps what it has.
  void publish(const std::string& id) const {
    if (!exists(paths_.finding(id))) return move_path(paths_.draft(id), paths_.finding(id));
    add_files(paths_.draft(id), paths_.finding(id));
    remove_copied(paths_.draft(id), paths_.finding(id));
  }

  /// Completes what a process that died was writing. The draft of a finding that it never listed is written again
  /// when its case comes round.
  void recover() const {
    std::vector<std::filesystem::path> files = entries_of(paths_.root);
    for (const char* part : {"findings", "known"}) {
      for (const std::filesystem::path& file : files_under(paths_.root / part))
        files.push_back(paths_.root / part / file);
    }
    for (const std::filesystem::path& file : files) {
      if (std::error_code ignored; file.extension() == draft_suffix) remove(file, ignored);
    }
    for (const Family& family : state_.progress.families) {
      if (exists(paths_.draft(family.id))) publish(family.id);
    }
  }

  CampaignPaths paths_;
  FileDescriptor lock_;
  CampaignState state_;
};

}  // namespace ulphound
