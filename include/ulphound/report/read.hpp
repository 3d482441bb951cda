// Reading a campaign's folder. It writes nothing and takes no lock, so the campaign may be running.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "ulphound/campaign/folder.hpp"
#include "ulphound/report/record.hpp"
#include "ulphound/util/files.hpp"
#include "ulphound/util/redact.hpp"

namespace ulphound::reporting {

/// The files of a finding that a report shows if they are there, after its case.
inline constexpr std::array exported_files{"ordinary.ulp", "report.md",    "repro.cpp", "repro.cu",
                                           "repro.py",     "benchdnn.txt", "test.cpp"};

/// A file over `max_whole_file` bytes is too long to paste, so only its first `file_opening` bytes are shown.
inline constexpr std::uintmax_t max_whole_file = 48 << 10;
inline constexpr std::uintmax_t file_opening = 3 << 10;

/// Calls `read`, and notes why it failed if it does.
template <class Read>
void salvage(const std::filesystem::path& file, std::vector<std::string>& damage, const Read& read) {
  try {
    read();
  } catch (const InputError& error) {
    const std::string cause = error.what();
    damage.push_back(cause.starts_with(file.string()) ? cause : fmt::format("{} is damaged: {}", file.string(), cause));
  } catch (const Json::exception& error) {
    damage.push_back(fmt::format("{} is damaged: {:.300}", file.string(), error.what()));
  }
}

/// Reports get shared, so a symbolic link must not bring an outside file into one. Reading a pipe might never end.
inline void require_plain_file(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, error);
  require(!error, "{}: {}", path.string(), error.message());
  require(std::filesystem::is_regular_file(status), "{} is not a plain file", path.string());
}

inline FileRecord read_shown(const std::filesystem::path& path) {
  require_plain_file(path);
  InputFiles::add(path);
  std::error_code ignored;
  FileRecord file{path.filename(), "", std::filesystem::file_size(path, ignored)};
  file.text.resize(file.bytes <= max_whole_file ? file.bytes : file_opening);
  require(std::ifstream(path, std::ios::binary).read(file.text.data(), std::ssize(file.text)).good(),
          "{} cannot be read", path.string());
  return file;
}

/// The case is not parsed: it may be cut short, or hold ops that this program lacks.
inline std::vector<std::string> ops_named_in(const std::string& case_text) {
  std::vector<std::string> names;
  for (const std::string_view whole : split_at(case_text, '\n')) {
    const std::string line(whole.substr(0, whole.find('#')));
    const std::size_t equals = line.find(" = ");
    const std::size_t bracket = line.find('(', equals);
    if (bracket == std::string::npos) continue;
    const std::string name = line.substr(equals + 3, bracket - equals - 3);
    if (!is_leaf_op(name) && !contains(names, name)) names.push_back(name);
  }
  return names;
}

inline void read_findings_folder(const std::filesystem::path& folder, FindingRecord& finding) {
  salvage(folder / "report.txt", finding.damage, [&] { finding.printed = read_shown(folder / "report.txt"); });
  salvage(folder / "finding.json", finding.damage, [&] {
    require_plain_file(folder / "finding.json");
    const Json json = parse_json(read_file(folder / "finding.json"), folder / "finding.json");
    json.at("message").get_to(finding.message);
    json.at("replays").get_to(finding.replays);
    if (json.value("wrong_map", Json()).is_null()) return;
    const WrongMap map = json.at("wrong_map");
    check_shape(map.shape);
    require(map.is_well_formed(), "the map of wrong elements is not well formed");
    finding.map = map;
  });
  for (const char* name : exported_files) {
    if (std::error_code ignored; std::filesystem::exists(folder / name, ignored))
      salvage(folder / name, finding.damage, [&] { finding.files.push_back(read_shown(folder / name)); });
  }
}

