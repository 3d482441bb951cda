// Backend `eigen`: correct, vectorised kernels that need no vendor library. It is the control for false alarms.
#pragma once

#include "ulphound/backend/backend.hpp"

namespace ulphound::eigen {

class EigenBackend : public Backend {
 public:
  Identity start(const Options& options) override;
  Support support() override;
  void run(Run& run) override;
};

}  // namespace ulphound::eigen
