// Carries out a test: the given and the saved cases, and then a campaign for each kernel, up to its first fault.
#pragma once

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/run/campaign.hpp"
#include "ulphound/run/isolated.hpp"
#include "ulphound/testing/examiner.hpp"
#include "ulphound/testing/kernel_cases.hpp"
#include "ulphound/testing/minutes.hpp"

namespace ulphound::detail {

/// A program that is linked with -ffast-math flushes subnormals in all its threads. Its worker may, but no oracle.
class PlainArithmetic {
 public:
  PlainArithmetic() {
    std::fegetenv(&before_);
    std::fesetenv(FE_DFL_ENV);
  }
  PlainArithmetic(const PlainArithmetic&) = delete;
  PlainArithmetic& operator=(const PlainArithmetic&) = delete;
  ~PlainArithmetic() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

class Examination : public Examiner {
 public:
  Examination(Backend& backend, const OpTable& ops, TestSettings settings, std::optional<Address> address)
      : backend_(backend), ops_(ops), settings_(std::move(settings)), address_(std::move(address)) {}

  Conformance fuzz() override {
    return minuted([&](Minutes& minutes) {
      for (const Case& which : settings_.given) try_given(which, minutes);
      if (!settings_.saved.empty()) try_saved(minutes);
      if (settings_.cases == 0) return;
      for (const Source& source : sources()) try_generated(source, minutes);
    });
  }

  Conformance run(const Case& which) override {
    return minuted([&](Minutes& minutes) {
      validate(which.graph, ops_);
      const Result result = checker().replay(which);
      checker().start_afresh();
      if (result.is_fault()) return minutes.add(which, result, title());
      minutes.count(checked(result.verdict));
      minutes.say(verdict_text(result));
    });
  }

  Case draw(std::uint64_t seed) override {
    const Source& source = sources()[seed % sources().size()];
    return source.cases(seed, 0);
  }

 private:
  struct Source {
    std::string name;
    CaseSource cases;
  };

  static Index checked(Verdict verdict) { return verdict == Verdict::pass || verdict == Verdict::unchecked ? 1 : 0; }
  static bool is_in_process() { return !from_environment("ULPHOUND_IN_PROCESS").empty(); }

  static std::string verdict_text(const Result& result) {
    return fmt::format("{}{}{}", name_of(result.verdict), result.message.empty() ? "" : ": ", result.message);
  }

  /// Does the work, unless the environment asks for a replay, and turns what it throws into a status.
  Conformance minuted(const std::function<void(Minutes&)>& work) {
    const PlainArithmetic arithmetic;
    Minutes minutes(ops_, address_.value(), settings_.out);
    try {
      const std::string file = from_environment("ULPHOUND_REPLAY");
      if (file.empty()) {
        work(minutes);
      } else if (number_from_environment<std::size_t>("ULPHOUND_CHECK").value_or(1) == address_->number) {
        replay(file, minutes);
      } else {
        return {.text = "skipped, as another check is being replayed\n"};
      }
    } catch (const Unavailable& reason) {
      minutes.fail(Conformance::unavailable, fmt::format("the backend cannot run here: {}", reason.what()));
    } catch (const InputError& mistake) {
      minutes.fail(Conformance::bad_input, mistake.what());
    }
    return minutes.close();
  }

  std::unique_ptr<Executor> connect(const Options& options = {}) const {
    if (is_in_process()) return std::make_unique<InProcess>(backend_, options);
    try {
      return std::make_unique<Isolated>(WorkerSettings{address_->worker});
    } catch (const InputError& error) {
      reject("{}\nThe worker is this program, started again, which must come to the same test by the same path.",
             error.what());
    }
  }

  /// `options` matter only to a backend that is started in this process.
  const Checker& checker(const Options& options = {}) {
    if (!checker_) {
      executor_ = connect(options);
      checker_.emplace(*executor_, ops_, settings_.time_limit);
    }
    return *checker_;
  }

  std::string title() { return checker().identity().title(); }

  const std::vector<Source>& sources() {
    if (!sources_.empty()) return sources_;
    const Scope& scope = settings_.scope;
    const auto* kernels = dynamic_cast<const Kernels*>(&backend_);
    if (kernels == nullptr) {
      const GeneratorSettings how = address_ ? settings_for(checker().executor(), scope) : GeneratorSettings{scope};
      return sources_ = {{address_ ? title() : "", Generator(ops_, how)}};
    }
    for (const std::string& op : scope.ops) ops_.at(op);
    std::vector<Source> each;
    for (const KernelRecord& kernel : kernels->records()) {
      const auto is_in_scope = [&](const Signature& taken) { return !(taken.operand(0) & scope.dtypes).empty(); };
      if ((scope.ops.empty() || contains(scope.ops, kernel.op())) &&
          std::ranges::any_of(kernel.signatures, is_in_scope))
        each.push_back({"kernel " + kernel.name, KernelCases(*kernels, kernel, ops_, scope.dtypes)});
    }
    require(!each.empty(), "there is no kernel to test{}", kernels->records().empty() ? "" : " within the scope");
    return sources_ = std::move(each);
  }

