// What a case file says about its fault, in comment lines that start with `#:`. docs/ledgers.md describes them.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/io/literals.hpp"
#include "ulphound/run/finding.hpp"
#include "ulphound/run/host.hpp"

namespace ulphound {

struct FaultRecord {
  std::string note;                ///< The file's opening comment.
  std::optional<Verdict> verdict;  ///< `pass` marks a case that must go on passing.
  std::string kernel;              ///< As Step::label gives it.
  std::set<std::string> affects;   ///< As Identity::title gives them.
  std::set<std::string> isas;      ///< Of the machines where it was seen.
  FailureRate rate;
  std::set<std::string> triggers;

  /// After this many passes, the chance that the fault is there and unseen is under 1 in 1,000. The rate is taken as
  /// if one more run had passed, so that a fault that has always shown still needs several.
  int runs_to_clear() const {
    const double chance = rate.runs == 0 ? 0.5 : std::max<double>(rate.failures, 0.5) / (rate.runs + 1);
    return std::max(3, static_cast<int>(std::ceil(std::log(1e-3) / std::log1p(-chance))));
  }

  bool names(const Step& step) const { return step.label() == kernel || step.kernel == kernel; }
};

namespace detail {

inline constexpr std::string_view field_mark = "#:";

inline Verdict parse_verdict(const std::string& name) {
  const auto* found = std::ranges::find(verdict_names, name);
  if (found == verdict_names.end())
    throw InputError(unknown_name("verdict", name, {verdict_names.begin(), verdict_names.end()}));
  return static_cast<Verdict>(found - verdict_names.begin());
}

inline const std::vector<std::string> field_names{"verdict", "kernel", "affects", "isa", "rate", "triggers"};

inline std::string trimmed(std::string_view text) {
  if (constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF"; text.starts_with(byte_order_mark))
    text.remove_prefix(byte_order_mark.size());
  const std::size_t start = text.find_first_not_of(" \t\r");
  return start == std::string_view::npos ? ""
                                         : std::string(text.substr(start, text.find_last_not_of(" \t\r") + 1 - start));
}

/// A comment that only happens to start with the mark is none. A misspelt name is one, so that it is reported.
inline bool is_field(const std::string& line) {
  std::string name;
  if (line.starts_with(field_mark)) std::istringstream(line.substr(field_mark.size())) >> name;
  return !name.empty() && std::ranges::any_of(field_names, [&](const std::string& known) {
    return edit_distance(name.substr(0, 20), known) <= known.size() / 4;
  });
}

inline void read_field(const std::string& line, FaultRecord& into) {
  std::istringstream words(line);
  std::string name;
  std::string value;
  std::getline(words >> name >> std::ws, value);
  const auto add_to = [&](std::set<std::string>& items) {
    std::istringstream list(value);
    for (std::string item; std::getline(list, item, ';');) {
      if (!trimmed(item).empty()) items.insert(trimmed(item));
    }
  };
  if (name == "verdict") {
    into.verdict = parse_verdict(value);
    require(value == "pass" || is_fault(*into.verdict), "the verdict must be a fault or 'pass', not '{}'", value);
  } else if (name == "kernel") {
    into.kernel = value;
  } else if (name == "affects") {
    add_to(into.affects);
  } else if (name == "isa") {
    add_to(into.isas);
  } else if (name == "triggers") {
    add_to(into.triggers);
  } else if (name == "rate") {
    const std::size_t slash = std::min(value.find('/'), value.size());
    into.rate = {read_number<int>(trimmed(value.substr(0, slash))).value_or(-1),
                 read_number<int>(trimmed(value.substr(std::min(slash + 1, value.size())))).value_or(-1)};
    require(into.rate.failures >= 0 && into.rate.runs >= std::max(into.rate.failures, 1) && into.rate.runs <= 1000000,
            "the rate must be FAILURES/RUNS, such as 3/12, not '{}'", value);
  } else {
    throw InputError(unknown_name("field", name, field_names));
  }
}

/// A finding's note opens with "mismatch in onednn 3.13.4, kernel jit:uni: ...", which serves where fields are lacking.
inline void read_headline(FaultRecord& into) {
  const std::string headline = into.note.substr(0, into.note.find(": "));
  const std::size_t in = headline.find(" in ");
  if (in == std::string::npos || !contains(verdict_names, headline.substr(0, in))) return;
  if (!is_fault(parse_verdict(headline.substr(0, in)))) return;
  into.verdict = parse_verdict(headline.substr(0, in));
  constexpr std::string_view kernel_mark = ", kernel ";
  const std::size_t kernel = headline.find(kernel_mark, in);
  if (into.affects.empty()) into.affects = {headline.substr(0, kernel).substr(in + 4)};
  if (into.kernel.empty() && kernel != std::string::npos) into.kernel = headline.substr(kernel + kernel_mark.size());
}

}  // namespace detail

/// Throws InputError, as FILE:LINE:COLUMN, for a field that means nothing.
inline FaultRecord parse_record(const std::string& text, std::string_view file) {
  FaultRecord record;
  std::istringstream lines(text);
  Index number = 0;
  bool in_opening = true;
  for (std::string raw; std::getline(lines, raw);) {
    ++number;
    const std::string line = detail::trimmed(raw);
    if (detail::is_field(line)) {
      try {
        detail::read_field(line.substr(detail::field_mark.size()), record);
      } catch (const InputError& error) {
        reject("{}:{}:{}: {}", file, number, raw.find('#') + 1, detail::printable(error.what()));
      }
    } else if (!line.starts_with('#')) {
      in_opening = in_opening && (line.empty() || line.find("ulphound") <= 3);
    } else if (in_opening) {
      record.note += (record.note.empty() ? "" : "\n") + detail::trimmed(line.substr(1));
    }
  }
  if (!record.verdict) detail::read_headline(record);
  return record;
}

/// The text of a case file with these fields in place of any that it had. They go before its first statement.
inline std::string with_record(const std::string& text, const FaultRecord& record) {
  const char* line_end = text.find("\r\n") == std::string::npos ? "\n" : "\r\n";
  std::string fields;
  const auto add = [&](std::string_view name, std::string value) {
    std::ranges::replace(value, '\n', ' ');
    if (!value.empty())
      fields += fmt::format("{} {} {}{}", detail::field_mark, name, detail::printable(value), line_end);
  };
  const auto list = [](const std::set<std::string>& items) { return fmt::format("{}", fmt::join(items, "; ")); };
  add("verdict", record.verdict ? std::string(name_of(*record.verdict)) : "");
  add("kernel", record.kernel);
  add("affects", list(record.affects));
  add("isa", list(record.isas));
  add("rate", record.rate.runs == 0 ? "" : fmt::format("{}/{}", record.rate.failures, record.rate.runs));
  add("triggers", list(record.triggers));

  std::string changed;
  std::istringstream lines(text);
  bool past_version = false;
  for (std::string raw; std::getline(lines, raw);) {
    const std::string line = detail::trimmed(raw);
    if (detail::is_field(line)) continue;
    if (!line.empty() && !line.starts_with('#') && std::exchange(past_version, true))
      changed += std::exchange(fields, "");
    changed += raw + "\n";
  }
  return changed;
}

inline FaultRecord record_of(const Finding& finding) {
  return {.verdict = finding.result.verdict,
          .kernel = detail::culprit_of(finding.result),
          .affects = {finding.backend},
          .isas = {detail::host_isa()},
          .rate = finding.rate,
          .triggers = finding.explanation.triggers};
}

}  // namespace ulphound
