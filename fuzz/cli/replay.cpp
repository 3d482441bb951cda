// ulphound run, and ulphound shrink
#include <cstdio>
#include <deque>

#include "model.hpp"
#include "own_ops.hpp"
#include "saving.hpp"
#include "setup.hpp"
#include "trial_flags.hpp"
#include "ulphound/campaign/folder.hpp"
#include "ulphound/run/case_file.hpp"
#include "ulphound/run/probing.hpp"
#include "ulphound/triage/history.hpp"

namespace ulphound::cli {
namespace {

/// One case of a file, or one model, with its result on each backend.
struct Row {
  std::string file;
  std::size_t number = 1;  ///< Within its file.
  std::string label;
  Case which;
  std::map<std::string, std::string> option_places;  ///< By the option's name.
  std::vector<Result> results;                       ///< One for each backend.
  bool is_model = false;                             ///< `which` is then the window that the last result is about.
  std::vector<ModelResult> models;                   ///< One for each backend.
  std::vector<std::string> diagnoses;                ///< The same.
  std::vector<std::string> shortfalls;               ///< The same. Each is empty if the row was checked in full.
};

/// A mistake in another field is for a ledger to complain of.
bool has_recorded_results(const std::string& text, const std::string& file) {
  return text.find("#: recorded") != std::string::npos && !parse_record(text, file).recorded.empty();
}

std::vector<Row> load_rows(const std::vector<std::string>& files) {
  std::vector<Row> rows;
  for (const std::string& file : files) {
    std::optional<CaseFile> case_file;
    if (!is_model_file(file) && !is_capture(file)) case_file.emplace(file, ops());
    if (!case_file || has_recorded_results(case_file->bytes, file)) {
      rows.push_back({.file = file, .label = file, .is_model = true});
      continue;
    }
    CaseFile& read = *case_file;
    for (std::size_t i = 0; i < read.cases.size(); ++i) {
      const std::string label = read.cases.size() == 1 ? file : fmt::format("{} (case {})", file, i + 1);
      Row& row = rows.emplace_back(Row{file, i + 1, label, std::move(read.cases[i])});
      for (const auto& option : row.which.options) row.option_places[option.first] = read.option_places.at(option);
    }
  }
  return rows;
}

bool any_huge(const std::vector<Row>& rows) {
  return std::ranges::any_of(rows, [](const Row& row) { return row.which.options.contains(huge_option); });
}

void note_ignored_options(const Row& row, const Checker& checker) {
  std::vector<std::string> known{kernel_option, after_option, same_option, invalid_option, huge_option};
  for (const OptionSpec& spec : checker.identity().options) known.push_back(spec.name);
  for (const std::string& name : checker.ignored_options(row.which)) {
    const std::string nearest = nearest_name(name, known);
    note("{}: {} has no option '{}', and ignores it{}", row.label, checker.identity().name, name,
         nearest.empty() ? "" : "; did you mean '" + nearest + "'?");
  }
}

/// A backend does not say which option it refuses, but it lists the values that it knows.
Result replay_case(Row& row, const Checker& checker) {
  try {
    return replay_with_probes(row.which, checker, row.number > 1);
  } catch (const InputError& error) {
    for (const auto& [name, place] : row.option_places) {
      const OptionSpec* spec = checker.identity().option(name);
      if (spec != nullptr && !contains(spec->values, row.which.options.at(name))) reject("{}: {}", place, error.what());
    }
    reject("{}: {}", row.label, error.what());
  }
}

/// The cases of one file share a worker, so that one can leave something behind for the next. A new file does not.
Result replay(Row& row, const Checker& checker, const ModelArguments& model) {
  note_ignored_options(row, checker);
  for (const std::string& property : Trials::of(row.which.options).same) {
    if (const std::string obstacle = checker.obstacle_to(property); !obstacle.empty())
      note("{}: same={} is not tried: {}", row.label, property, obstacle);
  }
  if (row.number == 1) checker.start_afresh();
  if (row.is_model) {
    const ModelResult& found =
        row.models.emplace_back(check_model_at(row.file, model, Trials::of(row.which.options).same, checker));
    if (found.result.is_fault()) row.which = found.culprit;
    return found.result;
  }
  Result result = replay_case(row, checker);
  const bool ran = result.verdict == Verdict::pass || result.verdict == Verdict::inconclusive;
  if (ran && !result.pinned_kernel.empty() &&
      std::ranges::count(result.steps, result.pinned_kernel, &Step::kernel) == 0) {
    note("{}: {} has no kernel '{}', and ignores it", row.label, checker.identity().name, result.pinned_kernel);
  }
  return result;
}

/// `Checker::shortfall` for the row's latest result. A model also falls short if the backend refused some of its nodes.
std::string shortfall_of(const Row& row, const Result& result, const Checker& checker) {
  std::string shortfall = checker.shortfall(row.which, result);
  if (!row.is_model || result.is_fault()) return shortfall;
  if (result.verdict == Verdict::inconclusive) return result.message;
  return row.models.back().refused.empty() || !shortfall.empty()
             ? shortfall
             : "the backend refused some of its nodes: use one that takes them all";
}

void print_result(const Row& row, const Result& result, const std::string& diagnosis, const std::string& backend) {
  std::string text = fmt::format("{}: {}", row.label, headline(result, backend));
  if (result.is_fault()) {
    const std::string lines = symptom(result) + diagnosis;
    for (const std::string_view line : split_at(lines, '\n')) text += fmt::format("\n  {}", line);
    text += "\n" + describe(result.evidence);
  } else {
    const Tally& tally = result.tally;
    if (result.verdict == Verdict::pass || result.verdict == Verdict::inconclusive)
      text += fmt::format(" ({} exact, {} tight, {} wide); {}", tally.exact, tally.tight, tally.wide,
                          error_text(result.error));
    if (result.probes > 0) text += fmt::format("; no fault on {}", counted(result.probes, "probe"));
    if (!result.trials.empty()) text += fmt::format("; trials: {}", fmt::join(result.trials, ", "));
    text += result.verdict == Verdict::pass ? "\n" : fmt::format(": {}\n", result.message);
  }
  fmt::print("{}", printable(text));
}

void print_table(const std::vector<Row>& rows, const std::vector<std::string>& backends) {
  std::size_t width = 4;
  for (const Row& row : rows) width = std::max(width, row.label.size());
  const auto print_line = [&](std::string_view first, const auto& cell) {
    std::string line = fmt::format("{:<{}}", first, width);
    for (std::size_t i = 0; i < backends.size(); ++i)
      line += fmt::format("  {:<{}}", cell(i), std::max<std::size_t>(backends[i].size(), 13));
    fmt::print("{}\n", printable(line.erase(line.find_last_not_of(' ') + 1)));
  };
  print_line("case", [&](std::size_t i) { return backends[i]; });
  for (const Row& row : rows) print_line(row.label, [&](std::size_t i) { return name_of(row.results[i].verdict); });
}

}  // namespace

Status run(const RunArguments& arguments) {
  const std::vector<std::string> backends =
      arguments.backends.empty() ? std::vector<std::string>{"eigen"} : arguments.backends;
  const Seconds time_limit = arguments.case_timeout;
  std::vector<Row> rows = load_rows(arguments.files);
  std::vector<std::string> titles;
  const bool huge = any_huge(rows);
  const std::unique_ptr<Executor> second = second_backend(arguments, arguments);
  // All start first, lest the results of one be lost because the next is misspelt.
  std::deque<Isolated> executors;
  for (const std::string& backend : backends)
    executors.emplace_back(
        with_room_for_huge_cases(with_room_for_models(worker_settings(backend, arguments), arguments.files), huge));
  for (; !executors.empty(); executors.pop_front()) {
    const Checker checker(executors.front(), ops(), time_limit, second.get());
    for (Row& row : rows) ask_for_same(row.which, bitwise_properties(arguments, checker));
    titles.push_back(checker.identity().title());
    const std::vector<Case> given = map_each(rows, std::mem_fn(&Row::which));
    for (Row& row : rows)
      row.shortfalls.push_back(
          shortfall_of(row, row.results.emplace_back(replay(row, checker, arguments.model)), checker));
    // A diagnosis runs cases of its own, which must not come between those of a file.
    for (Row& row : rows)
      row.diagnoses.push_back(row.is_model && !row.models.back().spelling.bytes.empty()
                                  ? ""
                                  : diagnose(row.which, row.results.back(), checker));
    // A probe that failed has taken the place of its case.
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].which = given[i];
  }

