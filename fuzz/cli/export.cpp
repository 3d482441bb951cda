// ulphound export
#include <map>
#include <optional>

#include "model.hpp"
#include "onnx.hpp"
#include "own_ops.hpp"
#include "setup.hpp"
#include "trial_flags.hpp"
#include "ulphound/repro/bundle.hpp"
#include "ulphound/run/case_file.hpp"
#include "ulphound/run/probing.hpp"

namespace ulphound::cli {
namespace {

/// A file's first case that fails, or else its last, with the cases before it.
struct ExportedCase {
  std::vector<Case> earlier;
  Case which;
  Result result;
};

ExportedCase first_failure(const std::vector<Case>& cases, const Checker& checker) {
  ExportedCase found{{}, cases.front(), {}};
  found.result = replay_with_probes(found.which, checker);
  for (std::size_t i = 1; i < cases.size() && !found.result.is_fault(); ++i) {
    found.earlier.push_back(std::exchange(found.which, cases[i]));
    found.result = replay_with_probes(found.which, checker, true);
  }
  return found;
}

/// A script holds one case, so of several it takes the first that fails without the others.
const Case& lone_failure(const std::vector<Case>& cases, const Checker& checker) {
  if (cases.size() == 1) return cases.front();
  const auto found = std::ranges::find_if(cases, [&](const Case& each) { return checker.replay(each).is_fault(); });
  require(found != cases.end(), "a script holds one case, and none of these {} fails alone", cases.size());
  return *found;
}

std::string as_python(const Case& which, const Checker& checker) {
  const PythonScript script = python_script(which, checker);
  if (script.misses_fault) note("the script's bounds are too wide to show this fault; shrink the case first");
  return script.text;
}

std::string as_benchdnn(const ExportedCase& found, const Checker& checker) {
  const ReproJobs scene = repro_jobs_of(found.earlier, found.which, found.result, checker);
  require(scene.subject.refusal.empty(), "{} does not take the case: {}", checker.identity().name,
          scene.subject.refusal);
  const std::string reason = objection_to_offer(scene, "benchdnn.txt");
  require(reason.empty(), "there is no benchdnn line for this case: {}", printable(reason));
  std::string line = scene.subject.part("offer/benchdnn.txt");
  require(!line.empty(), "{} writes no benchdnn lines", checker.identity().name);
  return line;
}

/// The case is explained as it stands, with no time to shrink it.
std::string as_markdown(const ExportedCase& found, const Checker& checker, const ExportArguments& arguments) {
  require(found.result.is_fault(), "{} gives the verdict {}, so there is no fault to report",
          checker.identity().title(), name_of(found.result.verdict));
  const Finding finding = investigate(found.which, found.result, checker.after(found.earlier), {Seconds(0)});
  return repro_files(finding, checker, arguments.backend).at("report.md");
}

void require_output_of(const ExportArguments& arguments) {
  if (arguments.format == "cpp" || arguments.format == "catch2")
    return require_output(arguments.output, {".cpp", ".cu"});
  const std::map<std::string, std::string_view> extensions{
      {"benchdnn", ".txt"}, {"markdown", ".md"}, {"onnx", ".onnx"}, {"python", ".py"}};
  require_output(arguments.output, {extensions.at(arguments.format)});
}

std::string exported_text(const std::vector<Case>& cases, const Checker& checker, const ExportArguments& arguments) {
  if (arguments.format == "python") return as_python(lone_failure(cases, checker), checker);
  const ExportedCase found = first_failure(cases, checker);
  if (arguments.format == "benchdnn") return as_benchdnn(found, checker);
  if (arguments.format == "markdown") return as_markdown(found, checker, arguments);
  if (arguments.format == "cpp") return cpp_program(found.earlier, found.which, found.result, checker).text;
  require(found.result.verdict != Verdict::unsupported, "{} does not take the case: {}", checker.identity().name,
          printable(found.result.message));
  // The last case may have become the probe that failed.
  std::vector<Case> failing = found.earlier;
  failing.push_back(found.which);
  return catch2_test(failing, found.result, checker, arguments.backend);
}

}  // namespace

Status export_case(const ExportArguments& arguments) {
  require(!is_model_file(arguments.file) && !is_capture(arguments.file),
          "{0} is a whole model, and only a case can be exported: first run `ulphound shrink {0} -o small.ulp`",
          arguments.file);
  const std::optional<WorkerSettings> worker = arguments.backend.empty() || arguments.format == "onnx"
                                                   ? std::nullopt
                                                   : std::optional(worker_settings(arguments.backend));
  InputFiles::add(arguments.file);
  require_output_of(arguments);
  learn_ops({arguments.backend}, {arguments.file});
  const std::vector<Case> cases = CaseFile(arguments.file, ops()).cases;
  require(cases.size() == 1 || arguments.format != "onnx", "{} holds {} cases, and only one can be exported",
          arguments.file, cases.size());
  if (arguments.format == "onnx") return export_onnx(cases.front(), arguments);

  require(worker.has_value(), "--to {} needs --backend, which names the {}", arguments.format,
          arguments.format == "python" ? "framework" : "library");
  const bool huge = std::ranges::any_of(cases, [](const Case& which) { return which.options.contains(huge_option); });
  Isolated executor(with_room_for_huge_cases(worker.value(), huge));
  write_file(arguments.output, exported_text(cases, Checker(executor, ops()), arguments));
  return no_fault;
}

}  // namespace ulphound::cli
