// campaign.json, which holds a campaign's settings and progress: its one reader and its one writer.
//
// The members that the macros list are the keys of a released format. Renaming one needs a step in migration.hpp.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ulphound/campaign/explanation_json.hpp"
#include "ulphound/campaign/migration.hpp"
#include "ulphound/campaign/shortfall.hpp"
#include "ulphound/util/files.hpp"
#include "ulphound/util/json.hpp"

namespace ulphound {

inline constexpr int campaign_format_version = 3;

inline void to_json(Json& json, const VerdictCounts& counts) {
  for (const VerdictTraits& each : verdict_table) json[std::string(each.name)] = counts[each.verdict];
}
inline void from_json(const Json& json, VerdictCounts& counts) {
  for (const auto& each : json.items()) each.value().get_to(counts[detail::parse_verdict(each.key())]);
}

// An unknown name reads as the first entry, so each list starts with the value that excuses the fewest failures.
NLOHMANN_JSON_SERIALIZE_ENUM(LedgerState, {{LedgerState::broken, "broken"},
                                           {LedgerState::fails, "fails"},
                                           {LedgerState::fixed, "fixed"},
                                           {LedgerState::not_run, "not_run"},
                                           {LedgerState::passes, "passes"}})

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, exact, tight, wide)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ErrorStats, ulps, share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ValueRange, least, greatest, infinity, nan)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Covered::Work, steps, node)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Covered::Sum, terms, node)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Covered, most_work, longest_sum, values, refusals)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, ops, dtypes, trials, declared, only_compiles)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LedgerEntry, file, note, state, detail, digest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelRuns, runs, passed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(OutcomeCounts, pass, inconclusive, unchecked, unsupported, fault)

inline void to_json(Json& json, const OpCoverage& op) {
  json["all"] = op.all;
  for (const auto& [dtype, counts] : op.by_dtype) json[std::string(name_of(dtype))] = counts;
}
inline void from_json(const Json& json, OpCoverage& op) {
  for (const auto& cell : json.items())
    cell.value().get_to(cell.key() == "all" ? op.all : op.by_dtype[parse_dtype(cell.key())]);
}

/// Kernels are a list, because two labels that are not UTF-8 can be written alike, and keys must differ.
inline void to_json(Json& json, const Coverage& coverage) {
  json = {{"ops", coverage.ops},
          {"kernels", Json::array()},
          {"unlisted", coverage.unlisted},
          {"fusions", coverage.fusions.counts}};
  for (const auto& [label, runs] : coverage.kernels) json["kernels"].emplace_back(runs)["label"] = label;
}
inline void from_json(const Json& json, Coverage& coverage) {
  json.at("ops").get_to(coverage.ops);
  json.at("unlisted").get_to(coverage.unlisted);
  json.at("fusions").get_to(coverage.fusions.counts);
  for (const Json& kernel : json.at("kernels")) coverage.add_runs(kernel.at("label").get<std::string>(), kernel);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, cases, inexact_cases, verdicts, retries, bounds, worst_error, trials, next,
                                   done_ahead, coverage, shrinks, seconds, ledger, unfinished, request, gaps, covered,
                                   passed_over)

NLOHMANN_JSON_SERIALIZE_ENUM(Reach,
                             {{Reach::exotic, "exotic"}, {Reach::unusual, "unusual"}, {Reach::ordinary, "ordinary"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Impact, reach, verdict, wrong_elements, elements, is_slight, summary, case_text)

// A family is one flat object in the file, so the keys of its parts are read from, and written to, that same object.
namespace own_keys {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FamilyMember, id, first_case)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Family, id, verdict, ops, elements, hits, first_case, ledger_file, diagnosis,
                                   headline, baseline, seconds, title, impact)
}  // namespace own_keys

inline void to_json(Json& json, const FamilyMember& member) { own_keys::to_json(json = member.explanation, member); }
inline void from_json(const Json& json, FamilyMember& member) {
  own_keys::from_json(json, member);
  json.get_to(member.explanation);
}

inline void to_json(Json& json, const Family& family) {
  own_keys::to_json(json = family.explanation, family);
  json["variants"] = family.variants;
  json["reach"] = family.impact.reach;
}
inline void from_json(const Json& json, Family& family) {
  own_keys::from_json(json, family);
  json.get_to(family.explanation);
  json.at("variants").get_to(family.variants);
}

struct CampaignState {
  Json settings = Json::object();
  Progress progress;
};

namespace detail {

/// An id names a file, so it must not lead out of the folder.
inline void require_plain_id(const std::string& id) {
  require(!id.empty() && id.find_first_not_of("0123456789abcdef") == std::string::npos, "'{}' is no finding's id",
          printable(id));
}

}  // namespace detail

inline std::string state_text(const Json& settings, const Progress& progress) {
  Json state = progress;
  state.update({{"format", campaign_format_version},
                {"settings", settings},
                {"findings", progress.families},
                {"shortfalls", shortfalls(progress)}});
  return json_text(state);
}

inline CampaignState read_state(const std::filesystem::path& file) {
  Json json = parse_json(read_file(file), file.string());
  try {
    if (json.at("format").get<int>() == 2) detail::migrate_from_format_2(json);
    if (json.at("format").get<int>() == campaign_format_version) {
      CampaignState state{json.at("settings").get<Json::object_t>(), json};
      for (const Family& family : json.at("findings").get_to(state.progress.families)) {
        detail::require_plain_id(family.id);
        for (const FamilyMember& variant : family.variants) detail::require_plain_id(variant.id);
      }
      return state;
    }
  } catch (const std::exception& damage) {
    reject("{} is damaged: {:.300}", file.string(), damage.what());
  }
  reject("{} has format {}; this ulphound reads formats 2 to {}", file.string(), json.at("format").dump(),
         campaign_format_version);
}

}  // namespace ulphound
