// One file of a ledger: replaying it, and recording what the backend does with it.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/campaign/known_fault.hpp"
#include "ulphound/run/case_file.hpp"
#include "ulphound/triage/describe.hpp"
#include "ulphound/triage/regression.hpp"

namespace ulphound {

struct Ledger {
  std::vector<LedgerEntry> entries;
  std::vector<Family> families;  ///< Of the faults that are there, here and now. They are not yet explained.
  KnownFaults faults;            ///< The same faults.
};

/// One file of a ledger. It replays the file's cases, and decides whether a failure is the recorded fault, and so
/// excused.
class LedgerFile {
 public:
  LedgerFile(const std::filesystem::path& file, const OpTable& ops) : LedgerFile(file.string(), CaseFile(file, ops)) {}

  const std::string& file() const { return file_; }
  bool is_huge() const { return Trials::of(cases_.back().options).huge > 0; }

  /// Adds the file's entry, and the families of its faults.
  void check(const Checker& checker, Ledger& into) const {
    LedgerEntry& entry = into.entries.emplace_back(
        LedgerEntry{.file = file_, .note = record_.note, .digest = fmt::format("{:016x}", hash_text(text_))});
    if (const std::string& why = checker.executor().identity(cases_.back().options).unavailable; !why.empty()) {
      entry.detail = why;
    } else if (record_.verdict == Verdict::pass) {
      checker.start_afresh();
      check_passes(checker, entry);
    } else {
      check_fails(checker, entry, into);
    }
  }

  /// As `check`, but writes into the file what the backend does with it now: its fault, or that a new case passes.
  void record(const Checker& checker, Ledger& into) const {
    checker.start_afresh();
    const Faults faults = record_.verdict == Verdict::pass ? Faults() : faults_on(checker);
    FaultRecord now{.verdict = Verdict::pass};
    if (!faults.empty() && objection_to(*faults.back(), checker).empty()) {
      now = record_of(faults.back()->explained(checker));
      if (now.max_error) now.max_error = faults.back()->excused_error();
      now.affects.insert(record_.affects.begin(), record_.affects.end());
      now.recorded = record_.recorded;
      now.isas.insert(record_.isas.begin(), record_.isas.end());
      // An entry that names no instruction set holds for any.
      if (record_.verdict && record_.isas.empty()) now.isas.clear();
    } else if (record_.verdict || first_shortfall(checker).verdict != Verdict::pass) {
      return check(checker, into);
    }
    write_file(file_, with_record(text_, now));
    into.entries.push_back({file_, record_.note, faults.empty() ? LedgerState::passes : LedgerState::fails,
                            faults.empty() ? "recorded as a case that must pass" : ""});
  }

 private:
  using Faults = std::vector<std::shared_ptr<const KnownFault>>;

  LedgerFile(std::string file, CaseFile read)
      : file_(std::move(file)),
        text_(std::move(read.bytes)),
        cases_(std::move(read.cases)),
        record_(parse_record(text_, file_)) {
    if (std::error_code absent; says_how_it_fails() || !std::filesystem::exists(first_failure_file(), absent)) return;
    const std::string first = read_file(first_failure_file());
    if (with_record(first, {}) != with_record(text_, {})) return;
    const FaultRecord seen = parse_record(first, first_failure_file());
    record_.verdict = record_.verdict ? record_.verdict : seen.verdict;
    record_.max_error = seen.max_error;
  }

  bool says_how_it_fails() const {
    return record_.verdict &&
           (record_.verdict != Verdict::mismatch || record_.max_error || detail::error_in_note(record_.note));
  }

  /// For a file that does not say how it fails: a copy with the fields of its first failure, to compare later failures
  /// with.
  std::string first_failure_file() const { return file_ + ".first"; }

