// Brings the campaign.json of an earlier release up to date.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ulphound/oracle/accuracy.hpp"
#include "ulphound/run/trials/plan.hpp"
#include "ulphound/util/json.hpp"

namespace ulphound {

/// The trials that a campaign's settings ask for.
inline std::vector<std::string> trials_in(const Json& settings) {
  std::vector<std::string> trials = Trials{.same = settings.value("same", std::vector<std::string>())}.names();
  if (settings.contains("tier")) trials.push_back(settings.at("tier"));
  return trials;
}

namespace detail {

/// Format 2 kept a fault's conditions as words. Each becomes a condition of unknown kind, which equals only itself.
inline void migrate_explanation(Json& fault) {
  // `slight` marked a fault whose errors were within a hundredth. A severity covers 64 times its error.
  const bool is_slight = fault.value("slight", false);
  fault.emplace("severity", is_slight ? "wrong_values" : "stop");
  fault.emplace("max_error", is_slight ? 0.01 / 64 : ErrorStats::unbounded);
  for (const char* key : {"triggers", "features", "gist"}) {
    for (Json& words : fault.at(key)) words = {{"name", words.get<std::string>()}};
  }
  // Its rules for grouping are gone, so two of its faults are one only if all that those rules read is the same.
  Json all = Json::array();
  for (const char* key : {"wrong_kernels", "site", "triggers", "extent", "overrun", "scratch"})
    all.push_back(fault.at(key));
  fault["signature"] = {{"site", all.dump(-1, ' ', false, Json::error_handler_t::replace)},
                        {"symptom", fault.at("raises") ? "raised" : "any"},
                        {"conditions", fault.at("gist")},
                        {"size_class", 0},
                        {"diagnosis", fault.value("diagnosis", "")}};
  fault.update({{"occasion", ""}, {"wrong_sources", Json::array()}});
}

inline void migrate_from_format_2(Json& state) {
  // The first releases lacked these, and counted `unchecked` as a check.
  const Json none = Json::array();
  state.emplace("request", Json{{"ops", none},
                                {"dtypes", none},
                                {"trials", trials_in(state.at("settings"))},
                                {"declared", Json::object()},
                                {"only_compiles", true}});
  state.emplace("gaps", none);
  state.emplace("covered", Json{{"most_work", {{"steps", 0}, {"node", ""}}},
                                {"longest_sum", {{"terms", 0}, {"node", ""}}},
                                {"values", {{"least", 0}, {"greatest", 0}, {"infinity", false}, {"nan", false}}},
                                {"refusals", Json::object()}});
  state.emplace("worst_error", Json{{"ulps", 0}, {"share", 0}});
  for (Json& entry : state.at("ledger")) entry.emplace("digest", "");

  state.at("coverage")["fusions"] = Json::object();
  state.update({{"format", 3}, {"passed_over", 0}});
  for (Json& family : state.at("findings")) {
    family["title"] = family.at("headline");
    family["impact"] = {{"reach", family.at("by_layout") ? "exotic" : "unusual"},
                        {"verdict", family.at("verdict")},
                        {"wrong_elements", 0},
                        {"elements", 0},
                        {"is_slight", false},
                        {"summary", "An earlier release found it, and did not look for it in ordinary use."},
                        {"case_text", ""}};
    migrate_explanation(family);
    std::ranges::for_each(family.at("variants"), migrate_explanation);
  }
}

}  // namespace detail
}  // namespace ulphound