/// A time that was edited must not give a plot's axis a million ticks.
inline double credible_seconds(double seconds) { return std::clamp(seconds, 0.0, 1e9); }

inline FindingRecord read_finding(const Family& family, const CampaignRecord& campaign) {
  FindingRecord finding{family};
  finding.seconds = credible_seconds(family.seconds);
  finding.explanation.wrong_kernels.erase("");
  const CampaignPaths paths{campaign.folder};
  for (const FamilyMember& variant : family.variants)
    finding.variant_files.push_back(paths.variant_file(family, variant.id));
  // A campaign lists a finding just before it renames the draft, and may have been killed between the two.
  std::error_code ignored;
  const bool filed = finding.first_case >= 0;
  const bool drafted = filed && std::filesystem::exists(paths.draft(finding.id), ignored);
  const std::filesystem::path file = drafted ? paths.draft(finding.id) / "case.ulp" : paths.case_file(family);
  finding.case_file = file;
  salvage(finding.case_file, finding.damage, [&] {
    finding.files.push_back(read_shown(finding.case_file));
    finding.op_names = ops_named_in(finding.files.back().text);
  });
  if (filed) read_findings_folder(file.parent_path(), finding);
  if (finding.printed.text.empty()) {
    finding.printed = {"", fmt::format("{}\n{}\n{}", finding.headline, detail::needs_text(finding.explanation),
                                       replay_line(finding.case_file, campaign.backend, campaign.against))};
  }
  return finding;
}

inline void read_settings(const Json& settings, CampaignRecord& campaign) {
  settings.at("backend").get_to(campaign.backend);
  settings.at("version").get_to(campaign.title);
  campaign.against = settings.value("against", "");
  for (const auto& setting : settings.items()) {
    std::vector<std::string> words;
    // A loop over a value that is no list visits that value.
    for (const Json& word : setting.value()) words.push_back(word.is_string() ? word.get<std::string>() : word.dump());
    campaign.settings.emplace_back(setting.key(), fmt::format("{}", fmt::join(words, ", ")));
  }
}

/// Removes environment variables from the backends' command lines, since reports get shared. The caller removes paths.
inline void hide_environment(CampaignRecord& campaign, const Json& settings) {
  for (const char* key : {"backend", "against", "baseline"}) {
    const std::string command = settings.value(key, "");
    const std::string shareable = shareable_command(command);
    const auto hide = [&](std::string& text) {
      text = replaced(replaced(text, shell_word(command), shell_word(shareable)), command, shareable);
      text = without_assignments(std::move(text), command);
    };
    const auto hide_in = [&](FileRecord& file) {
      const bool is_whole = file.is_whole();
      hide(file.text);
      if (is_whole) file.bytes = file.text.size();
    };
    if (shareable == command) continue;
    hide(campaign.backend);
    hide(campaign.against);
    for (auto& [name, value] : campaign.settings) hide(value);
    for (FindingRecord& finding : campaign.findings) {
      hide_in(finding.printed);
      std::ranges::for_each(finding.files, hide_in);
    }
  }
}

/// Does not throw for a damaged folder: the record's `unreadable`, or a finding's `damage`, says what is wrong.
inline CampaignRecord read_campaign(const std::string& folder) {
  const std::filesystem::path file = CampaignPaths{folder}.state();
  CampaignRecord campaign{{}, folder};
  std::vector<std::string> damage;
  salvage(file, damage, [&] {
    require_plain_file(file);
    const auto [settings, progress] = read_state(file);
    campaign = {progress, folder};
    campaign.seconds = credible_seconds(progress.seconds);
    campaign.shortfalls = shortfalls(progress);
    read_settings(settings, campaign);
    for (const Family* family : progress.ranked()) campaign.findings.push_back(read_finding(*family, campaign));
    hide_environment(campaign, settings);
  });
  return damage.empty() ? campaign : CampaignRecord{{}, folder, damage.front()};
}

}  // namespace ulphound::reporting
