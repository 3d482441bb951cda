// Backend `onednn`: the library's real primitives, in version 2.x or 3.x.
#include <charconv>

#include "execution.hpp"
#include "fusion.hpp"
#include "isa.hpp"
#include "manual.hpp"
#include "probe.hpp"
#include "problems.hpp"
#include "program.hpp"
#include "ulphound/backend/program.hpp"
#include "ulphound/backend/worker.hpp"

#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP && defined(_OPENMP)
#include <omp.h>
#define ULPHOUND_SETS_THREADS
#endif

namespace ulphound::onednn {
namespace {

class OneDnnBackend : public Backend {
 public:
  Identity start(const Options& options) override {
    Identity identity;
    const dnnl::version_t& version = *dnnl::version();
    identity.name = "onednn";
    identity.version = fmt::format("{}.{}.{}", version.major, version.minor, version.patch);
    identity.options = {{"isa", instruction_sets(), true, {"sse41", "avx"}}, fused_add_option, in_place_option};
    for (const auto& [op, adapter] : adapters()) identity.whole_ops.push_back(op);
#ifdef ULPHOUND_SETS_THREADS
    identity.options.push_back({"threads", {"1", "2", "3", "7", "13"}});
#endif
    identity.takes_huge_tensors = true;
    declare_contracts(identity);
    if (const auto isa = options.find("isa"); isa != options.end())
      identity.unavailable = cap_instruction_set(isa->second);
    return identity;
  }

  Support support() override { return probe_support(); }

  void run(Run& run) override {
    if (!run.has_history()) {
      const int capacity = dnnl::get_primitive_cache_capacity();
      dnnl::set_primitive_cache_capacity(0);
      dnnl::set_primitive_cache_capacity(capacity);
    }
    const std::string isa = run.option("isa", "native");
    check_instruction_set(isa);
    const int threads = set_threads(run.option("threads", "1"));
    run.choice(fused_add_option);  // A value that means nothing is refused, even where no add is fused.
    if (run.transcribes()) transcribe(run, {isa, threads});
    Plan plan(run);
    plan_graph(plan);
    execute_plan(plan, run);
  }

 private:
  /// Returns the count, or 0 where it cannot be set.
  static int set_threads(const std::string& text) {
    int count = 0;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > 1024) {
      throw BadOption(fmt::format("threads must be a number from 1 to 1024, not '{}'", text));
    }
#ifdef ULPHOUND_SETS_THREADS
    omp_set_num_threads(count);
    return count;
#else
    return 0;
#endif
  }
};

}  // namespace
}  // namespace ulphound::onednn

ULPHOUND_WORKER(ulphound::onednn::OneDnnBackend)
