// The summary of a campaign.
#include "summary.hpp"

#include <ranges>

#include "cpu_time.hpp"
#include "setup.hpp"
#include "ulphound/campaign/shortfall.hpp"

namespace ulphound::cli {
namespace {

std::string counts_text(const Progress& progress) {
  std::string text = fmt::format("{}: {}\n", counted(progress.cases, "case"), verdicts_text(progress.verdicts));
  if (const Tally& tally = progress.bounds; tally.total() > 0) {
    const auto percent = [&](Index n) { return 100.0 * static_cast<double>(n) / static_cast<double>(tally.total()); };
    text += fmt::format("bounds on the elements checked: {:.1f}% exact, {:.1f}% tight, {:.1f}% wide\n",
                        percent(tally.exact), percent(tally.tight), percent(tally.wide));
  }
  text += covered_text(progress);
  if (!progress.retries.seen().empty())
    text += fmt::format("the inconclusive cases on other data: {}\n", verdicts_text(progress.retries));
  std::vector<std::string> trials;
  for (const auto& [trial, cases] : progress.trials)
    trials.push_back(fmt::format("{} in {}", trial, counted(cases, "case")));
  if (!trials.empty()) text += fmt::format("trials: {}\n", fmt::join(trials, ", "));
  Index known_hits = 0;
  for (const Family& family : progress.families) known_hits += family.is_known() ? family.hits : 0;
  if (known_hits > 0) text += fmt::format("{} of known faults\n", counted(known_hits, "hit"));
  return text;
}

std::string shortfalls_text(const Progress& progress) {
  std::string text;
  for (const std::string& shortfall : shortfalls(progress)) text += shortfall + "\n";
  return text;
}

Json summary_json(const Progress& progress, const Json& settings, const CampaignPaths& paths) {
  Json json = progress;
  // These serve only to resume a campaign, or to draw its report.
  for (const char* key : {"next", "done_ahead", "request", "gaps", "coverage"}) json.erase(key);
  json["shortfalls"] = shortfalls(progress);
  json["counts"] = counts_text(progress) + shortfalls_text(progress);
  json["seed"] = settings.at("seed");
  json["out"] = paths.root.string();
  json["cpu_seconds"] = {{"harness", cpu_seconds(RUSAGE_SELF)}, {"backend", cpu_seconds(RUSAGE_CHILDREN)}};
  json["findings"] = json["known"] = Json::array();
  for (const Family* each : progress.ranked()) {
    const Family& family = *each;
    Json& entry = json[family.is_known() ? "known" : "findings"].emplace_back(family);
    entry["file"] = family.is_known() ? family.ledger_file : paths.case_file(family).string();
    entry.erase("features");
    entry["variants"] = map_each(
        family.variants, [&](const FamilyMember& form) { return paths.variant_file(family, form.id).string(); });
  }
  return json;
}

std::vector<const Family*> new_by_rank(const Progress& progress) {
  std::vector<const Family*> ranked = progress.ranked();
  std::erase_if(ranked, std::mem_fn(&Family::is_known));
  return ranked;
}

/// The worst few findings in full, as their folders have them.
std::string worst_reports(const Progress& progress, const CampaignPaths& paths) {
  constexpr std::size_t most = 3;
  std::string text;
  for (const Family* family : new_by_rank(progress) | std::views::take(most)) {
    const std::filesystem::path file = paths.finding(family->id) / "report.txt";
    if (std::error_code absent; !is_regular_file(file, absent)) continue;
    // What follows the replay line is the worker's stderr and backtrace.
    const std::string report = read_file(file);
    text += report.substr(0, report.find('\n', report.find("\nreplay: ") + 1)) + "\n";
    // A later form of the fault may have reached further.
    if (report.find(family->impact.summary) == std::string::npos) text += family->impact.summary + "\n";
    text += "\n";
  }
  return text;
}

/// A line for each of the worst findings, and a count of the others.
std::string ranking_text(const Progress& progress) {
  constexpr std::size_t most = 10;
  const std::vector<const Family*> ranked = new_by_rank(progress);
  std::string text;
  for (const Family* family : ranked | std::views::take(most)) {
    const Impact& impact = family->impact;
    const bool is_counted = impact.reach == Reach::ordinary && impact.wrong_elements > 0;
    const double percent =
        100.0 * static_cast<double>(impact.wrong_elements) / static_cast<double>(std::max<Index>(impact.elements, 1));
    const std::string harm =
        is_counted ? fmt::format("{:.{}f}% wrong", percent, percent < 1 ? 1 : 0) : std::string(name_of(impact.verdict));
    const std::string& title = family->title;
    text += fmt::format("  {}  {:<8}  {:<10}  {:.82}{}\n", family->id, name_of(impact.reach), harm, title,
                        title.size() > 82 ? "..." : "");
  }
  std::map<Reach, Index> others;
  for (const Family* family : ranked | std::views::drop(most)) ++others[family->impact.reach];
  const auto part = [](const auto& each) { return fmt::format("{} {}", each.second, name_of(each.first)); };
  if (others.empty()) return text;
  return text + fmt::format("  and {}, which ulphound report lists too\n",
                            fmt::join(others | std::views::transform(part), ", "));
}

/// "; against the baseline, 2 new, 5 old", or nothing without one.
std::string baseline_text(const Progress& progress) {
  std::map<std::string, Index> labels;
  for (const Family& family : progress.families) {
    if (!family.is_known() && !family.baseline.empty()) ++labels[family.baseline];
  }
  std::vector<std::string> parts;
  for (const auto& [label, count] : labels) parts.push_back(fmt::format("{} {}", count, label));
  return parts.empty() ? "" : fmt::format("; against the baseline, {}", fmt::join(parts, ", "));
}

}  // namespace

std::string ledger_text(const std::vector<LedgerEntry>& ledger, bool is_brief) {
  std::map<LedgerState, Index> counts;
  std::string lines;
  for (const LedgerEntry& entry : ledger) {
    ++counts[entry.state];
    const bool needs_action = entry.state == LedgerState::broken || entry.state == LedgerState::fixed;
    if (!entry.detail.empty() && (!is_brief || (needs_action && counts[entry.state] <= 2)))
      lines += fmt::format("  {}: {}: {}\n", name_of(entry.state), entry.file, entry.detail);
  }
  std::vector<std::string> parts;
  for (const auto& [state, count] : counts) parts.push_back(fmt::format("{} {}", count, name_of(state)));
  return ledger.empty() ? "" : printable(fmt::format("ledger: {}\n{}", fmt::join(parts, ", "), lines));
}

Status sum_up(const Progress& progress, const Json& settings, const CampaignPaths& paths, bool json) {
  std::string text = worst_reports(progress, paths) + counts_text(progress) + ledger_text(progress.ledger, true);
  for (const Index index : progress.unfinished) {
    const std::string how = settings.contains("merged")
                                ? "its shard's command"
                                : "the same command with --out " + shell_word(paths.root.string());
    text += fmt::format("case {} failed, and was being shrunk; {} goes on from it\n", index, how);
  }
  for (const Family& family : progress.families) {
    if (family.first_case < 0 && !family.is_known())
      text += fmt::format("{} has left the ledger, and still fails\n", paths.case_file(family).string());
  }
  const std::vector<std::string> unchecked = shortfalls(progress);
  text += shortfalls_text(progress);
  Status status = fault;
  if (progress.new_families() > 0) {
    text += fmt::format("{} in {}{}\n", counted(progress.new_families(), "finding"), (paths.root / "findings").string(),
                        baseline_text(progress));
    text += ranking_text(progress);
  } else if (progress.broken_cases() > 0) {
    text += fmt::format("the ledger has {}\n", counted(progress.broken_cases(), "broken case"));
  } else if (progress.unfinished.empty()) {
    status = unchecked.empty() ? no_fault : not_checked;
    text += unchecked.empty() ? "no new fault\n" : "what was asked for was not checked\n";
  } else if (!progress.families.empty()) {
    // The failure may well be one of the ledger's.
    status = not_checked;
  }
  write_all(json ? STDERR_FILENO : STDOUT_FILENO, printable(text));
  if (json) write_result(json_text(summary_json(progress, settings, paths)));
  return status;
}

}  // namespace ulphound::cli
