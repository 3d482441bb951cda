// ulphound report
#include <filesystem>

#include "setup.hpp"
#include "ulphound/report/campaigns_page.hpp"
#include "ulphound/report/junit.hpp"
#include "ulphound/report/read.hpp"

namespace ulphound::cli {

Status report(const ReportArguments& arguments) {
  namespace fs = std::filesystem;
  namespace reporting = detail::reporting;
  using reporting::CampaignRecord;
  require(!arguments.folders.empty(), "give the folder of at least one campaign");
  std::string html = arguments.html;
  std::string junit = arguments.junit;
  if (html.empty() && junit.empty()) {
    const fs::path first = arguments.folders.front();
    std::error_code ignored;
    require(fs::is_directory(first, ignored), "{} is not a folder", first.string());
    html = first / "report.html";
    junit = first / "junit.xml";
  }
  require(html != junit, "--html and --junit both name {}", html);

  std::vector<CampaignRecord> campaigns;
  std::vector<std::string> unreadable;
  for (const std::string& folder : arguments.folders) {
    const CampaignRecord& campaign = campaigns.emplace_back(reporting::read_campaign(folder));
    if (!campaign.unreadable.empty()) unreadable.push_back(campaign.unreadable);
  }
  // One job of a nightly matrix that died must not cost the report of the others, nor go unnoticed.
  if (unreadable.size() < campaigns.size()) {
    const reporting::Toned headline = reporting::campaigns_headline(campaigns);
    std::vector<std::string> all_ops;
    for (const Op& op : ops()) all_ops.push_back(op.name);
    if (!html.empty()) write_file(html, reporting::page(headline, reporting::campaign_sections(campaigns, all_ops)));
    if (!junit.empty()) write_file(junit, reporting::junit_xml(campaigns));
    // Either file may be stdout.
    const char* between = html.empty() || junit.empty() ? "" : " and ";
    fmt::print(stderr, "{}: see {}\n", headline.text, detail::printable(html + between + junit));
  }
  require(unreadable.empty(), "{}", fmt::join(unreadable, "\n"));
  return no_fault;
}

}  // namespace ulphound::cli
