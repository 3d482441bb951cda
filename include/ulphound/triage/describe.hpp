// A finding in words.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/triage/case_header.hpp"
#include "ulphound/triage/title.hpp"

namespace ulphound {
namespace detail {

/// One line, with a remark set off to the right.
inline std::string remarked(const std::string& text, const std::string& remark) {
  return printable(remark.empty() ? text : fmt::format("{:<56}  {}", text, remark)) + "\n";
}

inline std::string right_kernels_text(const std::set<std::string>& kernels) {
  if (kernels.empty()) return "";
  if (kernels.size() == 1) return fmt::format(" Kernel {} is right.", *kernels.begin());
  if (kernels.size() == 2) return fmt::format(" Kernels {} are right.", fmt::join(kernels, " and "));
  return fmt::format(" Kernel {} and {} others are right.", *kernels.rbegin(), kernels.size() - 1);
}

/// "Happens only when a has gaps. Kernel ref:any is right."
inline std::string needs_text(const Explanation& explanation) {
  const std::string needs = in_a_series(map_each(explanation.needs, std::mem_fn(&Need::words)));
  return (needs.empty() ? "Happens in every form of the case that was tried." : "Happens only when " + needs + ".") +
         right_kernels_text(explanation.right_kernels);
}

/// That, and on a second line what makes no difference.
inline std::string explanation_text(const Explanation& explanation) {
  const std::string others = in_a_series(explanation.indifferent);
  return needs_text(explanation) + "\n" + (others.empty() ? "" : "Makes no difference: " + others + ".\n");
}

/// A statement with its data cut short, if it is longer than this.
inline std::string abridged(std::string line, std::size_t longest) {
  const std::size_t comma = line.rfind(',', longest);
  if (line.size() > longest && line.ends_with("])") && comma != std::string::npos)
    line.replace(comma, line.size(), ",...])");
  return line;
}

/// Several cases as one file.
inline std::string cases_text(const std::vector<Case>& cases, const OpTable& ops, std::string_view comment = {},
                              DataFile* beside = nullptr) {
  std::string text = to_text(cases.front(), ops, comment, beside);
  for (std::size_t i = 1; i < cases.size(); ++i)
    text += fmt::format("---\n{}{}\n", definitions_for(cases[i].graph, ops),
                        fmt::join(statements(cases[i], ops, beside), "\n"));
  return text;
}

inline std::vector<std::string> statements_of(const Finding& finding, const OpTable& ops) {
  std::vector<std::string> lines;
  constexpr std::size_t most_earlier = 3;
  const std::size_t left_out = finding.earlier.size() - std::min(finding.earlier.size(), most_earlier);
  if (left_out > 0)
    lines.push_back(fmt::format("# after {}, which the file has", counted(static_cast<Index>(left_out), "more case")));
  for (const Case& earlier : std::span(finding.earlier).subspan(left_out)) {
    std::ranges::move(statements(earlier, ops), std::back_inserter(lines));
    lines.emplace_back("---");
  }
  std::ranges::move(statements(finding.shrunk, ops), std::back_inserter(lines));
  return lines;
}

}  // namespace detail

/// "mismatch in onednn 3.13.4, kernel jit:uni"
inline std::string headline(const Result& result, std::string_view backend) {
  const std::string opening = fmt::format("{} in {}", name_of(result.verdict), backend);
  const bool named = !result.suspects.empty() && result.suspects.back().primitive != failure_primitive;
  return !named ? opening : fmt::format("{}, kernel {}", opening, result.suspects.back().kernel);
}

/// "worst error 3 ULP, 12% of what is allowed"
inline std::string error_text(const ErrorStats& error) {
  if (error.ulps >= ErrorStats::unbounded) return "worst error unbounded";
  const std::string share =
      error.share < 10 ? fmt::format("{:.3g}% of", 100 * error.share) : fmt::format("{:.3g} times", error.share);
  // A campaign counts ULPs only for single ops of one dtype, and may have had none.
  if (error.ulps == 0 && error.share > 0) return fmt::format("worst error {} what is allowed", share);
  return fmt::format("worst error {:.{}g} ULP, {} what is allowed", error.ulps,
                     error.ulps < 1e6 && error.ulps >= 100 ? 6 : 3, share);
}

/// What went wrong, on one line, and then how far off the values are.
inline std::string symptom(const Result& result) {
  std::string remark;
  if (result.wrong_elements > 0) {
    remark = fmt::format("{} of {} {} wrong", with_commas(result.wrong_elements), counted(result.elements, "element"),
                         result.wrong_elements == 1 ? "is" : "are");
  }
  return detail::remarked(result.message, result.verdict == Verdict::memory ? result.evidence.signal : remark) +
         (result.judged_run ? error_text(result.error) + "\n" : "");
}

/// The finding in a few lines. Long data is cut short here; the case file has all of it.
inline std::string describe(const Finding& finding, const OpTable& ops) {
  const Graph& from = finding.original.graph;
  const std::string origin =
      fmt::format("shrunk from {} and {}", counted(from.op_count(), "op"), counted(from.leaf_elements(), "element"));
  std::string text =
      printable(title_of(finding)) + "\n" +
      detail::remarked(headline(finding.result, finding.backend), finding.rate.failures > 0 ? origin : "");
  for (std::string& line : detail::statements_of(finding, ops))
    text += "  " + printable(detail::abridged(std::move(line), 160)) + "\n";
  text += symptom(finding.result);
  if (!finding.diagnosis.empty()) text += finding.diagnosis + "\n";
  if (!finding.crash_frame.empty()) text += printable("in " + finding.crash_frame) + "\n";
  text += printable(detail::explanation_text(finding.explanation) + (finding.grown ? reach_text(finding) + "\n" : ""));
  for (std::string& line : is_grown(finding) ? statements(finding.grown->which, ops) : std::vector<std::string>())
    text += "  " + printable(detail::abridged(std::move(line), 160)) + "\n";
  if (finding.rate.is_flaky())
    text += fmt::format("flaky: it failed in {} of {} replays\n", finding.rate.failures, finding.rate.runs);
  if (!finding.baseline.empty()) {
    text += finding.baseline == "new"   ? "new: the baseline passes this case\n"
            : finding.baseline == "old" ? "old: the baseline has this fault too\n"
                                        : "unknown: the baseline neither passes this case nor fails it in this way\n";
  }
  return text;
}

/// The shrunk case as a file, with what went wrong in its opening comment. It is fit for a ledger.
inline std::string case_text(const Finding& finding, const OpTable& ops, DataFile* beside = nullptr) {
  const std::string comment = fmt::format(
      "{}\n{}: {}\n{}{}{}", title_of(finding), headline(finding.result, finding.backend), finding.result.message,
      finding.diagnosis, finding.diagnosis.empty() ? "" : "\n", detail::needs_text(finding.explanation));
  return with_record(detail::cases_text(detail::cases_of(finding), ops, comment, beside), record_of(finding));
}

/// The grown case as a file.
inline std::string grown_case_text(const Finding& finding, const OpTable& ops) {
  std::vector<Case> cases = finding.earlier;
  cases.push_back(finding.grown->which);
  return detail::cases_text(cases, ops, title_of(finding) + "\n" + reach_text(finding));
}

/// `against` is the second backend, if there is one.
inline std::string replay_line(std::string_view file, std::string_view backend, std::string_view against = {}) {
  const std::string line = fmt::format("replay: ulphound run {} --backend {}{}\n", shell_word(file),
                                       shell_word(backend), against.empty() ? "" : " --against " + shell_word(against));
  return printable(line);
}

/// The signal, the worker's stderr and its backtrace, where there are any.
inline std::string describe(const Evidence& evidence) {
  std::string text;
  if (!evidence.signal.empty()) text += fmt::format("signal: {}\n", evidence.signal);
  if (!evidence.standard_error.empty()) text += fmt::format("stderr:\n{}\n", evidence.standard_error);
  if (!evidence.backtrace.empty()) text += fmt::format("backtrace:\n  {}\n", fmt::join(evidence.backtrace, "\n  "));
  return printable(text);
}

}  // namespace ulphound
