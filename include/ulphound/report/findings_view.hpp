// Findings on the page: as lists that open, against time, and the ledger's state.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "ulphound/report/map_view.hpp"
#include "ulphound/report/plot.hpp"
#include "ulphound/report/record.hpp"

namespace ulphound::reporting {

inline Toned label_of(Standing standing) {
  if (standing == Standing::fresh) return {"new", "bad"};
  return standing == Standing::old ? Toned{"in the baseline", "warn"} : Toned{"known", "info"};
}

inline Toned label_of(Reach reach) {
  return {std::string(name_of(reach)), reach == Reach::ordinary ? "bad" : reach == Reach::unusual ? "warn" : "quiet"};
}

inline std::string duration_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.3g} s", seconds < 0.1 ? 0.1 : seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

/// Two campaigns can have the same finding, so its campaign's place on the page is part of the name.
inline std::string anchor_of(const FindingRecord& finding, std::size_t campaign) {
  return fmt::format("finding-{}-{}", campaign + 1, finding.id);
}

inline Markup file_text(const FileRecord& file) {
  if (file.is_whole()) return tag("pre.whole", tag("code", file.text));
  return tag("pre", tag("code", file.text + "…")) +
         note(fmt::format("This is only the opening of {}, which has {} bytes.", file.name, with_commas(file.bytes)));
}

inline Markup finding_facts(const FindingRecord& finding, const CampaignRecord& campaign) {
  std::string seen = counted(finding.hits, "time");
  if (finding.first_case >= 0)
    seen += fmt::format(", first in case {} after {}", with_commas(finding.first_case), duration_text(finding.seconds));
  if (finding.replays.runs > 0)
    seen += fmt::format("; it failed in {} of {}", finding.replays.failures, counted(finding.replays.runs, "replay"));
  Markup facts = fact("Who is hit", finding.impact.summary) + fact("Seen", seen) +
                 fact("Wrong kernels", listed(finding.explanation.wrong_kernels)) +
                 fact("Right kernels", listed(finding.explanation.right_kernels)) + fact("Case", finding.case_file) +
                 fact("Ledger", finding.ledger_file);
  const auto entry = std::ranges::find(campaign.ledger, finding.ledger_file, &LedgerEntry::file);
  if (entry != campaign.ledger.end()) facts += fact("Note", entry->note);
  return tag("dl", facts);
}

inline Markup finding_summary(const FindingRecord& finding, const std::string& backend) {
  Markup title = badge({std::string(name_of(finding.verdict)), label_of(finding.standing()).tone});
  if (!finding.impact.summary.empty()) title += badge(label_of(finding.impact.reach));
  title += tag("b", fmt::format("{:.200}", finding.title));
  if (const auto& kernels = finding.explanation.wrong_kernels; !kernels.empty()) {
    const std::string others = kernels.size() > 1 ? fmt::format(" +{}", kernels.size() - 1) : "";
    title += tag("code.muted", fmt::format("{:.80}{}", *kernels.begin(), others));
  }
  if (!backend.empty()) title += tag("small", backend);
  if (finding.baseline == "new") title += badge({"not in the baseline", "bad"});
  if (finding.baseline == "unknown") title += badge({"the baseline could not tell", "quiet"});
  if (finding.replays.is_flaky()) title += badge({"flaky", "warn"});
  const Markup teaser = Markup(finding.message.empty() ? "" : fmt::format("{:.200} · ", finding.message)) +
                        tag("span.muted", detail::needs_text(finding.explanation));
  return tag("summary",
             tag("span.row", title) + tag("small.number", counted(finding.hits, "hit")) + tag("span.teaser", teaser));
}

inline Markup finding_body(const FindingRecord& finding, const CampaignRecord& campaign) {
  Markup body;
  for (const std::string& cause : finding.damage) body += note(cause, "warn");
  body += file_text(finding.printed);
  Markup files;
  for (const FileRecord& file : finding.files) {
    const bool is_report = file.name == "report.md";
    (is_report ? body : files) += fold(is_report ? "The bug report, ready to paste" : file.name, file_text(file));
  }
  if (finding.map) body += map_view(*finding.map);
  Markup variants;
  for (const std::string& file : finding.variant_files) variants += file + "\n";
  if (!variants.empty())
    files += fold(counted(std::ssize(finding.variant_files), "other form") + " of this fault", tag("pre", variants));
  return body + finding_facts(finding, campaign) + files;
}

