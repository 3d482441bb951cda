// The trial for stale caches: a case runs after others, in the same worker.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ulphound/run/trials/subject.hpp"
#include "ulphound/run/trials/variants.hpp"

namespace ulphound::detail {

/// Runs and judges the subject: after the `earlier` cases, and once after each variant that `change` gives. The runs
/// before the subject are not judged: their faults are not this case's, and a campaign draws such cases anyway.
inline Result run_with_history(const Subject& subject, const std::vector<Case>& earlier, const std::string& change,
                               Reply& reply) {
  if (earlier.empty() && change.empty()) return subject.judged(subject.job, reply = subject.execute(subject.job));

  const auto run_before = [&](const std::vector<Job>& jobs) {
    bool ran = false;
    for (Job job : jobs) {
      job.has_history = subject.job.has_history || ran;
      const Verdict verdict = subject.execute(job).verdict;
      ran = verdict == Verdict::pass || verdict == Verdict::unchecked || (ran && verdict == Verdict::unsupported);
    }
    return ran;
  };
  const auto run_subject = [&](bool has_history) {
    Job job = subject.job;
    job.has_history = job.has_history || has_history;
    Result result = subject.judged(job, reply = subject.execute(job));
    if (has_history) result.trials.insert(after_option);
    return result;
  };

  std::vector<Job> before = map_each(earlier, subject.job_for);
  if (const auto pin = subject.job.options.find(kernel_option); pin != subject.job.options.end()) {
    for (Job& job : before) job.options.insert(*pin);
  }
  std::optional<Result> result;
  for (const Variant& variant : variants_of(subject.graph, change, subject.ops)) {
    std::vector<Job> jobs = before;
    jobs.push_back(subject.job_like(variant.graph));
    if (!run_before(jobs)) continue;
    result = run_subject(true);
    if (result->is_fault()) set_circumstance(*result, variant.circumstance());
    if (result->is_fault() || result->verdict == Verdict::unsupported) break;
  }
  return result ? *result : run_subject(run_before(before));
}

}  // namespace ulphound::detail
