// How a backend ends a run early.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "ulphound/backend/job.hpp"

namespace ulphound {

/// Thrown by a backend to end a run with a verdict of its own. Any other exception is an `error`.
class Stop : public std::runtime_error {
 public:
  /// `buffer` names the buffer that a `memory` fault damaged.
  Stop(Verdict verdict, const std::string& message, std::string buffer = {}, Attachments attachments = {})
      : Stop(Reply{.verdict = verdict,
                   .message = message,
                   .buffer = std::move(buffer),
                   .attachments = std::move(attachments)}) {}
  explicit Stop(Reply reply) : std::runtime_error(reply.message), reply_(std::make_shared<Reply>(std::move(reply))) {}

  Verdict verdict() const { return reply_->verdict; }
  const Reply& reply() const { return *reply_; }

 private:
  std::shared_ptr<const Reply> reply_;
};

/// Refuses a case. Call it before any work, and name what is lacking.
template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> what, Args&&... args) {
  throw Stop(Verdict::unsupported, fmt::format(what, std::forward<Args>(args)...));
}

}  // namespace ulphound
