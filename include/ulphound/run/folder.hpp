// A campaign's folder: campaign.json, and a folder for each finding. docs/campaigns.md describes the format.
#pragma once

#include <sys/file.h>

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "ulphound/io/files.hpp"
#include "ulphound/run/json.hpp"
#include "ulphound/run/report.hpp"

namespace ulphound::detail {

class CampaignFolder {
 public:
  /// Makes the folder if need be, and holds it against other campaigns.
  explicit CampaignFolder(std::filesystem::path root) : root_(std::move(root)) {
    std::error_code error;
    std::filesystem::create_directories(root_, error);
    require(!error, "cannot make the folder {}: {}", root_.string(), error.message());
    lock_ = Descriptor(::open(root_.c_str(), O_RDONLY | O_CLOEXEC));
    const bool taken = ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    require(!taken, "another campaign is running in {}", root_.string());
    if (!std::filesystem::exists(state_file(), error)) return;
    try {
      const Json state = Json::parse(read_file(state_file()));
      require(state.at("format") == campaign_format_version, "{} has format {}; this ulphound reads format {}",
              state_file().string(), state.at("format").dump(), campaign_format_version);
      settings_ = state.at("settings");
      progress_ = progress_from(state);
    } catch (const Json::exception& damage) {
      reject("{} is damaged: {}", state_file().string(), damage.what());
    }
  }

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path case_file(const std::string& id) const { return root_ / "findings" / id / "case.ulp"; }

  /// A family that came from a ledger has a copy of its case here, in case it leaves the ledger.
  std::filesystem::path case_file(const Family& family) const {
    return family.first_case < 0 ? root_ / "known" / (family.id + ".ulp") : case_file(family.id);
  }

  std::optional<std::uint64_t> recorded_seed() const {
    const bool has_seed = settings_.contains("seed") && settings_["seed"].is_number_unsigned();
    return has_seed ? std::optional(settings_["seed"].get<std::uint64_t>()) : std::nullopt;
  }

  /// The progress to go on from. A folder that holds a campaign with other settings is left as it is.
  Progress begin(const Json& settings) {
    // A setting at its default may be left out, on either side.
    Json either = settings_;
    if (!settings_.empty()) either.update(settings);
    for (const auto& each : either.items()) {
      const Json held = settings_.value(each.key(), Json());
      const Json wanted = settings.value(each.key(), Json());
      const auto text = [](const Json& setting) { return setting.is_null() ? "the default" : setting.dump(); };
      require(wanted == held, "{} holds another campaign: its {} is {}, not {}. Give another --out", root_.string(),
              each.key(), text(held), text(wanted));
    }
    settings_ = settings;
    save(progress_);
    return progress_;
  }

  void save(const Progress& progress) const {
    Json state{{"format", campaign_format_version}, {"settings", settings_}};
    state.update(json_of(progress));
    state["next"] = progress.next;
    state["done_ahead"] = progress.done_ahead;
    state["findings"] = Json::array();
    for (const Family& family : progress.families) {
      Json& entry = state["findings"].emplace_back(json_of(family));
      entry["ledger_file"] = family.ledger_file;
      entry.update(json_of(family.explanation));
    }
    write_file(state_file(), json_text(state));
  }

  /// `report` is the finding as it was printed.
  void save(const Finding& finding, const OpTable& ops, const std::string& report) const {
    const std::filesystem::path file = case_file(finding.id);
    write_file(file, case_text(finding, ops));
    write_file(file.parent_path() / "original.ulp", to_text(finding.original, ops));
    write_file(file.parent_path() / "report.txt", report + describe(finding.result.evidence));
    write_file(file.parent_path() / "finding.json", json_text(json_of(finding)));
    for (const auto& [given, text] : finding.result.evidence.attachments) {
      // The backend chose the name, which must not lead out of the folder.
      std::string name = given;
      std::ranges::replace_if(name, [](char c) { return !is_letter(c) && !is_digit(c) && c != '.'; }, '-');
      write_file(file.parent_path() / ("attached-" + name.substr(0, 100)), text);
    }
  }

 private:
  std::filesystem::path state_file() const { return root_ / "campaign.json"; }

  std::filesystem::path root_;
  Descriptor lock_;
  Json settings_ = Json::object();
  Progress progress_;
};

}  // namespace ulphound::detail
