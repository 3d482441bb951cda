// Joins the folders of shards into one campaign's folder.
//
// The output keeps a whole copy of each shard under shards/, and its campaign.json is made afresh from those. So the
// result depends only on which shards it has been given, and not on their order or on how often. A file that is there
// is never written again, as the user may have edited it.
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

#include "ulphound/campaign/folder.hpp"

namespace ulphound {

struct Shard {
  CampaignPaths paths;
  CampaignState state;
  std::uint64_t seed = 0;
  Index number = 0;
  Index count = 1;

  explicit Shard(const std::filesystem::path& folder) : paths{folder}, state(read_state(paths.state())) {
    const Json shard = state.settings.value("shard", Json());
    const std::string text = shard.is_string() ? shard.get<std::string>() : "";
    const std::size_t slash = text.find('/');
    number = read_number<Index>(text.substr(0, slash)).value_or(-1);
    count = read_number<Index>(text.substr(slash + 1)).value_or(-1);
    require(number >= 0 && number < count && state.settings.value("seed", Json()).is_number_unsigned(),
            "{} is damaged: it lacks a seed or a shard", paths.state().string());
    state.settings.at("seed").get_to(seed);
  }

  std::string build() const { return state.settings.value("build", ""); }
  std::vector<std::string> ledger() const { return map_each(state.progress.ledger, std::mem_fn(&LedgerEntry::digest)); }
  std::string name() const { return fmt::format("{}-{}-of-{}", seed, number, count); }
};

class Merger {
 public:
  Merger(const std::vector<std::filesystem::path>& inputs, const std::filesystem::path& out) : out_{out} {
    for (const std::filesystem::path& input : inputs) gather(input);
    require(!shards_.empty(), "there is nothing to merge");
    folder_.emplace(out);
    const Json& held = folder_->state().settings;
    require(held.empty() || held.contains("merged"), "{} holds a campaign that is no merge. Give another --out",
            out.string());
    gather_held();
  }

  /// Where the output's shards went, if they were of another build than those that were given. Else it is empty.
  const std::filesystem::path& earlier() const { return earlier_; }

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
    merged.progress.request = shards_.begin()->second.state.progress.request;
    add_gaps(merged.progress.gaps);
    merge_families(merged.progress);
    write_file(out_.state(), state_text(merged.settings, merged.progress));
    remove_unlisted(merged.progress);
    return merged;
  }

 private:
  bool ledgers_differ() const {
    return std::ranges::any_of(
        shards_, [&](const auto& each) { return each.second.ledger() != shards_.begin()->second.ledger(); });
  }

  /// Shards that are missing or did not end, and shards that ran with different builds or ledgers.
  void add_gaps(std::vector<std::string>& gaps) const {
    constexpr std::size_t most_named = 8;
    std::map<std::uint64_t, std::pair<Index, std::set<Index>>> given;
    std::set<std::string> builds;
    for (const auto& [name, shard] : shards_) {
      given[shard.seed].first = shard.count;
      given[shard.seed].second.insert(shard.number);
      builds.insert(shard.build());
      if (!shard.state.progress.gaps.empty() || shard.state.progress.cases == 0)
        gaps.push_back(fmt::format("shard {}/{} of seed {} has not ended: run it to its end, and merge again",
                                   shard.number, shard.count, shard.seed));
    }
    for (const auto& [seed, shards] : given) {
      const auto& [count, numbers] = shards;
      std::vector<std::string> missing;
      for (Index i = 0; i < count && missing.size() < most_named; ++i) {
        if (!numbers.contains(i)) missing.push_back(fmt::format("{}/{}", i, count));
      }
      const Index more = count - std::ssize(numbers) - std::ssize(missing);
      if (!missing.empty())
        gaps.push_back(fmt::format("shard {}{} of seed {} {} missing: merge every shard", fmt::join(missing, ", "),
                                   more > 0 ? fmt::format(" and {} more", more) : "", seed,
                                   missing.size() == 1 ? "is" : "are"));
    }
    // A fault counts as known if any shard's ledger knows it.
    if (ledgers_differ())
      gaps.emplace_back("the shards ran with different ledgers: run each again with the same --known");
    if (builds.size() > 1)
      gaps.push_back(
          fmt::format("the shards tested {} different builds of the backend: run them all on one", builds.size()));
  }

