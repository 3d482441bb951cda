// Results, findings and a campaign's progress as JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "ulphound/run/finding.hpp"
#include "ulphound/run/progress.hpp"

namespace ulphound::detail {

using Json = nlohmann::ordered_json;

inline constexpr int campaign_format_version = 1;

/// Text from a backend need not be UTF-8.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

inline Verdict parse_verdict(const std::string& name) {
  const auto* found = std::ranges::find(verdict_names, name);
  require(found != verdict_names.end(), "unknown verdict '{}'", name);
  return static_cast<Verdict>(found - verdict_names.begin());
}

inline Json json_of(const VerdictCounts& counts) {
  Json json = Json::object();
  for (std::size_t i = 0; i < verdict_names.size(); ++i)
    json[std::string(verdict_names[i])] = counts[static_cast<Verdict>(i)];
  return json;
}

inline Json json_of(const Tally& tally) {
  return {{"exact", tally.exact}, {"tight", tally.tight}, {"wide", tally.wide}};
}

inline Json json_of(const Result& result) {
  Json kernels = Json::array();
  for (const Step& step : result.is_fault() ? result.suspects : result.steps) kernels.push_back(step.label());
  return {{"verdict", name_of(result.verdict)},
          {"message", result.message},
          {"kernels", kernels},
          {"bounds", json_of(result.tally)},
          {"buffer", result.buffer},
          {"signal", result.evidence.signal},
          {"stderr", result.evidence.standard_error},
          {"backtrace", result.evidence.backtrace},
          {"attachments", result.evidence.attachments},
          {"trials", result.trials}};
}

inline Json json_of(const Explanation& explanation) {
  return {{"needs", explanation.needs},
          {"indifferent", explanation.indifferent},
          {"right_kernels", explanation.right_kernels},
          {"wrong_kernels", explanation.wrong_kernels},
          {"triggers", explanation.triggers},
          {"features", explanation.features}};
}

inline Json json_of(const Finding& finding) {
  Json json{{"format", campaign_format_version},
            {"id", finding.id},
            {"backend", finding.backend},
            {"ops", finding.shrunk.graph.op_count()},
            {"elements", finding.shrunk.graph.leaf_elements()},
            {"replays", {{"runs", finding.rate.runs}, {"failures", finding.rate.failures}}}};
  json.update(json_of(finding.result));
  json["diagnosis"] = finding.diagnosis;
  json.update(json_of(finding.explanation));
  return json;
}

inline Json json_of(const Family& family) {
  return {{"id", family.id},
          {"verdict", name_of(family.verdict)},
          {"ops", family.ops},
          {"elements", family.elements},
          {"hits", family.hits},
          {"first_case", family.first_case},
          {"diagnosis", family.diagnosis}};
}

/// The counts, which `fuzz --json` prints too.
inline Json json_of(const Progress& progress) {
  return {{"cases", progress.cases},
          {"inexact_cases", progress.inexact_cases},
          {"verdicts", json_of(progress.verdicts)},
          {"retries", json_of(progress.retries)},
          {"bounds", json_of(progress.elements)},
          {"trials", progress.trials}};
}

inline Progress progress_from(const Json& json) {
  Progress progress;
  json.at("cases").get_to(progress.cases);
  json.at("inexact_cases").get_to(progress.inexact_cases);
  for (const auto& each : json.at("verdicts").items())
    each.value().get_to(progress.verdicts[parse_verdict(each.key())]);
  for (const auto& each : json.at("retries").items()) each.value().get_to(progress.retries[parse_verdict(each.key())]);
  const Json& bounds = json.at("bounds");
  progress.elements = {bounds.at("exact"), bounds.at("tight"), bounds.at("wide")};
  if (json.contains("trials")) json.at("trials").get_to(progress.trials);
  json.at("next").get_to(progress.next);
  json.at("done_ahead").get_to(progress.done_ahead);
  for (const Json& each : json.at("findings")) {
    Family& family = progress.families.emplace_back();
    family.verdict = parse_verdict(each.at("verdict"));
    each.at("id").get_to(family.id);
    each.at("ops").get_to(family.ops);
    each.at("elements").get_to(family.elements);
    each.at("hits").get_to(family.hits);
    each.at("first_case").get_to(family.first_case);
    each.at("ledger_file").get_to(family.ledger_file);
    family.diagnosis = each.value("diagnosis", "");
    each.at("needs").get_to(family.explanation.needs);
    each.at("indifferent").get_to(family.explanation.indifferent);
    each.at("right_kernels").get_to(family.explanation.right_kernels);
    each.at("wrong_kernels").get_to(family.explanation.wrong_kernels);
    each.at("triggers").get_to(family.explanation.triggers);
    each.at("features").get_to(family.explanation.features);
  }
  return progress;
}

}  // namespace ulphound::detail