  void replay(const std::string& file, Minutes& minutes) {
    const std::vector<Case> cases = load_cases(file, ops_);
    for (const Case& which : cases) {
      const Result result = checker(cases.back().options).replay(which, &which != cases.data());
      if (result.is_fault()) return minutes.add(file, which, result, title());
      minutes.count(checked(result.verdict));
      minutes.say(file + ": " + verdict_text(result));
    }
  }

  /// Runs the cases in turn, in one worker, and shrinks the first that fails. Returns the last result.
  Result try_cases(const std::vector<Case>& cases, const std::string& label, Minutes& minutes) {
    checker().start_afresh();
    Result result;
    for (auto which = cases.begin(); which != cases.end() && !result.is_fault(); ++which) {
      result = checker().replay(*which, which != cases.begin());
      minutes.count(checked(result.verdict));
      if (!result.is_fault()) continue;
      minutes.say(label + " fails:");
      minutes.add(investigate_after({cases.begin(), which}, *which, result, checker()));
    }
    return result;
  }

  void try_given(const Case& which, Minutes& minutes) {
    validate(which.graph, ops_);
    const std::string label = fmt::format("given case {}", &which - settings_.given.data() + 1);
    const Result result = try_cases({which}, label, minutes);
    if (!result.is_fault() && checked(result.verdict) == 0)
      minutes.fail(Conformance::checked_nothing, label + " is " + verdict_text(result));
  }

  void try_saved(Minutes& minutes) {
    std::vector<std::filesystem::path> files;
    std::error_code is_no_folder;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(settings_.saved, is_no_folder)) {
      if (entry.path().extension() == ".ulp") files.push_back(entry.path());
    }
    if (is_no_folder) files = {settings_.saved};
    std::ranges::sort(files);
    VerdictCounts counts;
    for (const auto& file : files) ++counts[try_cases(load_cases(file, ops_), file, minutes).verdict];
    minutes.say(counts_line("saved", counted(std::ssize(files), "file"), counts));
  }

  void try_generated(const Source& source, Minutes& minutes) {
    const CampaignSettings campaign{
        .seed = number_from_environment<std::uint64_t>("ULPHOUND_SEED").value_or(settings_.seed),
        .cases = number_from_environment<Index>("ULPHOUND_CASES").value_or(settings_.cases),
        .case_time_limit = settings_.time_limit};
    std::atomic<bool> has_failed = false;
    const CampaignHooks hooks{.connect = [&] { return connect(); },
                              .found =
                                  [&](const Finding& finding, const Progress&) {
                                    minutes.add(finding);
                                    advise(finding.shrunk.graph, minutes);
                                    has_failed = true;
                                  },
                              .interrupted = [&] { return has_failed.load(); }};
    const Progress progress = run_campaign(source.cases, ops_, campaign, hooks);
    minutes.count(progress.verdicts[Verdict::pass] + progress.verdicts[Verdict::unchecked] +
                  progress.retries[Verdict::pass]);
    const std::string how_many = fmt::format("{} of seed {}", counted(progress.cases, "case"), campaign.seed);
    minutes.say(counts_line(source.name, how_many, progress.verdicts));
    if (!progress.checked_anything()) minutes.fail(Conformance::checked_nothing, source.name + " was never checked");
  }

  /// A first finding is often a requirement that its author has not yet stated.
  void advise(const Graph& shrunk, Minutes& minutes) const {
    const auto* kernels = dynamic_cast<const Kernels*>(&backend_);
    if (kernels == nullptr) return;
    const auto takes_any_strides = [&](const KernelRecord& kernel) {
      return kernel.op() == shrunk.nodes.back().op && kernel.storage == KernelRecord::Storage::strided;
    };
    if (std::ranges::any_of(kernels->records(), takes_any_strides) &&
        std::ranges::any_of(shrunk.values, [](const Value& value) { return value.layout.is_explicit(); }))
      minutes.say("hint:   if the kernel is not meant for such strides, say .dense() or .contiguous_rows()");
  }

  static std::string counts_line(const std::string& what, const std::string& how_many, const VerdictCounts& counts) {
    return fmt::format("{}, {}: {}", what, how_many, verdicts_text(counts));
  }

  Backend& backend_;
  const OpTable& ops_;
  TestSettings settings_;
  std::optional<Address> address_;
  std::unique_ptr<Executor> executor_;
  std::optional<Checker> checker_;
  std::vector<Source> sources_;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): it is inline, or else only the library's one file includes this.
ULPHOUND_INLINE std::unique_ptr<Examiner> make_examiner(Backend& backend, const OpTable& ops, TestSettings settings,
                                                        std::optional<Address> address) {
  return std::make_unique<Examination>(backend, ops, std::move(settings), std::move(address));
}

}  // namespace ulphound::detail
