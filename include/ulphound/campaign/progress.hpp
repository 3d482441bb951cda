// What a campaign has done so far. With its settings, this is all that it needs in order to go on.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ulphound/campaign/coverage.hpp"
#include "ulphound/campaign/covered.hpp"
#include "ulphound/triage/describe.hpp"

namespace ulphound {

/// Another form of a family's fault, with other triggers or in another kernel.
struct FamilyMember {
  std::string id;
  Index first_case = -1;
  Explanation explanation;
};

/// Whom a fault hits, and how hard. Findings are listed by this.
struct Impact {
  Reach reach = Reach::exotic;
  Verdict verdict = Verdict::mismatch;  ///< Of the most ordinary case, as are the counts.
  Index wrong_elements = 0;
  Index elements = 0;
  bool is_slight = false;   ///< The wrong values are only imprecise.
  std::string summary{};    ///< As `reach_text` gives it.
  std::string case_text{};  ///< Of the ordinary case, if there is one.

  /// The least comes first: in each reach, values that are silently wrong come before a failure that anybody sees.
  auto rank() const {
    const bool is_silent = verdict == Verdict::mismatch || verdict == Verdict::missing_gradient;
    const double share = static_cast<double>(wrong_elements) / static_cast<double>(std::max<Index>(elements, 1));
    return std::tuple(reach, !is_silent, is_slight, reach == Reach::ordinary ? -share : 0);
  }
};

inline Impact impact_of(const Finding& finding, const OpTable& ops) {
  const Result& result = is_grown(finding) ? finding.grown->result : finding.result;
  return {finding.reach(),
          result.verdict,
          result.wrong_elements,
          result.elements,
          finding.explanation.signature.symptom == FaultSignature::Symptom::imprecision,
          reach_text(finding),
          is_grown(finding) ? grown_case_text(finding, ops) : ""};
}

/// Whether a known fault excuses a failure: it has the same signature, and is no worse. A diagnosis bounds the error
/// itself.
inline bool excuses(const Explanation& known, const Explanation& found) {
  return known.signature == found.signature &&
         (!known.signature.diagnosis.empty() || known.severity.covers(found.severity));
}

/// The failures that share one cause, as far as the harness can tell, and the finding that stands for them.
struct Family {
  static constexpr std::size_t max_variants = 48;

  std::string id;
  Verdict verdict = Verdict::mismatch;
  Index ops = 0;
  Index elements = 0;
  Index hits = 0;
  Index first_case = -1;    ///< Negative for one that came from a ledger.
  std::string ledger_file;  ///< Set if the fault is a known one.
  Explanation explanation;
  std::string diagnosis{};
  std::string headline{};
  std::string baseline{};  ///< As Finding::baseline.
  double seconds = 0;      ///< How long the campaign had run when it was found.
  std::vector<FamilyMember> variants{};
  std::string title{};
  Impact impact{};  ///< Of the first of its forms that has the widest reach.

  bool is_known() const { return !ledger_file.empty(); }

  /// A regression never joins a fault that the baseline has, however alike they are.
  bool takes(const Explanation& other, const std::string& its_baseline) const {
    // A ledger's entry that no failure has come near has no signature yet.
    if (other.signature == FaultSignature{}) return false;
    if (is_known()) return excuses(explanation, other);
    return explanation.signature == other.signature && (baseline == "old") == (its_baseline == "old");
  }

  /// Returns false for a form that it has already, or has no room for.
  bool add_variant(FamilyMember variant) {
    const auto covers = [&](const Explanation& held) {
      return held.triggers == variant.explanation.triggers && held.raises == variant.explanation.raises &&
             std::ranges::includes(held.wrong_kernels, variant.explanation.wrong_kernels);
    };
    const bool is_fresh =
        variant.id != id && !covers(explanation) && variants.size() < max_variants &&
        std::ranges::none_of(
            variants, [&](const FamilyMember& each) { return each.id == variant.id || covers(each.explanation); });
    if (is_fresh) variants.push_back(std::move(variant));
    return is_fresh;
  }
};

inline Family family_of(const Finding& finding, Index first_case, const OpTable& ops) {
  return {.id = finding.id,
          .verdict = finding.result.verdict,
          .ops = finding.shrunk.graph.op_count(),
          .elements = finding.shrunk.graph.leaf_elements(),
          .first_case = first_case,
          .explanation = finding.explanation,
          .diagnosis = finding.diagnosis,
          .headline = headline(finding.result, finding.backend),
          .baseline = finding.baseline,
          .title = title_of(finding),
          .impact = impact_of(finding, ops)};
}

enum class LedgerState : std::uint8_t {
  fails,
  fixed,
  not_run,  ///< Nothing can be said of the recorded fault here.
  passes,
  broken,  ///< A case that must pass does not, a fixed fault is back, or the case fails in a way that is not excused.
};

inline constexpr std::array<std::string_view, 5> ledger_state_names{"fails", "fixed", "not_run", "passes", "broken"};

inline std::string_view name_of(LedgerState state) { return ledger_state_names[static_cast<std::size_t>(state)]; }

/// What became of one of a ledger's files.
struct LedgerEntry {
  std::string file;
  std::string note;
  LedgerState state = LedgerState::not_run;
  std::string detail{};
  std::string digest{};  ///< Of the file's text.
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
  std::array<Index, verdict_table.size()> counts_{};
};

/// "970 pass, 30 inconclusive"
inline std::string verdicts_text(const VerdictCounts& counts) {
  const auto part = [&](Verdict verdict) {
    return fmt::format("{} {}", with_commas(counts[verdict]), name_of(verdict));
  };
  return fmt::format("{}", fmt::join(map_each(counts.seen(), part), ", "));
}

/// What a campaign was asked to check. campaign/shortfall.hpp compares the campaign's counts with it.
struct Request {
  std::vector<std::string> ops{};     ///< Those that the user named.
  DTypeSet dtypes{};                  ///< The same.
  std::vector<std::string> trials{};  ///< The same, as Result::trials names them.
  /// The ops that the backend declares, each with its dtypes. The set is empty for an op in Support::partial_ops.
  std::map<std::string, DTypeSet> declared{};
  bool only_compiles = false;  ///< As in Identity.
};

struct Progress {
  Index cases = 0;
  Index inexact_cases = 0;              ///< Those with a leaf that holds fractions.
  VerdictCounts verdicts;               ///< Of first runs.
  VerdictCounts retries;                ///< Of the second runs that inconclusive cases get.
  Tally bounds;                         ///< On the elements of all outputs.
  ErrorStats worst_error{};             ///< Of the cases that passed.
  std::map<std::string, Index> trials;  ///< In how many cases each was made.
  std::vector<Family> families;

