// A fault's needs as clauses of a sentence. Nothing reads these back, so they may change freely.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "ulphound/triage/explanation.hpp"
#include "ulphound/triage/features.hpp"
#include "ulphound/util/strings.hpp"

namespace ulphound::detail {

/// "a", "a and b", or "a, b and c". Items that are themselves long are parted by a comma throughout.
inline std::string in_a_series(const std::vector<std::string>& items) {
  if (items.size() < 2) return items.empty() ? "" : items.front();
  const bool is_nested =
      std::ranges::any_of(items, [](const std::string& item) { return item.find(' ') != item.npos; });
  return fmt::format("{}{} and {}", fmt::join(items.begin(), items.end() - 1, ", "),
                     is_nested && items.size() > 2 ? "," : "", items.back());
}

/// A clause about values, without its subject. `{}` stands for that, and `{is}` and `{has}` agree with it.
inline std::string pattern_for(const Feature& feature, const Case& which) {
  using enum Condition::Kind;
  const Graph& graph = which.graph;
  const std::string& name = feature.condition.name;
  const auto op_name = [&](Index node) { return graph.nodes[node].op; };
  switch (feature.condition.kind) {
    case op: return fmt::format("the op is {}", name);
    case attribute:
      return graph.op_count() == 1 ? name + " is set" : fmt::format("{} sets {}", op_name(feature.node), name);
    case attribute_extent: return fmt::format("{} has a number over 1", name);
    case optional_operand: return "{} {is} given";
    case hidden_operand:
      if (!feature.condition.fused) return "{} {is} left to the library";
      if (op_name(feature.node) == op_name(graph.producer(feature.value)))
        return fmt::format("the second {} is fused into the first", op_name(feature.node));
      return fmt::format("{} is fused into {}", op_name(feature.node), op_name(graph.producer(feature.value)));
    case broadcast: return "{} {is} broadcast";
    case varies: return fmt::format("axis {} of {{}} is not broadcast", feature.axis);
    case rank: return fmt::format("the rank is at least {}", feature.condition.number);
    case empty_axis: return "{} {is} empty";
    case dtype: return fmt::format("{{}} {{is}} {}", name_of(graph.type(feature.value).dtype));
    case chosen_layout: return "the library chooses the layout of {}";
    case channels_last: return "{} {is} channels-last";
    case permuted: return "{} {is} transposed";
    case blocked: return "{} {is} blocked";
    case gaps: return "{} {has} gaps";
    case negative_stride: return "{} {has} a negative stride";
    case offset: return "{} {has} an offset";
    case zero_stride: return "{} {has} a stride of 0";
    case unit_axis_stride: return "{} {has} an odd stride on an axis of size 1";
    case read_again: return "another op reads {}";
    case option: return fmt::format("{}={}", name, which.options.at(name));
    case nan: return "the data holds a NaN";
    case infinite: return "the data holds an infinity";
    default: return field_name(feature.condition);
  }
}

/// Says each thing once, of all the values that it holds for: "a and b have gaps".
template <class Subject>
std::vector<Need> clauses_for(const std::vector<Feature>& features, const Case& which, const Subject& subject_of) {
  std::vector<Need> clauses;
  std::map<std::string, std::vector<std::string>> subjects;
  for (const Feature& feature : features) {
    const std::string pattern = pattern_for(feature, which);
    if (std::ranges::count(clauses, pattern, &Need::words) == 0) clauses.push_back({feature.condition, pattern});
    if (feature.value != omitted && !contains(subjects[pattern], subject_of(feature)))
      subjects[pattern].push_back(subject_of(feature));
  }
  for (auto& [condition, words] : clauses) {
    const std::vector<std::string> names = subjects[words];
    const bool many = names.size() > 1;
    words = replaced(replaced(words, "{is}", many ? "are" : "is"), "{has}", many ? "have" : "has");
    if (!names.empty()) words = replaced(words, "{}", in_a_series(names));
  }
  return clauses;
}

/// With the names that the case gives its values. What matters most comes first, and sizes last.
inline std::vector<Need> needs_in_words(std::vector<Feature> needs, const Case& which) {
  std::ranges::stable_partition(needs, [](const Feature& need) { return !need.condition.is_size(); });
  const auto name_of_value = [&](const Feature& need) { return which.graph.values[need.value].name; };
  // A clause for each long axis would drown the others, so each value's are said together.
  std::vector<Need> sizes;
  for (const Feature& need : needs) {
    if (need.condition.kind != Condition::Kind::extent) continue;
    Shape least(which.graph.shape(need.value).size(), 1);
    for (const Feature& other : needs) {
      if (other.condition.kind == need.condition.kind && other.value == need.value)
        least[other.axis] = which.graph.shape(need.value)[other.axis];
    }
    const std::string words = fmt::format("{} is at least {}", name_of_value(need), to_string(least));
    if (std::ranges::count(sizes, words, &Need::words) == 0) sizes.push_back({need.condition, words});
  }
  // Those shapes show the rank too.
  std::erase_if(needs, [&](const Feature& need) {
    return need.condition.kind == Condition::Kind::extent ||
           (need.condition.kind == Condition::Kind::rank && need.condition.is_size() && !sizes.empty());
  });
  std::ranges::stable_partition(needs,
                                [](const Feature& need) { return need.condition.kind != Condition::Kind::varies; });
  std::vector<Need> clauses = clauses_for(needs, which, name_of_value);
  clauses.insert(clauses.end(), sizes.begin(), sizes.end());
  return clauses;
}

/// The chief triggers, for a title: at most two, and with each value called by the part that it plays.
inline std::string occasion_in_words(std::vector<Feature> triggers, const Case& which) {
  using enum Condition::Kind;
  // The title has named the ops, and says if they are fused.
  std::erase_if(triggers, [](const Feature& each) {
    return each.condition.is_fusion() || each.condition.is_size() ||
           contains(std::array{op, varies, chosen_layout}, each.condition.kind);
  });
  std::ranges::stable_partition(
      triggers, [](const Feature& each) { return each.condition.is_layout() || each.condition.is_corner(); });
  // That an optional operand is given goes without saying, if more is said of it.
  std::erase_if(triggers, [&, all = triggers](const Feature& each) {
    return each.condition.kind == optional_operand && std::ranges::count(all, each.value, &Feature::value) > 1;
  });
  std::vector<Need> clauses = clauses_for(triggers, which, [&](const Feature& each) -> std::string {
    if (!which.graph.is_leaf(each.value) && which.graph.producer(each.value) == each.node) return "the result";
    if (each.condition.fused) return "the fused operand";
    const Ints& operands = which.graph.nodes[each.node].operands;
    return operands.size() == 1
               ? "the input"
               : fmt::format("operand {}", std::ranges::find(operands, each.value) - operands.begin() + 1);
  });
  constexpr std::size_t longest = 60;
  clauses.resize(std::min<std::size_t>(
      clauses.size(), clauses.size() > 1 && clauses[0].words.size() + clauses[1].words.size() > longest ? 1 : 2));
  return in_a_series(map_each(clauses, std::mem_fn(&Need::words)));
}

}  // namespace ulphound::detail
