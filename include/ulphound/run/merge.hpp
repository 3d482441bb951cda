// Joins the folders of shards into one campaign's folder.
//
// The output keeps a whole copy of each shard under shards/, and all else in it is made afresh from those. So the
// result depends only on which shards it has been given, and not on their order or on how often.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "ulphound/run/folder.hpp"

namespace ulphound::detail {

namespace fs = std::filesystem;

struct Shard {
  CampaignPaths paths;
  CampaignState state;
  std::uint64_t seed = 0;
  Index number = 0;
  Index count = 1;

  explicit Shard(const fs::path& folder) : paths{folder}, state(read_state(paths.state())) {
    const Json shard = state.settings.value("shard", Json());
    const std::string text = shard.is_string() ? shard.get<std::string>() : "";
    const std::size_t slash = text.find('/');
    number = read_number<Index>(text.substr(0, slash)).value_or(-1);
    count = read_number<Index>(text.substr(slash + 1)).value_or(-1);
    require(number >= 0 && number < count && state.settings.value("seed", Json()).is_number_unsigned(),
            "{} is damaged: it lacks a seed or a shard", paths.state().string());
    state.settings.at("seed").get_to(seed);
  }

  std::string name() const { return fmt::format("{}-{}-of-{}", seed, number, count); }
};

class Merger {
 public:
  Merger(const std::vector<fs::path>& inputs, const fs::path& out) : out_{out} {
    for (const fs::path& input : inputs) gather(input);
    require(!shards_.empty(), "there is nothing to merge");
    folder_.emplace(out);
    const Json& held = folder_->state().settings;
    require(held.empty() || held.contains("merged"), "{} holds a campaign that is no merge. Give another --out",
            out.string());
    gather_under(out);
  }

  /// Writes the output, and returns its state.
  CampaignState write() {
    CampaignState merged{shards_.begin()->second.state.settings};
    merged.settings["shard"] = "0/1";
    merged.settings["merged"] = Json::array();
    for (auto& [name, shard] : shards_) {
      keep_copy(shard);
      merged.settings["merged"].push_back(name);
      add_counts(shard.state.progress, merged.progress);
    }
    merge_families(merged.progress);
    write_file(out_.state(), state_text(merged.settings, merged.progress));
    remove_unlisted(merged.progress);
    return merged;
  }

  /// A fault is known if any shard's ledger knows it.
  bool ledgers_differ() const {
    const auto files = [](const Shard& shard) {
      return map_each(shard.state.progress.ledger,
                      [](const LedgerEntry& each) { return fs::path(each.file).filename(); });
    };
    return std::ranges::any_of(shards_,
                               [&](const auto& each) { return files(each.second) != files(shards_.begin()->second); });
  }

  /// "shard 2/4 of seed 7", for each that was not given. A long list is cut short.
  std::vector<std::string> missing() const {
    std::map<std::uint64_t, std::pair<Index, std::set<Index>>> given;
    for (const auto& [name, shard] : shards_) {
      given[shard.seed].first = shard.count;
      given[shard.seed].second.insert(shard.number);
    }
    std::vector<std::string> names;
    for (const auto& [seed, shards] : given) {
      for (Index i = 0; i < shards.first && names.size() < 100; ++i) {
        if (!shards.second.contains(i)) names.push_back(fmt::format("shard {}/{} of seed {}", i, shards.first, seed));
      }
    }
    return names;
  }

 private:
  void gather(const fs::path& input) {
    require(fs::exists(CampaignPaths{input}.state()), "{} is no campaign's folder: it has no campaign.json",
            input.string());
    if (read_state(CampaignPaths{input}.state()).settings.contains("merged")) return gather_under(input);
    Shard shard(input);
    for (const auto& [name, other] : shards_) require_compatible(shard, other);
    // A shard that has gone on since holds all that it held before.
    const auto [held, is_new] = shards_.try_emplace(shard.name(), shard);
    if (!is_new && shard.state.progress.cases > held->second.state.progress.cases) held->second = std::move(shard);
  }

  void gather_under(const fs::path& merged) {
    std::error_code absent;
    for (const fs::path& copy : fs::directory_iterator(merged / "shards", absent)) {
      if (copy.extension() != ".part") gather(copy);
    }
  }

  /// Campaigns with different seeds can join. The worker's path may differ from machine to machine.
  static void require_compatible(const Shard& shard, const Shard& other) {
    Json ours = shard.state.settings;
    Json theirs = other.state.settings;
    for (Json* settings : {&ours, &theirs}) {
      for (const char* key : {"backend", "baseline", "against", "seed", "shard"}) settings->erase(key);
      if (shard.seed != other.seed) settings->erase("case_sample");
    }
    require_same_settings(ours, theirs, shard.paths.root.string(), "It cannot join " + other.paths.root.string());
    require(shard.seed != other.seed || shard.count == other.count,
            "{} and {} cut one campaign into {} and {} shards, so they may hold the same cases",
            shard.paths.root.string(), other.paths.root.string(), shard.count, other.count);
  }

  static void copy_path(const fs::path& from, const fs::path& to) {
    std::error_code error;
    fs::create_directories(to.parent_path(), error);
    fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::overwrite_existing, error);
    require(!error, "cannot copy {} to {}: {}", from.string(), to.string(), error.message());
  }