  /// Jobs finish out of order. Every case before `next` is done, and so are those in `done_ahead`.
  Index next = 0;
  std::set<Index> done_ahead;
  Index passed_over = 0;  ///< Those among them that a timed run chose not to run.

  Coverage coverage;
  Index shrinks = 0;   ///< The failures that were shrunk. The others were recognised.
  double seconds = 0;  ///< Wall time, of all runs together.
  std::vector<LedgerEntry> ledger;
  /// The cases that failed, and were still being shrunk when their run was interrupted. They are not done.
  std::set<Index> unfinished;
  Request request{};
  /// The parts of the campaign that have not run, each with what to do: the rest of a run, or a shard.
  std::vector<std::string> gaps{};
  Covered covered{};

  Index new_families() const { return std::ssize(families) - std::ranges::count_if(families, &Family::is_known); }
  Index broken_cases() const { return std::ranges::count(ledger, LedgerState::broken, &LedgerEntry::state); }

  /// Adds a family, or merges it into the first family that takes it. Returns the index in `families`, and whether its
  /// case is kept, as a new family or as a variant.
  std::pair<std::size_t, bool> admit(Family family) {
    const auto home = std::ranges::find_if(families, [&](const Family& each) {
      return each.id == family.id || each.takes(family.explanation, family.baseline);
    });
    const auto place = static_cast<std::size_t>(home - families.begin());
    if (home == families.end()) {
      families.push_back(std::move(family));
      return {place, true};
    }
    home->hits += family.hits;
    if (family.impact.reach < home->impact.reach)
      std::tie(home->impact, home->title) = std::tie(family.impact, family.title);
    const bool is_kept = home->add_variant({family.id, family.first_case, family.explanation});
    for (FamilyMember& variant : family.variants) home->add_variant(std::move(variant));
    return {place, is_kept};
  }

  /// The worst first, and else in the order in which they were found.
  std::vector<const Family*> ranked() const {
    std::vector<const Family*> all = map_each(families, [](const Family& family) { return &family; });
    std::ranges::stable_sort(all, {}, [](const Family* family) { return family->impact.rank(); });
    return all;
  }

  /// The cases by their last verdict: an inconclusive one that passed on other data has passed.
  OutcomeCounts outcomes() const {
    OutcomeCounts counts;
    for (const Verdict verdict : verdicts.seen()) counts[verdict] += verdicts[verdict];
    for (const Verdict verdict : retries.seen()) {
      if (verdict == Verdict::unsupported) continue;
      counts[verdict] += retries[verdict];
      counts.inconclusive -= retries[verdict];
    }
    return counts;
  }
};

/// What the passes covered, in up to four lines.
inline std::string covered_text(const Progress& progress) {
  const auto& [most_work, longest_sum, values, refusals] = progress.covered;
  std::string text;
  if (!most_work.node.empty()) {
    text += "largest: " + most_work.node;
    if (longest_sum.terms > 1)
      text += fmt::format("; longest sum: {} terms, in {}", with_commas(static_cast<Index>(longest_sum.terms)),
                          longest_sum.node);
    text +=
        fmt::format("\nvalues: from {:.2g} to {:.2g} in size{}{}\n{}\n", values.least, values.greatest,
                    values.infinity ? ", infinity" : "", values.nan ? ", NaN" : "", error_text(progress.worst_error));
  }
  std::vector<std::pair<std::string, Index>> sorted(refusals.begin(), refusals.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, Index>::second);
  sorted.resize(std::min<std::size_t>(sorted.size(), 2));
  const auto one = [](const auto& each) { return fmt::format("{} for \"{}\"", with_commas(each.second), each.first); };
  if (sorted.empty()) return text;
  return text + fmt::format("refused: {}; {}\n", counted(progress.verdicts[Verdict::unsupported], "case"),
                            fmt::join(map_each(sorted, one), ", "));
}

}  // namespace ulphound
