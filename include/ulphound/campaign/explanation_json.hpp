// A fault's explanation as JSON. The names here are part of campaign.json's format.
#pragma once

#include <string>
#include <vector>

#include "ulphound/triage/case_header.hpp"
#include "ulphound/util/json.hpp"

namespace ulphound {

inline void to_json(Json& json, DType dtype) { json = name_of(dtype); }
inline void from_json(const Json& json, DType& dtype) { dtype = parse_dtype(json.get<std::string>()); }

inline void to_json(Json& json, Verdict verdict) { json = name_of(verdict); }
inline void from_json(const Json& json, Verdict& verdict) { verdict = detail::parse_verdict(json); }

inline void to_json(Json& json, const DTypeSet& dtypes) { json = dtypes.members(); }
inline void from_json(const Json& json, DTypeSet& dtypes) {
  for (const DType dtype : json.get<std::vector<DType>>()) dtypes = dtypes | DTypeSet{dtype};
}

NLOHMANN_JSON_SERIALIZE_ENUM(Severity::Kind, {{Severity::Kind::wrong_values, "wrong_values"},
                                              {Severity::Kind::stray_access, "stray_access"},
                                              {Severity::Kind::stop, "stop"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Access, {{Access::unknown, "unknown"}, {Access::read, "read"}, {Access::write, "write"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Harm::Place, {{Harm::Place::unknown, "unknown"},
                                           {Harm::Place::before_start, "before_start"},
                                           {Harm::Place::past_end, "past_end"},
                                           {Harm::Place::input, "input"},
                                           {Harm::Place::gap, "gap"},
                                           {Harm::Place::padding, "padding"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Condition::Kind, {{Condition::Kind::unknown, "unknown"},
                                               {Condition::Kind::op, "op"},
                                               {Condition::Kind::attribute, "attribute"},
                                               {Condition::Kind::optional_operand, "optional_operand"},
                                               {Condition::Kind::hidden_operand, "hidden_operand"},
                                               {Condition::Kind::broadcast, "broadcast"},
                                               {Condition::Kind::varies, "varies"},
                                               {Condition::Kind::extent, "extent"},
                                               {Condition::Kind::attribute_extent, "attribute_extent"},
                                               {Condition::Kind::rank, "rank"},
                                               {Condition::Kind::empty_axis, "empty_axis"},
                                               {Condition::Kind::dtype, "dtype"},
                                               {Condition::Kind::chosen_layout, "chosen_layout"},
                                               {Condition::Kind::channels_last, "channels_last"},
                                               {Condition::Kind::permuted, "permuted"},
                                               {Condition::Kind::blocked, "blocked"},
                                               {Condition::Kind::gaps, "gaps"},
                                               {Condition::Kind::negative_stride, "negative_stride"},
                                               {Condition::Kind::offset, "offset"},
                                               {Condition::Kind::zero_stride, "zero_stride"},
                                               {Condition::Kind::unit_axis_stride, "unit_axis_stride"},
                                               {Condition::Kind::read_again, "read_again"},
                                               {Condition::Kind::option, "option"},
                                               {Condition::Kind::nan, "nan"},
                                               {Condition::Kind::infinite, "infinite"},
                                               {Condition::Kind::particular_values, "particular_values"},
                                               {Condition::Kind::history, "history"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Condition::Place, {{Condition::Place::none, "none"},
                                                {Condition::Place::operand, "operand"},
                                                {Condition::Place::optional_operand, "optional_operand"},
                                                {Condition::Place::result, "result"},
                                                {Condition::Place::hidden_result, "hidden_result"}})
NLOHMANN_JSON_SERIALIZE_ENUM(FaultSignature::Symptom, {{FaultSignature::Symptom::any, "any"},
                                                       {FaultSignature::Symptom::imprecision, "imprecision"},
                                                       {FaultSignature::Symptom::wrong_values, "wrong_values"},
                                                       {FaultSignature::Symptom::stray_read, "stray_read"},
                                                       {FaultSignature::Symptom::stray_write, "stray_write"},
                                                       {FaultSignature::Symptom::dirty_padding, "dirty_padding"},
                                                       {FaultSignature::Symptom::crash, "crash"},
                                                       {FaultSignature::Symptom::hang, "hang"},
                                                       {FaultSignature::Symptom::raised, "raised"},
                                                       {FaultSignature::Symptom::named_failure, "named_failure"}})

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Harm, access, place)

namespace all_keys {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Condition, kind, op_kind, fused, place, slot, name, number, dtypes)
}

/// A condition uses few of its members, and the others are left out.
inline void to_json(Json& json, const Condition& condition) {
  Json whole;
  Json blank;
  all_keys::to_json(whole, condition);
  all_keys::to_json(blank, Condition{});
  json = Json::object();
  for (const auto& member : whole.items()) {
    if (member.value() != blank[member.key()]) json[member.key()] = member.value();
  }
}
inline void from_json(const Json& json, Condition& condition) { all_keys::from_json(json, condition); }

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FaultSignature, site, symptom, conditions, size_class, diagnosis)

namespace own_keys {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Explanation, indifferent, occasion, right_kernels, wrong_kernels, wrong_sources,
                                   triggers, features, extent, raises, signature)
}

/// Of the needs, only the words are kept.
inline void to_json(Json& json, const Explanation& explanation) {
  own_keys::to_json(json, explanation);
  json["needs"] = map_each(explanation.needs, std::mem_fn(&Need::words));
  json["severity"] = explanation.severity.kind;
  json["max_error"] = explanation.severity.excess;
}
inline void from_json(const Json& json, Explanation& explanation) {
  own_keys::from_json(json, explanation);
  for (const Json& words : json.at("needs")) explanation.needs.push_back({{}, words});
  explanation.severity = {json.at("severity"), json.at("max_error")};
}

}  // namespace ulphound
