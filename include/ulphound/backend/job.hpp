// One run of one case: what the backend is given, what it says on the way, and what comes back.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/graph/graph.hpp"
#include "ulphound/graph/onnx_file.hpp"
#include "ulphound/graph/verdict.hpp"

namespace ulphound {

/// Which end of each buffer touches a guard page.
enum class Placement : std::uint8_t { end, front };

inline Placement other_end(Placement placement) {
  return placement == Placement::end ? Placement::front : Placement::end;
}

struct TimingSettings {
  Index samples = 10;
  double sample_seconds = 0.002;  ///< A warm sample repeats the kernels for at least this long.
  bool cold = false;              ///< Each sample is one execution, after the data caches have been emptied.
};

struct Job {
  Graph graph;
  Options options;
  std::vector<Tensor> leaves;  ///< In the order of the nodes.
  Placement placement = Placement::end;
  /// The case follows others of its file, and may meet what they left in the library's caches.
  bool has_history = false;
  /// Over 1 for a huge job, whose tensors are all row-major. A leaf that is short of its value's type is repeated to
  /// fill it. Each output is cut into this many slices, of which only a few come back.
  Index repeats = 1;
  Ints samples{};  ///< The slices that must come back.
  /// Asks the backend to run nothing, and to attach the calls that it would make: a Python framework as "script.py",
  /// and a C++ backend as a `Program`.
  bool transcribes = false;
  TimingSettings timing{.samples = 0};  ///< A job with samples is timed.

  /// For a backend that `reads_onnx`: the graph as the user's file spells it, to run in its place. The graph still
  /// gives the outputs' types, and its nodes, if it has any, are what the steps and their contracts refer to.
  OnnxFile onnx{};
};

/// A framework's kernels have no names. So after an error its worker announces a last step with this primitive, whose
/// kernel is the error message without its names and numbers. Failures with the same such text count as one fault.
inline constexpr std::string_view failure_primitive = "failure";

/// A step of this primitive runs nothing. It says that a timed job is still making progress.
inline constexpr std::string_view progress_primitive = "progress";

/// A kernel that is about to run.
struct Step {
  std::string primitive;  ///< The library's name for the operation, such as "convolution".
  std::string kernel;     ///< Its name for this implementation, such as "jit:avx2".
  Ints nodes;             ///< The indices of the nodes that it computes or serves.
  /// The library's other kernels for the same problem. The option `kernel` asks for one by name.
  std::vector<std::string> alternatives;
  std::string contract;  ///< A key of Identity::kernel_contracts, or empty.
  bool helper = false;   ///< It only prepares or delivers data, as a reorder does.
  /// Seconds that do not count against the time limit, as for a compiler. They lapse at the next step.
  double allowance = 0;
  /// Optional: names for the source code behind the kernel, which its builds for other instruction sets share. A kernel
  /// that calls another lists its own first. Findings are grouped by these.
  std::vector<std::string> sources{};

  std::string label() const { return primitive.empty() ? kernel : primitive + " " + kernel; }
  bool has_code_of(const Step& other) const {
    return sources.empty() ? label() == other.label() : sources == other.sources;
  }
};

using StepListener = std::function<void(const Step&)>;

/// Text files for a finding to keep, by name: the source of a kernel that did not compile, say.
using Attachments = std::map<std::string, std::string, std::less<>>;

struct Timing {
  std::vector<double> seconds{};  ///< Of one execution, for each sample. Empty if there is no time to give.
  double creation_seconds = 0;    ///< Choosing and compiling the kernels, with the library's caches empty.
  bool includes_setup = false;    ///< The backend marks no part of its run as the execution, so all of it was timed.
  Index executions = 0;           ///< In all the samples together.
  std::vector<Step> steps{};      ///< The harness fills these in.
};

enum class Access : std::uint8_t { unknown, read, write };

/// What a `memory` fault did.
struct Harm {
  enum class Place : std::uint8_t { unknown, before_start, past_end, input, gap, padding };
  Access access = Access::unknown;
  Place place = Place::unknown;
  bool operator==(const Harm&) const = default;
};

/// Diagnostics from the worker's process, for the report of a fault.
struct Evidence {
  std::string signal;  ///< Such as "SIGSEGV".
  std::string standard_error;
  std::vector<std::string> backtrace;
  Attachments attachments{};
};

/// What came back from one job, before any value is judged: the outputs, or why there are none. The backend fills in
/// the fields up to `harm`, and the harness the rest.
struct Reply {
  Verdict verdict = Verdict::pass;  ///< `pass` means only that the outputs are there to be judged.
  std::string message{};
  std::string buffer{};           ///< For `memory`: the name of the damaged buffer.
  std::vector<Tensor> outputs{};  ///< In the order of Graph::outputs.
  bool bad_option = false;        ///< The case is at fault: `message` says which option has a value that means nothing.
  Ints samples{};                 ///< Of a huge job: the slices that each output holds, joined along axis 0.
  Attachments attachments{};
  /// The results of `grad` that the framework did not give. Zeros stand in for them, which is right only where the true
  /// gradient is zero.
  Ints no_gradient{};
  Timing timing{};
  Harm harm{};

  std::vector<Step> steps{};  ///< Those that the backend announced.
  Evidence evidence{};
  bool died = false;  ///< The worker ended in its last step.
};

}  // namespace ulphound
