// Campaigns as JUnit XML: a suite for each, with a test for the campaign itself, each finding and each ledger case.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "ulphound/report/markup.hpp"
#include "ulphound/report/record.hpp"

namespace ulphound::reporting {

struct JunitCase {
  std::string name;
  std::string outcome;  ///< "failure", "error" or "skipped", or empty for a pass.
  std::string message;
  std::string text;
  double seconds = 0;
};

inline JunitCase junit_case(const FindingRecord& finding) {
  JunitCase test{fmt::format("finding {}: {} in {}", finding.id, name_of(finding.verdict), subject_of(finding)),
                 "skipped", "", finding.printed.text};
  for (const std::string& cause : finding.damage) test.text += "\n" + cause;
  // A fault that the baseline has too still fails the run: only a ledger excuses one.
  if (finding.standing() != Standing::known) {
    test.outcome = "failure";
    test.message = finding.headline + (finding.message.empty() ? "" : fmt::format(": {:.500}", finding.message));
    if (finding.standing() == Standing::old) test.message += " (already in the baseline)";
  } else {
    test.message = "known: " + finding.ledger_file;
  }
  return test;
}

inline JunitCase junit_case(const LedgerEntry& entry) {
  using enum LedgerState;
  const char* outcome = entry.state == broken                            ? "failure"
                        : entry.state == fails || entry.state == not_run ? "skipped"
                                                                         : "";
  const std::string message = std::string(name_of(entry.state)) + (entry.detail.empty() ? "" : ": " + entry.detail);
  return {"ledger " + entry.file, outcome, message, message + "\n" + entry.note};
}

inline std::vector<JunitCase> junit_cases(const CampaignRecord& campaign) {
  if (!campaign.unreadable.empty()) return {{"campaign", "error", campaign.unreadable, campaign.unreadable}};
  std::string counts = counted(campaign.cases, "case");
  for (const auto& [name, field] : OutcomeCounts::fields())
    counts += fmt::format("\n{}: {}", name, with_commas(campaign.first_runs().*field));
  std::vector<JunitCase> tests{{"campaign", campaign.shortfalls.empty() ? "" : "error",
                                fmt::format("{}", fmt::join(campaign.shortfalls, "; ")), counts, campaign.seconds}};
  for (const FindingRecord& finding : campaign.findings) tests.push_back(junit_case(finding));
  for (const Index index : campaign.unfinished)
    tests.push_back({fmt::format("case {}", index), "failure", "it failed, and was still being shrunk", ""});
  for (const LedgerEntry& entry : campaign.ledger) tests.push_back(junit_case(entry));
  return tests;
}

inline std::vector<TagAttribute> junit_totals(const std::string& name, const std::vector<JunitCase>& tests) {
  const auto count = [&](const char* outcome) {
    return std::to_string(std::ranges::count(tests, outcome, &JunitCase::outcome));
  };
  double seconds = 0;
  for (const JunitCase& test : tests) seconds += test.seconds;
  return {{"name", name},
          {"tests", std::to_string(tests.size())},
          {"failures", count("failure")},
          {"errors", count("error")},
          {"skipped", count("skipped")},
          {"time", fmt::format("{:.3f}", seconds)}};
}

inline std::string junit_xml(const std::vector<CampaignRecord>& campaigns) {
  std::vector<JunitCase> all;
  Markup suites = "\n";
  for (const CampaignRecord& campaign : campaigns) {
    Markup properties;
    for (const auto& [name, value] : campaign.settings)
      properties += tag("property", {}, {{"name", name}, {"value", value}});
    Markup suite = "\n" + tag("properties", properties) + "\n";
    // A server follows a test from night to night by its class and name, so neither holds a version or a folder.
    const std::string group = campaign.unreadable.empty() ? campaign.backend : campaign.folder;
    const std::vector<JunitCase> tests = junit_cases(campaign);
    for (const auto& [name, outcome, message, text, seconds] : tests) {
      const Markup result = outcome.empty() ? tag("system-out", text) : tag(outcome, text, {{"message", message}});
      suite += tag("testcase", result,
                   {{"classname", "ulphound." + group}, {"name", name}, {"time", fmt::format("{:.3f}", seconds)}});
      suite += "\n";
    }
    const std::string title = campaign.title.empty() ? campaign.folder : campaign.title + " in " + campaign.folder;
    suites += tag("testsuite", suite, junit_totals(title, tests)) + "\n";
    all.insert(all.end(), tests.begin(), tests.end());
  }
  // Jenkins's xUnit schema has no count of skips on the root.
  std::vector<TagAttribute> totals = junit_totals("ulphound", all);
  std::erase_if(totals, [](const TagAttribute& each) {
    const auto& [name, value] = each;
    return std::string_view(name) == "skipped";
  });
  return fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", tag("testsuites", suites, totals).source());
}

}  // namespace ulphound::reporting