  /// Writes `first_failure_file()` if it is needed. Returns what the user must do if it cannot be written.
  std::string remember_first(const KnownFault& fault, const Checker& checker) const try {
    if (says_how_it_fails()) return "";
    std::error_code absent;
    require(!std::filesystem::exists(first_failure_file(), absent), "{} is not a copy of it", first_failure_file());
    write_file(first_failure_file(), with_record(text_, record_of(fault.explained(checker))));
    return "";
  } catch (const InputError& error) {
    return fmt::format("it does not say how it fails, so it excuses nothing; run ledger --record ({})", error.what());
  }

  /// The result of the first case that does not pass, or else of the last.
  Result first_shortfall(const Checker& checker) const {
    Result result;
    for (std::size_t i = 0; i < cases_.size() && result.verdict == Verdict::pass; ++i) {
      result = checker.replay(cases_[i], i > 0);
      // A backend that only compiles or plans can do no better.
      if (!result.is_fault() && is_checked(result.verdict, checker.identity().only_compiles))
        result.verdict = Verdict::pass;
    }
    return result;
  }

  void check_passes(const Checker& checker, LedgerEntry& entry) const {
    const Result result = first_shortfall(checker);
    entry.state = result.verdict == Verdict::pass ? LedgerState::passes : LedgerState::broken;
    if (entry.state == LedgerState::broken) entry.detail = in_words(result, checker);
  }

  static std::string in_words(const Result& result, const Checker& checker) {
    return fmt::format("{}: {}", headline(result, checker.identity().title()), result.message);
  }

  /// One for each case that fails alone. If none does, one for the last case, if that fails after the others or on
  /// repeated runs.
  Faults faults_on(const Checker& checker, Retrial* retrial = nullptr) const {
    Faults faults;
    for (const Case& which : cases_) {
      // The fields speak of the last case.
      const FaultRecord record = &which == &cases_.back() ? record_ : FaultRecord{};
      Result result = checker.replay(which);
      if (!result.is_fault()) continue;
      result = detail::as_recorded(std::move(result), which, record, checker);
      faults.push_back(std::make_shared<KnownFault>(which, std::move(result), record, checker));
    }
    if (!faults.empty()) return faults;
    const Retrial again = retry_recorded(cases_, record_, checker);
    if (again.result.is_fault())
      faults.push_back(std::make_shared<KnownFault>(cases_.back(), again.result, record_,
                                                    checker.after({cases_.begin(), cases_.end() - 1})));
    if (retrial != nullptr) *retrial = again;
    return faults;
  }

  /// Beside the case: the backends in which its fault was found fixed, one to a line.
  std::string fixes_file() const { return file_ + ".fixed"; }

  std::set<std::string> fixed_in() const {
    std::set<std::string> titles;
    if (std::error_code absent; !std::filesystem::exists(fixes_file(), absent)) return titles;
    const std::string text = plain_text(read_file(fixes_file()), fixes_file());
    for (const std::string_view line : split_at(text, '\n')) titles.insert(trimmed(line));
    return titles;
  }

  /// Why the entry does not excuse a failure of its case. Empty if it does.
  std::string objection_to(const KnownFault& fault, const Checker& checker) const {
    const Identity& identity = checker.identity();
    for (const std::string& title : fixed_in()) {
      // A version that had the fault before it was fixed has it still.
      const bool is_later = title.starts_with(identity.name + " ") && !record_.affects.contains(identity.title());
      if (title == identity.title() || is_later)
        return fmt::format("it was fixed in {}, and is back (to excuse it again, delete {})", title, fixes_file());
    }
    return fault.objection(checker.after(fault.finding().earlier));
  }