/// Regressions come first, and then the worst. A few new ones start open, and a long list of others starts folded.
inline Markup findings_list(const std::vector<CampaignRecord>& campaigns, Standing standing) {
  std::vector<std::pair<const FindingRecord*, std::size_t>> shown;
  for (std::size_t i = 0; i < campaigns.size(); ++i) {
    for (const FindingRecord& finding : campaigns[i].findings) {
      if (finding.standing() == standing) shown.emplace_back(&finding, i);
    }
  }
  if (shown.empty()) return {};
  std::ranges::stable_sort(
      shown, {}, [](const auto& each) { return std::pair(each.first->baseline != "new", each.first->impact.rank()); });
  const Index count = std::ssize(shown);
  const std::vector<TagAttribute> state = open_if(standing == Standing::fresh && count <= 3);
  Markup items;
  for (const auto& [finding, i] : shown) {
    // A browser opens a `details` for a link to something inside it.
    const Markup body = tag("div", finding_body(*finding, campaigns[i]), {{"id", anchor_of(*finding, i)}});
    const Markup summary = finding_summary(*finding, campaigns.size() > 1 ? campaigns[i].title : "");
    items += tag("details.finding", summary + body, state) + "\n";
  }
  const Markup list = tag("div.list", items);
  return standing == Standing::fresh || count <= 10 ? list : fold(counted(count, "finding"), list);
}

/// What someone must act on comes first.
inline Markup ledger_view(const std::vector<CampaignRecord>& campaigns) {
  struct Group {
    LedgerState state;
    Toned label;
    Markup entries{};
    Index count = 0;
  };
  std::array<Group, 5> groups{{{LedgerState::broken, {"broken", "bad"}},
                               {LedgerState::fixed, {"fixed", "good"}},
                               {LedgerState::not_run, {"not run", "warn"}},
                               {LedgerState::fails, {"still failing", "info"}},
                               {LedgerState::passes, {"still passing", "quiet"}}}};
  for (const CampaignRecord& campaign : campaigns) {
    for (const LedgerEntry& entry : campaign.ledger) {
      Group& group = *std::ranges::find(groups, entry.state, &Group::state);
      const Markup title =
          badge(group.label) + tag("code", entry.file) + tag("small", campaigns.size() > 1 ? campaign.title : "");
      group.entries += tag("div.entry", tag("div.row", title) + tag("p", entry.note) + tag("p.muted", entry.detail));
      ++group.count;
    }
  }
  Markup lists;
  if (const Markup news = groups[0].entries + groups[1].entries; !news.empty()) lists = tag("div.list", news);
  for (const Group& group : std::span(groups).subspan(2)) {
    if (group.count > 0)
      lists += fold(counted(group.count, "case") + " " + group.label.text, tag("div.list", group.entries));
  }
  return lists;
}

/// A curve that is still rising at its end means that a longer campaign would find more.
inline Markup timeline(const CampaignRecord& campaign, std::size_t place) {
  std::vector<const FindingRecord*> found;
  for (const FindingRecord& finding : campaign.findings) {
    if (finding.first_case >= 0) found.push_back(&finding);
  }
  if (found.empty()) return {};
  const double seconds = campaign.seconds;
  const auto [unit, title] = seconds < 300     ? std::pair(1, "seconds")
                             : seconds < 18000 ? std::pair(60, "minutes")
                                               : std::pair(3600, "hours");
  const auto when = [per = unit](const FindingRecord* finding) { return finding->seconds / per; };
  std::ranges::stable_sort(found, {}, when);
  const double end = std::max(seconds / unit, when(found.back()));

  Plot plot(linear_axis(title, end, 0.1), linear_axis("findings", static_cast<double>(found.size())));
  std::vector<PlotPoint> steps{{0, 0}};
  for (const FindingRecord* finding : found) {
    const double before = steps.back().y;
    steps.insert(steps.end(), {{when(finding), before}, {when(finding), before + 1}});
  }
  steps.push_back({end, steps.back().y});
  plot.line(steps, "quiet");
  std::vector<Toned> keys;
  // The new ones are drawn last, so that no other hides them.
  for (const Standing standing : {Standing::known, Standing::old, Standing::fresh}) {
    if (std::ranges::count(found, standing, &FindingRecord::standing) > 0)
      keys.insert(keys.begin(), label_of(standing));
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (found[i]->standing() != standing) continue;
      plot.dot({when(found[i]), static_cast<double>(i + 1)}, label_of(standing).tone,
               fmt::format("{} in {}", name_of(found[i]->verdict), subject_of(*found[i])), anchor_of(*found[i], place));
    }
  }
  return plot.drawn() + legend(keys);
}

}  // namespace ulphound::reporting
