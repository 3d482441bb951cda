// How far the cases that passed went, in size and in value, and what was refused: what a green result stands for.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ulphound/graph/infer.hpp"
#include "ulphound/run/result.hpp"

namespace ulphound {

struct Covered {
  // Each is a measure, and the node that has it. Ties go by the node's text, so the order of the cases does not matter.
  struct Work {
    double steps = 0;
    std::string node{};
    auto operator<=>(const Work&) const = default;
  };
  struct Sum {
    double terms = 0;
    std::string node{};
    auto operator<=>(const Sum&) const = default;
  };

  static constexpr std::size_t most_refusals = 200;

  Work most_work{};
  Sum longest_sum{};
  ValueRange values{};
  std::map<std::string, Index> refusals{};  ///< By the backend's message, with N for each number.

  static Covered of_a_pass(const Graph& graph, const OpTable& ops, const ValueRange& values) {
    Covered covered{.values = values};
    for (const Node& node : graph.nodes) {
      if (node.is_leaf() || graph.type(node.result()).count() == 0) continue;
      const Inferred inferred = infer_node(graph, node, ops);
      const auto terms = static_cast<double>(inferred.terms);
      if (inferred.work() < covered.most_work.steps && terms < covered.longest_sum.terms) continue;
      std::vector<std::string> types;
      for (const ValueId id : node.operands) types.push_back(id == omitted ? "_" : to_string(graph.type(id)));
      const std::string text = fmt::format("{}({})", node.op, fmt::join(types, ", "));
      covered += {{inferred.work(), text}, {terms, text}};
    }
    return covered;
  }

  static Covered of_a_refusal(std::string_view message) {
    std::string reason;
    bool is_in_a_word = false;
    for (const char c : message.substr(0, std::min<std::size_t>(message.find('\n'), 80))) {
      const bool is_digit = c >= '0' && c <= '9';
      if (!is_digit || is_in_a_word) reason += c;
      if (is_digit && !is_in_a_word && !reason.ends_with('N')) reason += 'N';
      is_in_a_word = (c >= 'a' && c <= 'z') || (is_in_a_word && is_digit);
    }
    return {.refusals = {{printable(reason), 1}}};
  }

  Covered& operator+=(const Covered& other) {
    most_work = std::max(most_work, other.most_work);
    longest_sum = std::max(longest_sum, other.longest_sum);
    values += other.values;
    for (const auto& [reason, count] : other.refusals) {
      if (refusals.size() < most_refusals || refusals.contains(reason)) refusals[reason] += count;
    }
    return *this;
  }
};

}  // namespace ulphound
