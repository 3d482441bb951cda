// Backend `faulty`: eigen with planted faults, which measure what the harness catches.
#pragma once

#include <string>
#include <vector>

#include "fault.hpp"

namespace ulphound::faulty {

class FaultyBackend : public Backend {
 public:
  /// With no names it is correct. Throws InputError for a name that the catalogue lacks.
  explicit FaultyBackend(const std::vector<std::string>& names);

  Identity start(const Options& options) override;
  Support support() override { return library_.honest.support(); }
  void run(Run& run) override;

 private:
  std::vector<const Fault*> faults_;
  Library library_;
};

}  // namespace ulphound::faulty