  void check_fails(const Checker& checker, LedgerEntry& entry, Ledger& into) const {
    Retrial retrial;
    Faults faults = faults_on(checker, &retrial);
    // A new worker takes a framework seconds to start. So an entry gets one only before it is called broken or fixed,
    // in case an earlier entry did the damage, or left a state that hides the fault.
    const auto is_excused = [&](const auto& fault) { return objection_to(*fault, checker).empty(); };
    const std::string title = checker.identity().title();
    const bool seems_newly_fixed =
        faults.empty() && record_.is_of_this_code(cases_.back()) && !fixed_in().contains(title);
    const bool is_doubtful = !says_how_it_fails() || seems_newly_fixed || !std::ranges::all_of(faults, is_excused);
    if (seems_newly_fixed) {
      for (const Case& which : cases_) checker.executor().distrust(which.options);
    }
    if (is_doubtful) {
      checker.start_afresh();
      faults = faults_on(checker, &retrial);
    }
    for (const std::shared_ptr<const KnownFault>& fault : faults) {
      const Finding& finding = fault->finding();
      std::string objection = is_doubtful ? objection_to(*fault, checker) : "";
      if (objection.empty() && finding.shrunk == cases_.back()) objection = remember_first(*fault, checker);
      if (!objection.empty()) {
        entry.state = LedgerState::broken;
        entry.detail = objection + ": " + in_words(finding.result, checker);
        return;
      }
      entry.state = LedgerState::fails;
      if (!record_.affects.empty() && !record_.affects.contains(title)) entry.detail = "in " + title + " too";
      if (const std::vector<std::string> strays = fault->stray_triggers(); !strays.empty())
        entry.detail =
            fmt::format("its case has no trigger '{}'; ledger --record writes the triggers anew", strays.front());
      into.families.emplace_back(family_of(finding, -1, checker.ops())).ledger_file = file_;
      into.faults.try_emplace(finding.id, fault);
    }
    if (!faults.empty()) return;
    if (retrial.outcome == Retrial::Outcome::inconclusive) {
      entry.detail = in_words(retrial.result, checker);
    } else if (retrial.outcome == Retrial::Outcome::passes_anyway) {
      entry.detail = record_.kernel.empty()
                         ? "it passes, but the file does not say which of the library's kernels failed"
                         : fmt::format("it passes, but not often enough on the kernel {}", record_.kernel);
    } else if (!record_.is_of_this_code(cases_.back())) {
      entry.detail = fmt::format("it passes on {}, but was seen on {}", host_isa(), fmt::join(record_.isas, " and "));
    } else {
      entry.state = LedgerState::fixed;
      entry.detail = fmt::format("{} passed {} runs{}", title, retrial.runs, remember_fix(checker.identity()));
    }
  }

  /// Records the fix, so that the fault is no longer excused, and returns a note for the user. A file that is replayed
  /// on a library other than its own is left alone.
  std::string remember_fix(const Identity& identity) const {
    const std::string title = identity.title();
    const auto is_this_library = [&](const std::string& seen) { return (seen + " ").starts_with(identity.name + " "); };
    if (!record_.affects.empty() && std::ranges::none_of(record_.affects, is_this_library)) return "";
    // A title ends with any options that the worker was started with, and one of those may only hide the fault.
    std::vector<std::string_view> options = split_at(title, ' ');
    std::erase_if(options, [&](std::string_view word) {
      return word.find('=') == std::string_view::npos ||
             std::ranges::any_of(record_.affects,
                                 [&](const std::string& seen) { return contains(split_at(seen, ' '), word); });
    });
    if (!options.empty()) return fmt::format("; that is not recorded, as it was never seen with {}", options.front());
    try {
      if (std::set<std::string> titles = fixed_in(); titles.insert(title).second)
        write_file(fixes_file(), fmt::format("{}\n", fmt::join(titles, "\n")));
      return fmt::format("; keep {}, and it fails the run if it returns", fixes_file());
    } catch (const InputError& error) {
      return fmt::format("; set its verdict to pass, or it is excused if it returns ({})", error.what());
    }
  }

  std::string file_;
  std::string text_;
  std::vector<Case> cases_;
  FaultRecord record_;
};

}  // namespace ulphound