  const bool tabled = backends.size() > 1 && !arguments.json;
  if (tabled) print_table(rows, backends);
  Json results = Json::array();
  Status status = no_fault;
  std::string unchecked;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < backends.size(); ++i) {
      const Result& result = row.results[i];
      if (result.is_fault()) status = fault;
      if (!row.shortfalls[i].empty()) {
        if (status == no_fault) status = not_checked;
        unchecked += fmt::format("{} was not checked on {}, as {}\n", row.label, titles[i], row.shortfalls[i]);
      }
      results.push_back({{"file", row.file}, {"case", row.number}, {"backend", backends[i]}});
      results.back().update(result);
      results.back().update({{"diagnosis", row.diagnoses[i]}, {"shortfall", row.shortfalls[i]}});
      if (row.is_model) results.back().update(model_fields(row.models[i]));
      if (tabled && result.is_fault()) fmt::print("\n");
      if (!arguments.json && (!tabled || result.is_fault()))
        print_result(row, result, row.diagnoses[i],
                     row.is_model && !row.models[i].recorded.empty() ? "the recorded run" : titles[i]);
    }
  }
  if (arguments.json) fmt::print("{}", json_text({{"results", results}}));
  std::fflush(stdout);
  fmt::print(stderr, "{}", printable(unchecked));
  return status;
}

