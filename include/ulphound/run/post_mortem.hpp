// Turns a dead worker's wait status and stderr into a verdict and evidence.
#pragma once

#include <sys/wait.h>

#include <cstring>
#include <sstream>
#include <string>

#include "ulphound/backend/memory_fault.hpp"
#include "ulphound/backend/protocol.hpp"
#include "ulphound/run/executor.hpp"
#include "ulphound/util/locale.hpp"

namespace ulphound::detail {

inline std::string signal_name(int number) {
  const char* name = ::sigabbrev_np(number);
  return name == nullptr ? fmt::format("signal {}", number) : fmt::format("SIG{}", name);
}

inline std::string ending_text(int status) {
  if (WIFSIGNALED(status)) return "was killed by " + signal_name(WTERMSIG(status));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

inline void read_crash_report(int status, std::string text, Reply& reply) {
  reply.died = true;
  reply.verdict = Verdict::crash;
  reply.message = "the worker " + ending_text(status);
  if (WIFSIGNALED(status)) reply.evidence.signal = signal_name(WTERMSIG(status));

  if (const std::size_t at = text.rfind(protocol::backtrace_mark); at != std::string::npos) {
    std::istringstream lines(text.substr(at + protocol::backtrace_mark.size()));
    for (std::string line; std::getline(lines, line);) reply.evidence.backtrace.push_back(line);
    text.erase(at);
  }
  if (const std::size_t at = text.rfind(protocol::overrun_mark); at != std::string::npos) {
    auto words = classic(std::istringstream(text.substr(at + protocol::overrun_mark.size())));
    std::string access;
    std::ptrdiff_t distance = 0;
    std::string buffer;
    if (std::getline(words >> access >> distance >> std::ws, buffer)) {
      const Access kind = access == "read" ? Access::read : access == "write" ? Access::write : Access::unknown;
      const Reply overrun = memory_fault::overrun(kind, distance, buffer);
      std::tie(reply.verdict, reply.message, reply.buffer, reply.harm) =
          std::tie(overrun.verdict, overrun.message, overrun.buffer, overrun.harm);
      text.erase(at);
    }
  }
  text.erase(text.find_last_not_of('\n') + 1);
  reply.evidence.standard_error = std::move(text);
}

}  // namespace ulphound::detail
