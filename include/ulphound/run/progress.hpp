// What a campaign has done so far. With its settings, this is all that it needs in order to go on.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ulphound/run/explain.hpp"

namespace ulphound {

/// The failures that share one cause, as far as the harness can tell, and the finding that stands for them.
struct Family {
  std::string id;
  Verdict verdict = Verdict::mismatch;
  Index ops = 0;
  Index elements = 0;
  Index hits = 0;
  Index first_case = -1;
  std::string ledger_file;  ///< Set if the fault is a known one.
  Explanation explanation;
  std::string diagnosis{};
};

class VerdictCounts {
 public:
  Index& operator[](Verdict verdict) { return counts_[static_cast<std::size_t>(verdict)]; }
  Index operator[](Verdict verdict) const { return counts_[static_cast<std::size_t>(verdict)]; }

  /// The verdicts that some case got.
  std::vector<Verdict> seen() const {
    std::vector<Verdict> verdicts;
    for (std::size_t i = 0; i < counts_.size(); ++i) {
      if (counts_[i] > 0) verdicts.push_back(static_cast<Verdict>(i));
    }
    return verdicts;
  }

 private:
  std::array<Index, verdict_names.size()> counts_{};
};

struct Progress {
  Index cases = 0;
  Index inexact_cases = 0;  ///< Those with a leaf that holds fractions.
  VerdictCounts verdicts;   ///< Of first runs.
  VerdictCounts retries;    ///< Of the second runs that inconclusive cases get.
  Tally elements;
  std::map<std::string, Index> trials;  ///< In how many cases each was made.
  std::vector<Family> families;

  /// Jobs finish out of order. Every case before `next` is done, and so are those in `done_ahead`.
  Index next = 0;
  std::set<Index> done_ahead;

  Index new_families() const {
    return std::ranges::count_if(families, [](const Family& family) { return family.ledger_file.empty(); });
  }

  /// Whether any case told something about the backend.
  bool checked_anything() const {
    return cases > verdicts[Verdict::unsupported] + verdicts[Verdict::inconclusive] || retries[Verdict::pass] > 0;
  }
};

}  // namespace ulphound
