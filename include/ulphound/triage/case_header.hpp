// What a case file says about its fault, in comment lines that start with `#:`. docs/ci.md describes them.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/io/literals.hpp"
#include "ulphound/triage/finding.hpp"
#include "ulphound/util/cpu.hpp"

namespace ulphound {

/// The recorded facts about a case file's fault, against which later runs are compared.
struct FaultRecord {
  std::string note;                ///< The file's opening comment.
  std::optional<Verdict> verdict;  ///< `pass` marks a case that must go on passing.
  std::string kernel;              ///< As Step::label gives it.
  std::set<std::string> affects;   ///< As Identity::title gives them.
  std::set<std::string> isas;      ///< The instruction sets of the machines where the fault was seen.
  FailureRate rate;
  std::set<std::string> triggers;     ///< As `field_name` gives them.
  std::optional<double> max_error{};  ///< How far off its values were, as ErrorStats::excess.
  std::string recorded{};   ///< The safetensors file, beside this one, of the results that a user's script got.
  bool only_reads = false;  ///< It is a `memory` fault that was seen to read, and not to write.

  /// After this many passes, the chance that the fault is there and unseen is under 1 in 1,000. The rate is taken as
  /// if one more run had passed, so that a fault that has always shown still needs several.
  int runs_to_clear() const {
    const double chance = rate.runs == 0 ? 0.5 : std::max<double>(rate.failures, 0.5) / (rate.runs + 1);
    return std::max(3, static_cast<int>(std::ceil(std::log(1e-3) / std::log1p(-chance))));
  }

  /// Whether this machine runs the code that the record is about. One kernel name can mean different code on each
  /// instruction set.
  bool is_of_this_code(const Case& which) const {
    return isas.empty() || isas.contains(host_isa()) || which.options.contains("isa");
  }