  /// Adds the shards that the output already holds. Shards of a build that no input has move to earlier/, and are not
  /// counted.
  void gather_held() {
    std::set<std::string> builds;
    for (const auto& [name, shard] : shards_) builds.insert(shard.build());
    std::vector<std::filesystem::path> stale;
    for (const std::filesystem::path& copy : shards_under(out_.root)) {
      builds.contains(Shard(copy).build()) ? gather(copy) : stale.push_back(copy);
    }
    if (stale.empty()) return;
    earlier_ = folder_->keep_as_earlier();
    for (const char* part : {"findings", "known"}) CampaignFolder::remove_copied(out_.root / part, earlier_ / part);
    for (const std::filesystem::path& copy : stale)
      CampaignFolder::remove_copied(copy, earlier_ / "shards" / copy.filename());
  }

  /// A copy is whole once it has its campaign.json.
  static std::vector<std::filesystem::path> shards_under(const std::filesystem::path& merged) {
    std::vector<std::filesystem::path> copies = entries_of(merged / "shards");
    std::erase_if(copies, [](const std::filesystem::path& copy) {
      return copy.extension() == ".part" || !std::filesystem::exists(CampaignPaths{copy}.state());
    });
    return copies;
  }

  void gather(const std::filesystem::path& input) {
    require(std::filesystem::exists(CampaignPaths{input}.state()),
            "{} is no campaign's folder: it has no campaign.json", input.string());
    if (read_state(CampaignPaths{input}.state()).settings.contains("merged")) {
      for (const std::filesystem::path& copy : shards_under(input)) gather(copy);
      return;
    }
    Shard shard(input);
    for (const auto& [name, other] : shards_) require_compatible(shard, other);
    // Of two copies of a shard, the one with more cases includes the other.
    const auto [held, is_new] = shards_.try_emplace(shard.name(), shard);
    require(held->second.build() == shard.build(),
            "{} and {} are one shard on two builds of the backend; give only one", held->second.paths.root.string(),
            shard.paths.root.string());
    // Copies with different ledgers are different runs. The first given wins, and the output's own copies are gathered
    // last.
    if (!is_new && shard.ledger() == held->second.ledger() &&
        shard.state.progress.cases > held->second.state.progress.cases)
      held->second = std::move(shard);
  }

  /// Campaigns with different seeds can join. The worker's path may differ from machine to machine.
  static void require_compatible(const Shard& shard, const Shard& other) {
    Json ours = shard.state.settings;
    Json theirs = other.state.settings;
    for (Json* settings : {&ours, &theirs}) {
      for (const char* key : {"backend", "build", "baseline", "against", "seed", "shard"}) settings->erase(key);
      if (shard.seed != other.seed) settings->erase("case_sample");
    }
    require_same_settings(ours, theirs, shard.paths.root.string(), "It cannot join " + other.paths.root.string());
    require(shard.seed != other.seed || shard.count == other.count,
            "{} and {} cut one campaign into {} and {} shards, so they may hold the same cases",
            shard.paths.root.string(), other.paths.root.string(), shard.count, other.count);
  }

  static void copy_file(const std::filesystem::path& from, const std::filesystem::path& to) {
    add_file(to, read_file(from));
  }

  /// Copies what the state lists, so a shard may be running, or may have died while it wrote.
  void keep_copy(Shard& shard) const {
    const CampaignPaths kept{out_.root / "shards" / shard.name()};
    if (std::error_code absent; !std::filesystem::equivalent(shard.paths.root, kept.root, absent)) {
      for (const Family& family : shard.state.progress.families) {
        if (family.first_case < 0) {
          copy_file(shard.paths.case_file(family), kept.case_file(family));
          for (const FamilyMember& each : family.variants)
            copy_file(shard.paths.variant_file(family, each.id), kept.variant_file(family, each.id));
        } else {
          const std::filesystem::path whole = shard.paths.finding(family.id);
          const std::filesystem::path source = std::filesystem::exists(whole) ? whole : shard.paths.draft(family.id);
          require(std::filesystem::exists(source), "{} lists the finding {}, whose folder is gone",
                  shard.paths.state().string(), family.id);
          add_files(source, kept.finding(family.id));
        }
      }
      write_file(kept.state(), state_text(shard.state.settings, shard.state.progress));
    }
    shard.paths = kept;
  }

