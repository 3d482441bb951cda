// ulphound fuzz

#include <atomic>
#include <filesystem>
#include <random>

#include "accepted_cases.hpp"
#include "around.hpp"
#include "own_ops.hpp"
#include "status_line.hpp"
#include "trial_flags.hpp"
#include "ulphound/campaign/ledger.hpp"
#include "ulphound/mutate/mutator.hpp"
#include "ulphound/repro/bundle.hpp"
#include "ulphound/run/worker_ops.hpp"

namespace ulphound::cli {
namespace {

/// Two integers with `separator` between them, or one that stands for both.
std::optional<std::pair<Index, Index>> read_pair(std::string_view text, std::string_view separator) {
  const std::size_t at = text.find(separator);
  const auto first = read_number<Index>(trimmed(text.substr(0, at)));
  const auto second =
      at == std::string_view::npos ? first : read_number<Index>(trimmed(text.substr(at + separator.size())));
  return first && second ? std::optional(std::pair(*first, *second)) : std::nullopt;
}

Tier tier_of(const FuzzArguments& arguments) {
  return arguments.tier == "invalid" ? Tier::invalid : arguments.tier == "huge" ? Tier::huge : Tier::ordinary;
}

Scope scope_of(const FuzzArguments& arguments) {
  const Tier tier = tier_of(arguments);
  const std::string usual_nodes = tier == Tier::ordinary ? "1..30" : "1";
  const DTypeSet usual_dtypes = tier == Tier::huge ? DTypeSet{i8, u8, f8e4m3, f8e5m2, f16, bf16} : DTypeSet::all();
  const auto nodes = read_pair(arguments.nodes.empty() ? usual_nodes : arguments.nodes, "..");
  if (!nodes) reject("--nodes {}: give a number or a range, such as 1..8", arguments.nodes);
  Scope scope{arguments.ops, parse_dtypes(arguments.dtypes, usual_dtypes), nodes->first, nodes->second};
  std::ranges::sort(scope.ops);
  return scope;
}

CampaignSettings settings_of(const FuzzArguments& arguments) {
  CampaignSettings settings;
  settings.cases = arguments.cases;
  settings.time = arguments.time;
  if (!settings.cases && !settings.time) settings.time = Seconds(60);
  settings.steers = !settings.cases && arguments.around.empty() && tier_of(arguments) == Tier::ordinary;
  settings.trials.tier = tier_of(arguments);
  settings.trials.stale_caches = !arguments.no_stale_caches;
  settings.jobs = arguments.jobs.value_or(settings.trials.tier == Tier::huge ? 1 : usable_cores());
  const auto shard = read_pair(arguments.shard, "/");
  if (!shard || shard->first < 0 || shard->first >= shard->second || shard->second > max_elements) {
    reject("--shard {}: give I/N, with I from 0 to N - 1", arguments.shard);
  }
  std::tie(settings.shard, settings.shards) = *shard;
  settings.case_time_limit = arguments.case_timeout;
  return settings;
}

/// A new folder under out/. Only a folder that the user names is ever resumed.
std::filesystem::path fresh_folder(std::string backend) {
  std::ranges::replace_if(backend, [](char c) { return !is_letter(c) && !is_digit(c); }, '-');
  std::error_code error;
  std::filesystem::create_directory("out", error);
  for (Index number = 1;; ++number) {
    std::filesystem::path path = fmt::format("out/{}-{}", backend, number);
    if (std::filesystem::create_directory(path, error) || (error && error != std::errc::file_exists)) return path;
  }
}

/// All that decides which cases a campaign draws. `case_sample` covers the generator itself and what the backend
/// supports, by the text of the first few cases.
Json recorded_settings(const FuzzArguments& arguments, const CampaignSettings& settings, const Scope& scope,
                       const Identity& identity, const CaseSource& generate) {
  std::uint64_t sample = 0;
  for (Index index = 0; index < 64; ++index)
    sample = mix(sample, hash_text(to_text(generate(settings.seed, index), ops())));
  std::vector<std::string_view> dtypes;
  for (const DType dtype : scope.dtypes.members()) dtypes.push_back(name_of(dtype));
  Json recorded{{"backend", arguments.backend},
                {"version", identity.title()},
                {"build", identity.build},
                {"seed", settings.seed},
                {"ops", scope.ops},
                {"dtypes", dtypes},
                {"nodes", fmt::format("{}..{}", scope.min_nodes, scope.max_nodes)},
                {"shard", fmt::format("{}/{}", settings.shard, settings.shards)},
                {"case_sample", fmt::format("{:016x}", sample)}};
  // These are left out at their defaults, so that a folder without them resumes.
  if (!settings.trials.same.empty()) recorded["same"] = settings.trials.same;
  if (!arguments.against.empty()) recorded["against"] = arguments.against;
  if (!arguments.baseline.empty()) recorded["baseline"] = arguments.baseline;
  if (!arguments.around.empty()) recorded["around"] = arguments.around;
  if (settings.trials.tier != Tier::ordinary) recorded["tier"] = arguments.tier;
  if (arguments.effort != 1) recorded["effort"] = arguments.effort;
  if (!settings.trials.stale_caches) recorded["stale_caches"] = false;
  return Json::parse(json_text(recorded));
}

CaseSource case_source(const FuzzArguments& arguments, GeneratorSettings settings) {
  // A trial of another tier makes its own sizes.
  settings.effort = arguments.tier == "ordinary" ? arguments.effort : 0;
  if (!arguments.around.empty())
    return Mutator(ops(), std::move(settings), load_seeds(arguments.around, arguments.model));
  Generator generate(ops(), settings);
  if (!settings.profiles.front().support.has_conditions) return generate;
  const auto accepted = std::make_shared<AcceptedCases>(std::move(generate), settings.scope,
                                                        worker_settings(arguments.backend, arguments));
  return [accepted](std::uint64_t seed, Index index) { return (*accepted)(seed, index); };
}

/// Gives a null pointer where no backend is named.
std::function<std::unique_ptr<Executor>()> connector(const std::string& backend, const FuzzArguments& arguments,
                                                     bool identifies_build = false) {
  if (backend.empty()) return [] { return nullptr; };
  WorkerSettings worker =
      with_room_for_huge_cases(worker_settings(backend, arguments), tier_of(arguments) == Tier::huge);
  worker.identifies_build = identifies_build;
  return [worker] { return std::make_unique<Isolated>(worker); };
}

std::string report_of(const Finding& finding, const std::filesystem::path& file, const FuzzArguments& arguments) {
  return describe(finding, ops()) + replay_line(file.string(), arguments.backend, arguments.against);
}

/// Puts the results of another build under earlier/, and starts again. Only the findings that fail on this build too
/// are carried over, as a short run might not meet them again.
Progress start_again(const CampaignFolder& folder, const Checker& checker, const FuzzArguments& arguments) {
  const CampaignPaths& paths = folder.paths();
  const std::filesystem::path earlier = folder.keep_as_earlier();
  Progress progress;
  std::vector<Finding> findings;
  for (const Family& old : folder.state().progress.families) {
    if (old.first_case < 0 || !exists(paths.case_file(old))) continue;
    const CaseFile file(paths.case_file(old), ops());
    const Result result =
        retry_recorded(file.cases, parse_record(file.bytes, paths.case_file(old).string()), checker).result;
    if (result.is_fault()) {
      Finding finding =
          investigate_after({file.cases.begin(), file.cases.end() - 1}, file.cases.back(), result, checker);
      finding.files = repro_files(finding, checker, arguments.backend);
      Family family = family_of(finding, old.first_case, ops());
      family.hits = 1;
      const std::size_t before = progress.families.size();
      if (progress.admit(std::move(family)).first == before) findings.push_back(std::move(finding));
    }
    checker.start_afresh();
  }
  CampaignFolder::remove_copied(paths.root / "findings", earlier / "findings");
  for (std::size_t i = 0; i < findings.size(); ++i)
    folder.save(findings[i], progress, ops(), report_of(findings[i], paths.case_file(progress.families[i]), arguments));
  note("{} held results of another build, which are now in {}; {} still {}", paths.root.string(), earlier.string(),
       counted(std::ssize(progress.families), "finding"), progress.families.size() == 1 ? "fails" : "fail");
  return progress;
}

/// A backend can change in ways that no digest shows, as through an environment variable or a file that it loads late.
/// So before a campaign with no fault resumes, its first cases must pass again.
bool still_passes(const Progress& progress, const CaseSource& generate, const CampaignSettings& settings,
                  const Checker& checker) {
  const Index sample = progress.outcomes().fault > 0 ? 0 : std::min<Index>(progress.next, 100);
  return std::ranges::none_of(first_integers(sample), [&](Index turn) {
    const Index index = turn * settings.shards + settings.shard;
    return checker.check_one(generate(settings.seed, index), placement_of(index)).is_fault();
  });
}

/// Runs the campaign, and shows and files what it finds. `hooks` has only those that connect.
Progress run_into(const CampaignFolder& folder, const FuzzArguments& arguments, const CaseSource& generate,
                  const CampaignSettings& settings, CampaignHooks hooks, Progress progress) {
  ProgressLine status;
  std::atomic<bool> has_found = false;
  hooks.complete = [&](Finding& finding, const Checker& checker) {
    finding.files = repro_files(finding, checker, arguments.backend);
  };
  hooks.found = [&](const Finding& finding, const Progress& now) {
    const std::string report = report_of(finding, folder.paths().case_file(now.families.back()), arguments);
    status.clear();
    try {
      folder.save(finding, now, ops(), report);
    } catch (const InputError&) {
      // It is shown whole, as nothing else will have it.
      write_all(arguments.json ? STDERR_FILENO : STDOUT_FILENO, report + "\n");
      throw;
    }
    write_all(STDERR_FILENO, printable(fmt::format("found {}: {}\n", finding.id, title_of(finding))));
    has_found = true;
  };
  hooks.varied = [&](const Finding& finding, const Family& family) { folder.save_variant(finding, family, ops()); };
  hooks.tick = [&, saved_at = Seconds(), before = progress.cases](const Progress& now) mutable {
    status.show(status_text(now, settings, before, status.elapsed()));
    // Saves are frequent at first, so that a run that is often killed still advances, and then 5 s apart, to cost
    // little.
    if (status.elapsed() - saved_at < std::min(status.elapsed() / 4, Seconds(5))) return;
    saved_at = status.elapsed();
    folder.save(now);
  };
  hooks.interrupted = [&] { return was_interrupted() || (arguments.fail_fast && has_found); };
  catch_interrupts();
  return run_campaign(generate, ops(), settings, hooks, std::move(progress));
}

}  // namespace

Status fuzz(const FuzzArguments& arguments) {
  const auto started = std::chrono::steady_clock::now();
  require(!arguments.backend.empty(), "--backend is empty");
  require_writable_folder(arguments.out.empty() ? "out" : arguments.out);
  std::vector<std::string> files = arguments.definitions;
  files.insert(files.end(), arguments.around.begin(), arguments.around.end());
  files.push_back(arguments.known);
  learn_ops({arguments.backend}, files, arguments);
  const Scope scope = scope_of(arguments);
  CampaignSettings settings = settings_of(arguments);
  const CampaignHooks hooks{.connect = connector(arguments.backend, arguments),
                            .connect_second = connector(arguments.against, arguments),
                            .connect_baseline = connector(arguments.baseline, arguments)};

  std::unique_ptr<Executor> scout = connector(arguments.backend, arguments, true)();
  std::unique_ptr<Executor> second = connector(arguments.against, arguments, true)();
  // A baseline that cannot start is refused before there is a folder.
  hooks.connect_baseline();
  Identity identity = scout->identity({});
  if (second) identity.build += second->identity({}).build;
  Request request = request_for(scope, scout->support({}), identity);
  if (arguments.dtypes.empty()) request.dtypes = {};
  const CaseSource generate = case_source(arguments, settings_for(*scout, scope));
  const Checker checker(*scout, ops(), settings.case_time_limit, second.get());
  settings.trials.same = bitwise_properties(arguments, checker);
  require(settings.trials.tier != Tier::huge || identity.takes_huge_tensors,
          "--tier huge: {} does not take huge tensors", identity.name);
  const Ledger known = arguments.known.empty() ? Ledger() : check_ledger(arguments.known, checker);

  CampaignFolder folder(arguments.out.empty() ? fresh_folder(identity.name) : std::filesystem::path(arguments.out));
  settings.seed = arguments.seed.value_or(folder.recorded_seed().value_or(std::random_device()()));
  const Json recorded = recorded_settings(arguments, settings, scope, identity, generate);
  const bool resumes = folder.begin(recorded) && still_passes(folder.state().progress, generate, settings, checker);
  Progress progress = resumes ? folder.state().progress : start_again(folder, checker, arguments);
  request.trials = trials_in(recorded);
  progress.request = std::move(request);
  // This gap is cleared only when the run ends by itself, so a killed or running campaign never counts as a pass.
  progress.gaps = {"the campaign was stopped before its end: give the same command with this folder as --out"};
  for (const Family& family : known.families) add_file(folder.paths().case_file(family), read_file(family.ledger_file));
  apply_ledger(known, progress, checker);
  settings.known = known.faults;
  scout.reset();
  second.reset();
  folder.save(progress);

  const std::string resumed = progress.cases == 0 ? "" : ", resuming after " + counted(progress.cases, "case");
  write_all(arguments.json ? STDERR_FILENO : STDOUT_FILENO,
            printable(fmt::format("fuzzing {} with seed {} on {}{}\n\n", identity.title(), settings.seed,
                                  counted(settings.jobs, "job"), resumed)));
  // Starting and loading the ledger count against the time, but leave at least half of it for new cases.
  if (settings.time)
    settings.time =
        std::max<Seconds>(*settings.time - (std::chrono::steady_clock::now() - started), *settings.time / 2);
  progress = run_into(folder, arguments, generate, settings, hooks, std::move(progress));
  if (!was_interrupted()) progress.gaps.clear();
  folder.save(progress);
  return sum_up(progress, recorded, folder.paths(), arguments.json);
}

}  // namespace ulphound::cli