  bool names(const Step& step) const { return step.label() == kernel || step.kernel == kernel; }
};

namespace detail {

inline constexpr std::string_view field_mark = "#:";

inline Verdict parse_verdict(const std::string& name) {
  if (const std::optional<Verdict> verdict = verdict_named(name)) return *verdict;
  std::vector<std::string> names;
  for (const VerdictTraits& each : verdict_table) names.emplace_back(each.name);
  throw InputError(unknown_name("verdict", name, names));
}

inline const std::vector<std::string> field_names{"verdict",  "kernel",    "affects",  "isa",   "rate",
                                                  "triggers", "max_error", "recorded", "access"};

/// Whether a line is a `#:` field. A comment that only happens to start with the mark is not. A line with a misspelt
/// field name is, so that the mistake is reported.
inline bool is_field(const std::string& line) {
  const std::string name = line.starts_with(field_mark) ? first_word_and_rest(line.substr(field_mark.size()))[0] : "";
  return !name.empty() && std::ranges::any_of(field_names, [&](const std::string& known) {
    return edit_distance(name.substr(0, 20), known) <= known.size() / 4;
  });
}

inline void read_field(const std::string& line, FaultRecord& into) {
  const std::array<std::string, 2> parts = first_word_and_rest(line);
  const std::string& name = parts[0];
  const std::string& value = parts[1];
  const auto add_to = [&](std::set<std::string>& items) {
    for (const std::string_view item : split_at(value, ';')) {
      if (!trimmed(item).empty()) items.insert(trimmed(item));
    }
  };
  if (name == "verdict") {
    into.verdict = parse_verdict(value);
    require(value == "pass" || is_fault(*into.verdict), "the verdict must be a fault or 'pass', not '{}'", value);
  } else if (name == "kernel") {
    into.kernel = value;
  } else if (name == "recorded") {
    into.recorded = value;
  } else if (name == "access") {
    require(value == "read" || value == "write", "the access must be 'read' or 'write', not '{}'", value);
    into.only_reads = value == "read";
  } else if (name == "affects") {
    add_to(into.affects);
  } else if (name == "isa") {
    add_to(into.isas);
  } else if (name == "triggers") {
    add_to(into.triggers);
  } else if (name == "max_error") {
    into.max_error = read_number<double>(value);
    require(into.max_error >= 0, "max_error must be a number of 0 or more, such as 2e-6 or inf, not '{}'", value);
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

/// A file from before the field `max_error` has one wrong element in its note: "y[0] is 1.5, must be exactly 1".
inline std::optional<double> error_in_note(const std::string& note) {
  const std::size_t demand = note.find(", must be ");
  const std::size_t value = note.rfind(" is ", demand);
  if (demand == std::string::npos || value == std::string::npos) return std::nullopt;
  const std::string sentence = note.substr(value + 4, note.find('\n', demand) - value - 4);
  std::vector<double> numbers;
  for (const std::string_view word : split_at(sentence, ' ')) {
    if (const auto number = read_number<double>(word.substr(0, word.find(',')))) numbers.push_back(*number);
  }
  if (numbers.size() < 2) return std::nullopt;
  const double right = numbers[1] / 2 + numbers.back() / 2;
  const double error = std::fabs(numbers[0] - right) / (right == 0 ? 1 : std::fabs(right));
  return std::isfinite(error) ? error : infinity;
}

}  // namespace detail

/// Throws InputError, as FILE:LINE:COLUMN, for a field that means nothing.
inline FaultRecord parse_record(const std::string& text, std::string_view file) {
  FaultRecord record;
  const std::string plain = plain_text(text, file);
  std::size_t number = 0;
  bool in_opening = true;
  for (const std::string_view raw : split_at(plain, '\n')) {
    ++number;
    const std::string line = trimmed(raw);
    if (detail::is_field(line)) {
      try {
        detail::read_field(line.substr(detail::field_mark.size()), record);
      } catch (const InputError& error) {
        TextPlace place{number, 1};
        for (const char c : raw.substr(0, raw.find('#'))) place.pass(c);
        fail_at(file, place, error.what());
      }
    } else if (!line.starts_with('#')) {
      in_opening = in_opening && (line.empty() || line.starts_with("ulphound"));
    } else if (in_opening) {
      record.note += (record.note.empty() ? "" : "\n") + trimmed(line.substr(1));
    }
  }
  // A file from before the field `access` has the access only in its note.
  if (record.verdict == Verdict::memory && record.note.find("read at byte ") != std::string::npos)
    record.only_reads = true;
  return record;
}

/// The text of a case file with these fields in place of any that it had. They go before its first statement.
/// The result is plain text, however the file was saved.
inline std::string with_record(const std::string& text, const FaultRecord& record) {
  std::string fields;
  const auto add = [&](std::string_view name, std::string value) {
    std::ranges::replace(value, '\n', ' ');
    if (!value.empty()) fields += fmt::format("{} {} {}\n", detail::field_mark, name, printable(value));
  };
  const auto list = [](const std::set<std::string>& items) { return fmt::format("{}", fmt::join(items, "; ")); };
  add("verdict", record.verdict ? std::string(name_of(*record.verdict)) : "");
  add("kernel", record.kernel);
  add("access", record.only_reads ? "read" : "");
  add("recorded", record.recorded);
  add("affects", list(record.affects));
  add("isa", list(record.isas));
  add("rate", record.rate.runs == 0 ? "" : fmt::format("{}/{}", record.rate.failures, record.rate.runs));
  add("triggers", list(record.triggers));
  if (record.max_error)
    add("max_error", fmt::format("{:.3g}", *record.max_error < ErrorStats::unbounded ? *record.max_error : infinity));

  std::string changed;
  const std::string plain = plain_text(text);
  bool past_version = false;
  for (const std::string_view raw : split_at(plain, '\n')) {
    const std::string line = trimmed(raw);
    if (detail::is_field(line)) continue;
    if (!line.empty() && !line.starts_with('#') && std::exchange(past_version, true))
      changed += std::exchange(fields, "");
    changed.append(raw).append("\n");
  }
  return changed;
}

inline FaultRecord record_of(const Finding& finding) {
  const Severity& severity = finding.explanation.severity;
  std::set<std::string> triggers;
  for (const Condition& trigger : finding.explanation.triggers) triggers.insert(field_name(trigger));
  return {.verdict = finding.result.verdict,
          .kernel = detail::culprit_of(finding.result),
          .affects = {finding.backend},
          .isas = {host_isa()},
          .rate = finding.rate,
          .triggers = triggers,
          .max_error = severity.kind == Severity::Kind::wrong_values ? std::optional(severity.excess) : std::nullopt,
          .only_reads = finding.result.harm.access == Access::read};
}

}  // namespace ulphound