  /// Copies what the state lists, so a shard may be running, or may have died while it wrote.
  void keep_copy(Shard& shard) const {
    const CampaignPaths kept{out_.root / "shards" / shard.name()};
    if (std::error_code absent; !fs::equivalent(shard.paths.root, kept.root, absent)) {
      const CampaignPaths draft{kept.root.string() + ".part"};
      fs::remove_all(draft.root);
      for (const Family& family : shard.state.progress.families) {
        if (family.first_case < 0) {
          copy_path(shard.paths.case_file(family), draft.case_file(family));
          for (const FamilyMember& each : family.variants)
            copy_path(shard.paths.variant_file(family, each.id), draft.variant_file(family, each.id));
        } else {
          const fs::path whole = shard.paths.finding(family.id);
          copy_path(fs::exists(whole) ? whole : shard.paths.draft(family.id), draft.finding(family.id));
        }
      }
      write_file(draft.state(), state_text(shard.state.settings, shard.state.progress));
      move_path(draft.root, kept.root);
    }
    shard.paths = kept;
  }

  static void add_counts(const Progress& part, Progress& sum) {
    sum.cases += part.cases;
    sum.inexact_cases += part.inexact_cases;
    for (const Verdict verdict : part.verdicts.seen()) sum.verdicts[verdict] += part.verdicts[verdict];
    for (const Verdict verdict : part.retries.seen()) sum.retries[verdict] += part.retries[verdict];
    sum.elements += part.elements;
    for (const auto& [trial, cases] : part.trials) sum.trials[trial] += cases;
    sum.coverage += part.coverage;
    sum.shrinks += part.shrinks;
    sum.unfinished.insert(part.unfinished.begin(), part.unfinished.end());
    // Shards run side by side.
    sum.seconds = std::max(sum.seconds, part.seconds);
    for (const LedgerEntry& entry : part.ledger) {
      // The worst news stands: a fault that one machine saw is not fixed.
      const auto weight = [](LedgerState state) {
        return state == LedgerState::broken    ? 3
               : state == LedgerState::fails   ? 2
               : state == LedgerState::not_run ? 0
                                               : 1;
      };
      const auto held = std::ranges::find(sum.ledger, entry.file, &LedgerEntry::file);
      if (held == sum.ledger.end()) {
        sum.ledger.push_back(entry);
      } else if (weight(entry.state) > weight(held->state)) {
        *held = entry;
      }
    }
  }

  /// Files the families in the order of their first cases, as one process would have.
  void merge_families(Progress& merged) const {
    std::vector<std::pair<const Family*, const Shard*>> all;
    for (const auto& [name, shard] : shards_) {
      for (const Family& family : shard.state.progress.families) all.emplace_back(&family, &shard);
    }
    std::ranges::stable_sort(all, {}, [](const auto& each) {
      return std::tuple(!each.first->is_known(), each.first->first_case, each.second->seed);
    });
    for (const auto& [family, shard] : all) {
      const std::size_t before = merged.families.size();
      const auto [place, is_kept] = merged.admit(*family);
      const Family& home = merged.families[place];
      if (place == before) {
        copy_finding(*shard, home);
      } else if (is_kept) {
        copy_path(shard->paths.case_file(*family), out_.variant_file(home, family->id));
      }
      for (const FamilyMember& variant : family->variants) {
        const fs::path file = out_.variant_file(home, variant.id);
        if (std::ranges::count(home.variants, variant.id, &FamilyMember::id) > 0 && !fs::exists(file))
          copy_path(shard->paths.variant_file(*family, variant.id), file);
      }
    }
  }

  void copy_finding(const Shard& shard, const Family& family) const {
    if (family.first_case < 0) return copy_path(shard.paths.case_file(family), out_.case_file(family));
    const fs::path draft = out_.draft(family.id);
    fs::remove_all(draft);
    copy_path(shard.paths.finding(family.id), draft);
    std::string report = read_file(draft / "report.txt");
    if (const std::size_t start = report.find("\nreplay: "); start != std::string::npos) {
      const Json& settings = shard.state.settings;
      report.replace(
          start + 1, report.find('\n', start + 1) - start,
          replay_line(out_.case_file(family).string(), settings.value("backend", ""), settings.value("against", "")));
      write_file(draft / "report.txt", report);
    }
    move_path(draft, out_.finding(family.id));
  }

  /// A new shard can bring an earlier finding of a family. The later one is then a variant, and whole in its shard.
  void remove_unlisted(const Progress& merged) const {
    std::error_code absent;
    const std::vector<fs::path> folders(fs::directory_iterator(out_.root / "findings", absent), {});
    for (const fs::path& folder : folders) {
      const auto has_it = [&](const auto& each) { return fs::exists(each.second.paths.finding(folder.filename())); };
      const bool listed = std::ranges::count(merged.families, folder.filename().string(), &Family::id) > 0;
      if (!listed && (folder.extension() == ".part" || std::ranges::any_of(shards_, has_it))) fs::remove_all(folder);
    }
  }

  CampaignPaths out_;
  std::optional<CampaignFolder> folder_;
  std::map<std::string, Shard> shards_;
};

}  // namespace ulphound::detail
