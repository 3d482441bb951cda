// Results and findings as JSON: what `--json` prints, and what finding.json holds.
#pragma once

#include "ulphound/campaign/json.hpp"
#include "ulphound/triage/wrong_map.hpp"

namespace ulphound {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FailureRate, runs, failures)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WrongElement, at, actual, allowed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WrongCoordinates, count, runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WrongMap, output, dtype, shape, wrong, width, cell_width, cell_height, rows, axes,
                                   samples)

inline void to_json(Json& json, const Result& result) {
  json = {{"verdict", result.verdict},
          {"message", result.message},
          {"kernels", map_each(result.is_fault() ? result.suspects : result.steps, std::mem_fn(&Step::label))},
          {"bounds", result.tally},
          {"worst_error", result.error},
          {"probes", result.probes},
          {"buffer", result.buffer},
          {"harm", result.harm},
          {"signal", result.evidence.signal},
          {"stderr", result.evidence.standard_error},
          {"backtrace", result.evidence.backtrace},
          {"attachments", result.evidence.attachments},
          {"trials", result.trials}};
}

inline Json json_of(const Finding& finding, const OpTable& ops) {
  Json json = {{"format", campaign_format_version},
               {"title", title_of(finding)},
               {"reach", finding.reach()},
               {"impact", impact_of(finding, ops)},
               {"crash_frame", finding.crash_frame},
               {"id", finding.id},
               {"backend", finding.backend},
               {"ops", finding.shrunk.graph.op_count()},
               {"elements", finding.shrunk.graph.leaf_elements()},
               {"replays", finding.rate},
               {"diagnosis", finding.diagnosis},
               {"baseline", finding.baseline},
               {"earlier_cases", finding.earlier.size()}};
  json.update(finding.result);
  json.update(finding.explanation);
  return json;
}

}  // namespace ulphound
