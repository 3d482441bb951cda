// What every trial starts from: a case, its job, and the means to run others like it.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "ulphound/run/judging.hpp"
#include "ulphound/run/trials/options.hpp"

namespace ulphound::detail {

struct Subject {
  Executor& executor;
  const OpTable& ops;
  const Graph& graph;  ///< As the case has it. The job's may have been lowered.
  const Job& job;
  Seconds time_limit;
  bool short_timeout;
  std::shared_ptr<const JudgedRun>& last_judged;
  std::function<Job(const Case&)> job_for;

  Reply execute(const Job& other) const { return execute(other, work_of(other.graph, ops)); }
  Reply execute(const Job& other, double work) const { return executor.run(other, work, time_limit, short_timeout); }

  Result judged(const Job& other, const Reply& reply) const {
    return detail::judged(other, reply, executor.identity(other.options), ops, last_judged);
  }

  /// Another graph, under the same options and so on the same kernel.
  Job job_like(Graph other) const { return job_for({std::move(other), job.options}); }
};

/// Says how the run that failed differed from the plain one.
inline void set_circumstance(Result& fault, const std::string& circumstance) {
  fault.circumstance = circumstance;
  if (!circumstance.empty()) fault.message = circumstance + ", " + fault.message;
}

/// Makes a trial's fault the result of the whole case.
inline void overrule(Result& result, Result fault, const std::string& circumstance = {}) {
  set_circumstance(fault, circumstance);
  fault.trials = std::move(result.trials);
  result = std::move(fault);
}

}  // namespace ulphound::detail
