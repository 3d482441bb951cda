// The files in a finding's folder that let others see the fault: a program, a test and a bug report.
//
// repro/ writes a finding for people who do not have ulphound. transcript.hpp sends the failing job to the backend
// again, and asks it to write down its library calls in place of making them. cpp.hpp wraps those calls in guarded
// buffers and checks against the oracle's bounds (cpp_buffers.hpp, cpp_helpers.hpp), and python.hpp does the like for a
// framework's script. catch2.hpp writes a regression test, and markdown.hpp a bug report.
//
//   // For a typical oneDNN finding: benchdnn.txt, report.md, repro.cpp and test.cpp.
//   for (const auto& [name, text] : repro_files(finding, checker, "onednn")) write_file(folder / name, text);
#pragma once

#include <algorithm>
#include <exception>
#include <string>

#include "ulphound/repro/cpp.hpp"
#include "ulphound/repro/markdown.hpp"
#include "ulphound/repro/python.hpp"

namespace ulphound {
namespace detail {

/// A name that the backend chose must not lead out of the folder, or to another of its files.
inline bool is_offered_name(const std::string& name) {
  return name.size() > 4 && name.size() < 40 && name.ends_with(".txt") && name != "report.txt" &&
         std::all_of(name.begin(), name.end() - 4, [](char c) { return is_letter(c) || is_digit(c); });
}

/// The files that need no ulphound. Each case costs one job, in which a backend that writes programs runs nothing.
inline Attachments standalone_files(const Finding& finding, const Checker& checker) {
  Attachments files;
  try {
    const ReproJobs scene = repro_jobs_of(finding.earlier, finding.shrunk, finding.result, checker);
    if (scene.subject.parts.contains("script.py")) {
      const PythonScript script = python_script(scene, checker);
      // A script holds one plain run.
      if (finding.earlier.empty() && finding.result.trials.empty() && !script.misses_fault)
        files["repro.py"] = script.text;
      return files;
    }
    for (const auto& [name, text] : scene.subject.under("offer/")) {
      if (is_offered_name(name) && objection_to_offer(scene, name).empty()) files[name] = text;
    }
    const CppProgram program = cpp_program(scene, checker);
    files[program.file] = program.text;
    return files;
  } catch (const std::exception&) {
    // `ulphound export` gives the reason.
    return files;
  }
}

}  // namespace detail

/// File names and their texts: repro.cpp, repro.cu or repro.py, what else the backend offers, test.cpp and report.md.
/// A file that the backend or the case cannot give is left out. `backend_argument` is as given to `--backend`.
inline Attachments repro_files(const Finding& finding, const Checker& checker, const std::string& backend_argument) {
  Attachments files = detail::standalone_files(finding, checker);
  std::string report = markdown_report(finding, checker.ops(), backend_argument, files);
  files["report.md"] = std::move(report);
  files["test.cpp"] = catch2_test(detail::cases_of(finding), finding.result, checker, backend_argument);
  return files;
}

}  // namespace ulphound
