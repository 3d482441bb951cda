// The part of a test that runs, judges and shrinks, behind an interface, so that a library can hold its code.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "ulphound/testing/rerun.hpp"
#include "ulphound/testing/table.hpp"

namespace ulphound::detail {

/// `Tester` describes each member.
class Examiner {
 public:
  Examiner() = default;
  Examiner(const Examiner&) = delete;
  Examiner& operator=(const Examiner&) = delete;
  virtual ~Examiner() = default;

  virtual Conformance fuzz() = 0;
  virtual Conformance run(const Case& which) = 0;
  virtual Case draw(std::uint64_t seed) = 0;
};

/// With no commands, it can only draw cases, and starts no worker for that.
ULPHOUND_INLINE std::unique_ptr<Examiner> make_examiner(Backend& backend, const OpTable& ops, TestSettings settings,
                                                        std::optional<RerunCommands> commands);

}  // namespace ulphound::detail
