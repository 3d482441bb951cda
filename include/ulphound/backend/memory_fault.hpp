// The replies for `memory` faults: what was harmed, as a value for the harness and as a sentence for people.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "ulphound/backend/job.hpp"
#include "ulphound/util/error.hpp"

namespace ulphound::memory_fault {

inline Reply reply(Harm harm, std::string message, std::string_view buffer) {
  return {.verdict = Verdict::memory, .message = std::move(message), .buffer = std::string(buffer), .harm = harm};
}

/// `distance` is 0 for the byte after the buffer, and -1 for the byte before it.
inline Reply overrun(Access access, std::ptrdiff_t distance, std::string_view buffer) {
  const bool before = distance < 0;
  const char* deed = access == Access::read ? "read" : access == Access::write ? "write" : "access";
  return reply({access, before ? Harm::Place::before_start : Harm::Place::past_end},
               fmt::format("{} at byte {} {} of {}", deed, before ? -distance : distance + 1,
                           before ? "before the start" : "past the end", buffer),
               buffer);
}

inline Reply changed_input(std::string_view name) {
  return reply({Access::write, Harm::Place::input}, fmt::format("the input {} was changed", name), name);
}

inline Reply written_gap(std::string_view name, std::ptrdiff_t element) {
  return reply({Access::write, Harm::Place::gap},
               fmt::format("write to a gap of {}, at element {} of its buffer", name, element), name);
}

inline Reply dirty_padding(std::string_view name, std::string_view value) {
  return reply({Access::write, Harm::Place::padding}, fmt::format("the padding of {} is {}, not 0", name, value), name);
}

}  // namespace ulphound::memory_fault
