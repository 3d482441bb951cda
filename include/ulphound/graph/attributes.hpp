// A node's attributes, and their link to the typed fields of an op.
//
// An op lists its fields once, in `attributes(visit)`. Reading, writing and shrinking all come from that list.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "ulphound/core/shape.hpp"

namespace ulphound {

using Attribute = std::variant<Index, double, std::string, Ints, std::vector<double>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// How an attribute's numbers relate to the axes of the tensors, so that they can follow when a case shrinks.
enum class Role : std::uint8_t {
  plain,
  axes,      ///< Each number names an axis of the first operand.
  extents,   ///< A shape, or its last axes.
  per_axis,  ///< A number for each of the last axes.
  pads,      ///< `per_axis` twice: all the starts, then all the ends.
};

struct AttributeSpec {
  std::string name;
  Role role = Role::plain;
  std::optional<Attribute> fallback;
};

namespace detail {

template <class Field>
void read_field(std::string_view name, const Attribute& given, Field& field) {
  const auto* integer = std::get_if<Index>(&given);
  if constexpr (std::is_same_v<Field, bool>) {
    require(integer != nullptr && (*integer == 0 || *integer == 1), "{} must be 0 or 1", name);
    field = *integer == 1;
  } else if constexpr (requires { field.has_value(); }) {
    read_field(name, given, field.emplace());
  } else if (const auto* exact = std::get_if<Field>(&given)) {
    field = *exact;
  } else if constexpr (std::is_same_v<Field, double>) {
    require(integer != nullptr, "{} must be a number", name);
    field = static_cast<double>(*integer);
  } else if constexpr (std::is_same_v<Field, std::vector<double>>) {
    const auto* integers = std::get_if<Ints>(&given);
    require(integers != nullptr, "{} must be a list of numbers", name);
    field.assign(integers->begin(), integers->end());
  } else if constexpr (std::is_same_v<Field, Ints>) {
    reject("{} must be a list of integers, such as [1,2]", name);
  } else {
    reject("{} must be {}", name, std::is_same_v<Field, Index> ? "an integer" : "a quoted string");
  }
}

template <class Field>
std::optional<Attribute> field_value(const Field& field) {
  if constexpr (std::is_same_v<Field, bool>) {
    return Index{field ? 1 : 0};
  } else if constexpr (requires { field.has_value(); }) {
    return field ? field_value(*field) : std::nullopt;
  } else {
    return field;
  }
}

template <class OpType, class Visit>
void visit_fields(OpType& op, const Visit& visit) {
  const auto with_role = [&](std::string_view name, auto& field, Role role = Role::plain) { visit(name, field, role); };
  if constexpr (requires { op.attributes(with_role); }) op.attributes(with_role);
}

/// Each attribute of `op`, with its present value as the fallback.
template <class OpType>
std::vector<AttributeSpec> attribute_specs(OpType op = {}) {
  std::vector<AttributeSpec> specs;
  visit_fields(op, [&](std::string_view name, auto& field, Role role) {
    specs.push_back({std::string(name), role, field_value(field)});
  });
  return specs;
}

}  // namespace detail

/// The typed form of a node's attributes: `attributes_as<Conv>(node.attributes).strides`.
template <class OpType>
OpType attributes_as(const Attributes& given) {
  OpType op;
  detail::visit_fields(op, [&](std::string_view name, auto& field, Role) {
    if (const auto found = given.find(name); found != given.end()) detail::read_field(name, found->second, field);
  });
  return op;
}

/// The attributes of `op` that are not at their defaults.
template <class OpType>
Attributes attributes_of(const OpType& op) {
  static const std::vector<AttributeSpec> defaults = detail::attribute_specs<OpType>();
  Attributes attributes;
  std::size_t i = 0;
  for (AttributeSpec& spec : detail::attribute_specs(op)) {
    if (spec.fallback != defaults[i++].fallback && spec.fallback) attributes[spec.name] = std::move(*spec.fallback);
  }
  return attributes;
}

}  // namespace ulphound
