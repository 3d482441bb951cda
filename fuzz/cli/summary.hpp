// How `fuzz`, `merge` and `ledger` sum up: in words, as JSON and as an exit status.
#pragma once

#include <string>
#include <vector>

#include "commands.hpp"
#include "ulphound/campaign/folder.hpp"

namespace ulphound::cli {

/// A count of each state, and a line for each entry that wants attention.
/// If it `is_brief`, only the first few files that call for action get a line.
std::string ledger_text(const std::vector<LedgerEntry>& ledger, bool is_brief = false);

/// Prints the summary of a campaign with these recorded settings, and returns its status.
Status sum_up(const Progress& progress, const Json& settings, const CampaignPaths& paths, bool json);

}  // namespace ulphound::cli
