// Asks a backend to write down the calls of the jobs behind a result, and reads what it wrote.
#pragma once

#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/backend/program.hpp"
#include "ulphound/triage/describe.hpp"
#include "ulphound/util/locale.hpp"

namespace ulphound {

/// A buffer that the harness supplies to a program.
struct HostBuffer {
  std::string variable;
  std::string name;
  std::size_t size = 0;
  Ints values;  ///< None for scratch, and several where a result overwrites an operand.
};

/// What a backend wrote for one job.
struct Transcript {
  Job job;
  Attachments parts;
  std::vector<Step> steps;
  std::string refusal;    ///< Why the backend does not take the job.
  bool is_draft = false;  ///< It ends with the call that stopped the worker.

  bool is_program() const { return parts.contains("program/body"); }

  std::string part(std::string_view name) const {
    const auto found = parts.find(name);
    return found == parts.end() ? "" : found->second;
  }

  /// The parts whose names start so, by the rest of their names.
  Attachments under(std::string_view prefix) const {
    Attachments found;
    for (const auto& [name, text] : parts) {
      if (name.starts_with(prefix)) found[name.substr(prefix.size())] = text;
    }
    return found;
  }

  std::vector<HostBuffer> buffers() const {
    std::vector<HostBuffer> all;
    for (const auto& [number, text] : under("buffer/")) {
      const std::size_t end = std::min(text.find('\n'), text.size());
      HostBuffer& buffer = all.emplace_back();
      buffer.name = text.substr(std::min(end + 1, text.size()));
      auto words = classic(std::istringstream(text.substr(0, end)));
      require(!(words >> buffer.variable >> buffer.size).fail(), "the program's buffer {} has no size", number);
      for (ValueId id = 0; words >> id; buffer.values.push_back(id))
        require(id >= 0 && id < std::ssize(job.graph.values), "the program's buffer {} holds no known value", number);
    }
    return all;
  }
};

/// `verdict` is that of a real run. A backend that knows nothing of programs runs the job, and may hang again.
inline Transcript transcribe(Job job, Verdict verdict, Executor& executor) {
  job.transcribes = true;
  const Timeout timeout{Seconds(verdict == Verdict::hang ? 3 : 60), false};
  Reply reply = executor.execute(job, timeout);
  Transcript transcript{std::move(job), std::move(reply.attachments), {}, {}};
  if (reply.verdict == Verdict::unsupported) transcript.refusal = printable(reply.message);
  const bool failed = is_fault(reply.verdict);
  if (failed || (reply.verdict == Verdict::pass && is_fault(verdict))) executor.forget(transcript.job.options);
  for (Step& step : reply.steps) {
    if (step.primitive != draft_primitive) {
      transcript.steps.push_back(std::move(step));
    } else if (failed) {
      transcript.is_draft = true;
      transcript.parts.clear();
      for (std::size_t i = 0; i + 1 < step.alternatives.size(); i += 2)
        transcript.parts[step.alternatives[i]] = step.alternatives[i + 1];
    }
  }
  return transcript;
}

/// A case, what came of it, and the jobs that a program must run to see that again.
struct ReproJobs {
  std::vector<Case> cases;  ///< The last one is judged.
  Result result;
  std::string backend;
  Job plain;                       ///< The last case, before any trial changed it.
  Transcript subject;              ///< The job that failed, or else `plain`.
  std::vector<Transcript> before;  ///< What ran first, in the same process.
  bool is_invalid = false;         ///< The subject breaks a rule, and must be refused.
};

/// Why the form of this name that the backend offers cannot stand for the case. Empty if it can, or if there is none.
inline std::string objection_to_offer(const ReproJobs& scene, const std::string& name) {
  if (!scene.before.empty()) return "it needs earlier cases";
  const std::optional<Verdict> outcome = verdict_named(scene.subject.part("outcome/" + name));
  const Verdict own = scene.result.verdict;
  if (outcome && (is_fault(*outcome) != is_fault(own) || (*outcome == Verdict::hang) != (own == Verdict::hang)))
    return fmt::format("its line gave '{}' when it was run, with the tester's own data and buffers", name_of(*outcome));
  return scene.subject.part("declined/" + name);
}

/// Transcribes the jobs behind a result. A trial runs several jobs, and the fault's circumstance says which one failed.
inline ReproJobs repro_jobs_of(std::vector<Case> earlier, const Case& which, const Result& result,
                               const Checker& checker) {
  const Case pinned = result.pinned_kernel.empty() ? which : on_kernel(which, result.pinned_kernel);
  const Trials trials = Trials::of(which.options);
  const auto written = [&](Job job) { return transcribe(std::move(job), result.verdict, checker.executor()); };
  ReproJobs scene{earlier, result, checker.identity().title(), checker.plain_job(pinned, result.placement), {}, {}};
  scene.cases.push_back(pinned);
  require(result.verdict != Verdict::unsupported, "{} does not take the case: {}", checker.identity().name,
          printable(result.message));

  Job job = scene.plain;
  if (result.trials.contains(huge_option)) job = detail::stretched(job, trials.huge, checker.ops());
  if (!trials.invalid.empty()) {
    for (const detail::Breach& breach : detail::breaches_of(scene.plain.graph, trials.invalid, checker.ops())) {
      if (breach.circumstance() != result.circumstance) continue;
      job = {breach.graph, job.options, leaf_tensors(breach.graph), job.placement};
      scene.is_invalid = true;
    }
  }
  scene.subject = written(job);
  if (!scene.subject.is_program()) return scene;

  // A job with another set-up ran in another worker.
  const auto runs_first = [&](Case other) {
    if (const auto pin = pinned.options.find(kernel_option); pin != pinned.options.end()) other.options.insert(*pin);
    Transcript transcript = written(checker.plain_job(other, result.placement));
    const bool counts = transcript.is_program() && !transcript.is_draft &&
                        transcript.part("program/setup") == scene.subject.part("program/setup");
    if (counts) scene.before.push_back(std::move(transcript));
    return counts;
  };
  for (Case& other : earlier) runs_first(std::move(other));
  for (const detail::Variant& variant : detail::variants_of(which.graph, trials.after, checker.ops())) {
    const bool matters = !result.is_fault() || variant.circumstance() == result.circumstance;
    if (matters && runs_first({variant.graph, pinned.options})) break;
  }
  return scene;
}

/// Throws InputError unless the backend wrote a C++ program.
inline void require_program(const ReproJobs& scene) {
  require(scene.subject.refusal.empty(), "{} writes no program for this case: {}", printable(scene.backend),
          scene.subject.refusal);
  require(scene.subject.is_program(), "{} writes no programs{}", printable(scene.backend),
          scene.subject.parts.contains("script.py") ? " in C++; try --to python" : "");
}

}  // namespace ulphound