  static void add_counts(const Progress& part, Progress& sum) {
    sum.cases += part.cases;
    sum.inexact_cases += part.inexact_cases;
    for (const Verdict verdict : part.verdicts.seen()) sum.verdicts[verdict] += part.verdicts[verdict];
    for (const Verdict verdict : part.retries.seen()) sum.retries[verdict] += part.retries[verdict];
    sum.bounds += part.bounds;
    sum.worst_error |= part.worst_error;
    sum.covered += part.covered;
    for (const auto& [trial, cases] : part.trials) sum.trials[trial] += cases;
    sum.coverage += part.coverage;
    sum.shrinks += part.shrinks;
    sum.passed_over += part.passed_over;
    sum.unfinished.insert(part.unfinished.begin(), part.unfinished.end());
    // Shards run side by side.
    sum.seconds = std::max(sum.seconds, part.seconds);
    for (const LedgerEntry& entry : part.ledger) {
      // The worst state wins: a fault that one machine saw is not fixed.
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
        copy_file(shard->paths.case_file(*family), out_.variant_file(home, family->id));
      }
      out_.add_ordinary_case(home);
      for (const FamilyMember& variant : family->variants) {
        const std::filesystem::path file = out_.variant_file(home, variant.id);
        if (std::ranges::count(home.variants, variant.id, &FamilyMember::id) > 0 && !std::filesystem::exists(file))
          copy_file(shard->paths.variant_file(*family, variant.id), file);
      }
    }
  }

  /// A shard's report of a finding, with a replay line that names the output's copy of the case.
  std::string report_of(const Shard& shard, const Family& family) const {
    std::string report = read_file(shard.paths.finding(family.id) / "report.txt");
    const std::size_t start = report.find("\nreplay: ");
    if (start == std::string::npos) return report;
    const Json& settings = shard.state.settings;
    return report.replace(
        start + 1, report.find('\n', start + 1) - start,
        replay_line(out_.case_file(family).string(), settings.value("backend", ""), settings.value("against", "")));
  }

  void copy_finding(const Shard& shard, const Family& family) const {
    if (family.first_case < 0) return copy_file(shard.paths.case_file(family), out_.case_file(family));
    add_file(out_.finding(family.id) / "report.txt", report_of(shard, family));
    add_files(shard.paths.finding(family.id), out_.finding(family.id));
  }

  /// Removes the folders of findings that no longer stand for a family, because a new shard brought an earlier one.
  /// Such a finding is now a variant, and its shard keeps a full copy. Files that the user added or edited stay.
  void remove_unlisted(const Progress& merged) const {
    for (const auto& [name, shard] : shards_) {
      for (const Family& family : shard.state.progress.families) {
        const std::filesystem::path folder = out_.finding(family.id);
        if (family.first_case < 0 || std::ranges::count(merged.families, family.id, &Family::id) > 0) continue;
        if (const std::filesystem::path report = folder / "report.txt";
            std::filesystem::exists(report) && read_file(report) == report_of(shard, family))
          std::filesystem::remove(report);
        for (const auto& [other_name, other] : shards_) {
          for (const Family& each : other.state.progress.families) {
            const std::filesystem::path variant = out_.variant_file(family, each.id);
            if (std::filesystem::exists(variant) && read_file(variant) == read_file(other.paths.case_file(each)))
              std::filesystem::remove(variant);
          }
        }
        std::error_code not_empty;
        std::filesystem::remove(folder / "variants", not_empty);
        CampaignFolder::remove_copied(folder, shard.paths.finding(family.id));
      }
    }
  }

  CampaignPaths out_;
  std::optional<CampaignFolder> folder_;
  std::map<std::string, Shard> shards_;
  std::filesystem::path earlier_;
};

}  // namespace ulphound
