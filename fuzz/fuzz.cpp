// ulphound fuzz
#include <sys/resource.h>

#include <filesystem>
#include <random>

#include "setup.hpp"
#include "status_line.hpp"
#include "trial_flags.hpp"
#include "ulphound/run/folder.hpp"
#include "ulphound/run/ledger.hpp"

namespace ulphound::cli {
namespace {

using detail::Json;

/// Two integers with `separator` between them, or one that stands for both.
std::optional<std::pair<Index, Index>> read_pair(std::string_view text, std::string_view separator) {
  const std::size_t at = text.find(separator);
  const auto first = detail::read_number<Index>(text.substr(0, at));
  const auto second =
      at == std::string_view::npos ? first : detail::read_number<Index>(text.substr(at + separator.size()));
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
  Scope scope{arguments.ops, arguments.dtypes.empty() ? usual_dtypes : DTypeSet{}, nodes->first, nodes->second};
  std::ranges::sort(scope.ops);
  for (const std::string& name : arguments.dtypes) scope.dtypes = scope.dtypes | DTypeSet{parse_dtype(name)};
  return scope;
}

CampaignSettings settings_of(const FuzzArguments& arguments) {
  CampaignSettings settings;
  settings.cases = arguments.cases;
  if (!arguments.time.empty()) settings.time = parse_duration("--time", arguments.time);
  if (!settings.cases && !settings.time) settings.time = Seconds(60);
  settings.trials.tier = tier_of(arguments);
  settings.trials.stale_caches = !arguments.no_stale_caches;
  settings.jobs = arguments.jobs.value_or(settings.trials.tier == Tier::huge ? 1 : usable_cores());
  const auto shard = read_pair(arguments.shard, "/");
  if (!shard || shard->first < 0 || shard->first >= shard->second || shard->second > max_elements) {
    reject("--shard {}: give I/N, with I from 0 to N - 1", arguments.shard);
  }
  std::tie(settings.shard, settings.shards) = *shard;
  settings.case_time_limit = parse_duration("--case-timeout", arguments.case_timeout);
  return settings;
}

/// A new folder under out/. Only a folder that the user names is ever resumed.
std::filesystem::path fresh_folder(std::string backend) {
  std::ranges::replace_if(backend, [](char c) { return !detail::is_letter(c) && !detail::is_digit(c); }, '-');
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
                       const Identity& identity, const Generator& generate) {
  std::uint64_t sample = 0;
  for (Index index = 0; index < 64; ++index)
    sample = mix(sample, hash_text(to_text(generate(settings.seed, index), ops())));
  std::vector<std::string_view> dtypes;
  for (const DType dtype : scope.dtypes.members()) dtypes.push_back(name_of(dtype));
  Json recorded{{"backend", arguments.backend},
                {"version", identity.title()},
                {"seed", settings.seed},
                {"ops", scope.ops},
                {"dtypes", dtypes},
                {"nodes", fmt::format("{}..{}", scope.min_nodes, scope.max_nodes)},
                {"shard", fmt::format("{}/{}", settings.shard, settings.shards)},
                {"case_sample", fmt::format("{:016x}", sample)}};
  // These are left out at their defaults, so that a folder without them resumes.
  if (!settings.trials.same.empty()) recorded["same"] = settings.trials.same;
  if (!arguments.against.empty()) recorded["against"] = arguments.against;
  if (settings.trials.tier != Tier::ordinary) recorded["tier"] = arguments.tier;
  if (!settings.trials.stale_caches) recorded["stale_caches"] = false;
  return Json::parse(detail::json_text(recorded));
}

/// Marks the families that the ledger knows, and only those: a fault that has left the ledger counts again.
void apply_ledger(std::vector<Family> known, Progress& progress, const detail::CampaignFolder& folder) {
  std::erase_if(progress.families, [](const Family& family) { return family.hits == 0; });
  for (Family& family : progress.families) {
    const auto same = std::ranges::find_if(
        known, [&](const Family& each) { return same_family(each.explanation, family.explanation); });
    family.ledger_file = same == known.end() ? "" : same->ledger_file;
  }
  for (Family& family : known) {
    if (std::ranges::count(progress.families, family.id, &Family::id) > 0) continue;
    write_file(folder.case_file(family), read_file(family.ledger_file));
    progress.families.push_back(std::move(family));
  }
  std::ranges::stable_partition(progress.families, [](const Family& family) { return !family.ledger_file.empty(); });
}

Json summary_json(const Progress& progress, const CampaignSettings& settings, const detail::CampaignFolder& folder) {
  Json json = detail::json_of(progress);
  json["seed"] = settings.seed;
  json["out"] = folder.root().string();
  json["cpu_seconds"] = {{"harness", cpu_seconds(RUSAGE_SELF)}, {"backend", cpu_seconds(RUSAGE_CHILDREN)}};
  json["findings"] = json["known"] = Json::array();
  for (const Family& family : progress.families) {
    const bool known = !family.ledger_file.empty();
    Json& entry = json[known ? "known" : "findings"].emplace_back(detail::json_of(family));
    entry["file"] = known ? family.ledger_file : folder.case_file(family).string();
    entry["needs"] = family.explanation.needs;
  }
  return json;
}

/// A campaign that was asked for trials has checked nothing until it has made one.
bool checked_anything(const Progress& progress, const TrialPlan& plan) {
  const bool asked = plan.tier != Tier::ordinary || !plan.same.empty();
  const bool made = std::ranges::any_of(progress.trials, [](const auto& each) { return each.first != after_option; });
  return progress.checked_anything() && (made || !asked);
}

std::string summary_text(const Progress& progress, const TrialPlan& plan, const detail::CampaignFolder& folder) {
  using detail::counted;
  std::string text = fmt::format("{}: {}\n", counted(progress.cases, "case"), verdicts_text(progress.verdicts));
  if (const Tally& tally = progress.elements; tally.total() > 0) {
    const auto percent = [&](Index n) { return 100.0 * static_cast<double>(n) / static_cast<double>(tally.total()); };
    text += fmt::format("bounds on the elements checked: {:.1f}% exact, {:.1f}% tight, {:.1f}% wide\n",
                        percent(tally.exact), percent(tally.tight), percent(tally.wide));
  }
  std::vector<std::string> trials;
  for (const auto& [trial, cases] : progress.trials)
    trials.push_back(fmt::format("{} in {}", trial, counted(cases, "case")));
  if (!trials.empty()) text += fmt::format("trials: {}\n", fmt::join(trials, ", "));
  Index known_hits = 0;
  for (const Family& family : progress.families) known_hits += family.ledger_file.empty() ? 0 : family.hits;
  if (known_hits > 0) text += fmt::format("{} of known faults\n", counted(known_hits, "hit"));
  if (progress.new_families() > 0) {
    return text + fmt::format("{} in {}\n", counted(progress.new_families(), "finding"),
                              (folder.root() / "findings").string());
  }
  return text + (checked_anything(progress, plan) ? "no new fault\n" : "nothing was checked\n");
}

}  // namespace

Status fuzz(const FuzzArguments& arguments) {
  const int prose = arguments.json ? STDERR_FILENO : STDOUT_FILENO;
  const Scope scope = scope_of(arguments);
  CampaignSettings settings = settings_of(arguments);
  const WorkerSettings worker =
      with_room_for_huge_cases(worker_settings(arguments.backend, arguments), settings.trials.tier == Tier::huge);
  std::optional<WorkerSettings> against;
  if (!arguments.against.empty()) against = worker_settings(arguments.against, arguments);
  const auto connect_second = [&] { return against ? std::make_unique<Isolated>(*against) : nullptr; };

  auto scout = std::make_unique<Isolated>(worker);
  const Identity identity = scout->identity({});
  const Generator generate(ops(), settings_for(*scout, scope));
  std::vector<Family> known;
  {
    const std::unique_ptr<Executor> second = connect_second();
    const Checker checker(*scout, ops(), settings.case_time_limit, second.get());
    settings.trials.same = bitwise_properties(arguments, checker);
    require(settings.trials.tier != Tier::huge || identity.takes_huge_tensors,
            "--tier huge: {} does not take huge tensors", identity.name);
    if (!arguments.known.empty()) known = known_families(arguments.known, checker);
  }
  scout.reset();

  detail::CampaignFolder folder(arguments.out.empty() ? fresh_folder(identity.name)
                                                      : std::filesystem::path(arguments.out));
  settings.seed = arguments.seed.value_or(folder.recorded_seed().value_or(std::random_device()()));
  Progress progress = folder.begin(recorded_settings(arguments, settings, scope, identity, generate));
  apply_ledger(std::move(known), progress, folder);
  const std::string resumed = progress.cases == 0 ? "" : ", resuming after " + detail::counted(progress.cases, "case");
  detail::write_all(
      prose, detail::printable(fmt::format("fuzzing {} with seed {} on {}{}\n\n", identity.title(), settings.seed,
                                           detail::counted(settings.jobs, "job"), resumed)));
  {
    StatusLine status(settings, progress.cases);
    Seconds saved_at{};
    const auto found = [&](const Finding& finding, const Progress& now) {
      const std::string report = describe(finding, ops()) + replay_line(folder.case_file(finding.id).string(),
                                                                        arguments.backend, arguments.against);
      status.clear();
      detail::write_all(prose, report + "\n");
      folder.save(finding, ops(), report);
      folder.save(now);
    };
    const auto tick = [&](const Progress& now) {
      status.show(now);
      if (status.elapsed() - saved_at < Seconds(5)) return;
      saved_at = status.elapsed();
      folder.save(now);
    };
    catch_interrupts();
    progress =
        run_campaign(generate, ops(), settings,
                     {[&] { return std::make_unique<Isolated>(worker); }, found, tick, was_interrupted, connect_second},
                     std::move(progress));
  }
  folder.save(progress);
  detail::write_all(prose, summary_text(progress, settings.trials, folder));
  if (arguments.json) detail::write_all(STDOUT_FILENO, detail::json_text(summary_json(progress, settings, folder)));
  if (progress.new_families() > 0) return fault;
  return checked_anything(progress, settings.trials) ? no_fault : checked_nothing;
}

}  // namespace ulphound::cli