Status shrink(const ShrinkArguments& arguments) {
  const ShrinkSettings settings{arguments.time, was_interrupted};
  const WorkerSettings worker = worker_settings(arguments.backend, arguments);
  const std::unique_ptr<Executor> second = second_backend(arguments, arguments);
  InputFiles::add(arguments.file);
  if (!arguments.output.empty()) require_output(arguments.output, {".ulp"});
  learn_ops({arguments.backend}, {arguments.file}, arguments);
  std::vector<Row> rows = load_rows({arguments.file});
  Isolated executor(with_room_for_huge_cases(with_room_for_models(worker, {arguments.file}), any_huge(rows)));
  const Checker checker(executor, ops(), arguments.case_timeout, second.get());
  for (Row& row : rows) ask_for_same(row.which, bitwise_properties(arguments, checker));
  std::FILE* prose = arguments.json ? stderr : stdout;
  Result result;
  std::vector<Case> earlier;
  std::string unchecked;
  for (Row& row : rows) {
    result = replay(row, checker, arguments.model);
    if (!result.is_fault()) {
      earlier.push_back(row.which);
      if (const std::string shortfall = shortfall_of(row, result, checker); !shortfall.empty())
        unchecked += fmt::format("{} was not checked, as {}\n", row.label, shortfall);
      continue;
    }
    catch_interrupts();
    if (row.is_model) {
      fmt::print(prose, "{}: {}", printable(row.label), symptom(result));
      const Json json = shrink_model(std::move(row.models.back()), checker, arguments);
      if (arguments.json) fmt::print("{}", json_text(json));
      return fault;
    }
    const Finding finding = investigate_after(earlier, row.which, result, checker, settings);
    fmt::print(prose, "{}", describe(finding, ops()));
    Json json = json_of(finding, ops());
    if (finding.rate.failures == 0) {
      fmt::print(stderr, "{} does not fail again, so it cannot be shrunk\n", row.label);
    } else if (!arguments.output.empty()) {
      save_case(arguments.output, [&](DataFile* data) { return case_text(finding, ops(), data); });
      fmt::print(prose, "{}", replay_line(arguments.output, arguments.backend, arguments.against));
      json["file"] = arguments.output;
    }
    if (arguments.json) fmt::print("{}", json_text(json));
    return fault;
  }
  fmt::print(prose, "{}: {}, so there is nothing to shrink\n", arguments.file,
             printable(headline(result, checker.identity().title()) +
                       (result.message.empty() ? "" : " (" + result.message + ")")));
  if (arguments.json) fmt::print("{}", json_text(result));
  fmt::print(stderr, "{}", printable(unchecked));
  return unchecked.empty() ? no_fault : not_checked;
}

}  // namespace ulphound::cli
