// A plan as a standalone program, written from the descriptors that the libraries were really given.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "computation.hpp"
#include "ulphound/cuda/device_program.hpp"

namespace ulphound::cudnn {

class Plan;
struct Scratch;

class Transcript : public cuda::DeviceProgram {
 public:
  explicit Transcript(Run& run);

  /// Ends the run with a program that carries the plan out on a device, even if it was made for a described one.
  [[noreturn]] void carry_out(const Plan& plan);

  /// The expression for element 0 of a view, on the device.
  std::string address(const View& view) const;
  /// Executes a plan, which need not have been finalized here.
  void execute(const Descriptor& plan, const Computation& computation);
  /// Finalizes a descriptor, and fails on any status that the adapter takes for a fault.
  void ask(const Descriptor& question, bool may_refuse = true);

  void needs_blas();

 private:
  void needs_cudnn();
  /// The variable of a descriptor, which is declared after its parts unless it has been.
  std::string declare(const Descriptor& descriptor, bool finalizes = true);
  std::string declare(const Scratch& scratch);
  std::string values_of(const Descriptor::Setting& setting);
  std::string stem_of(const Descriptor& descriptor) const;

  Run& source_;
  bool executes_ = false;
  std::set<std::string> libraries_;
  std::map<ValueId, std::string> uploads_;
  std::vector<std::string> scratch_;
  std::map<Index, std::string> tensor_names_;  ///< By identifier, within one launch.
  std::vector<std::pair<Descriptor, std::string>> declared_;
};

/// While one lives, each question to the libraries is sent ahead as the draft of a program. So a crash, a hang or an
/// error in planning leaves the program that ends with the very call.
class Drafting {
 public:
  explicit Drafting(Run& run);
  Drafting(const Drafting&) = delete;
  Drafting& operator=(const Drafting&) = delete;
  ~Drafting();
};

/// Call this just before a question. It does nothing unless a Drafting lives.
void draft(const std::function<void(Transcript&)>& question);

}  // namespace ulphound::cudnn
