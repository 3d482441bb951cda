// What the backends `cudnn` and `cudnn-plan` share, which is all but what they do with a finished plan.
#pragma once

#include <optional>
#include <string>

#include "plan.hpp"

namespace ulphound::cudnn {

class Planner : public Backend {
 public:
  Support support() final;
  std::string objection(const Graph& graph) const final;
  void run(Run& run) final;

 protected:
  /// It lists the options that `library` allows, so call it once that is set.
  Identity identify(std::string name) const;
  virtual void carry_out(const Plan& plan, Run& run) = 0;

  std::optional<Library> library;

 private:
  bool has_blas() const { return library && library->blas() != nullptr; }
};

}  // namespace ulphound::cudnn
