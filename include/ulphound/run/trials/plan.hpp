// Which trials a campaign asks of each case. That depends on the case and its index, and on nothing else.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ulphound/run/trials/invalid.hpp"
#include "ulphound/run/trials/variants.hpp"

namespace ulphound {

enum class Tier : std::uint8_t { ordinary, invalid, huge };

struct TrialPlan {
  bool stale_caches = true;       ///< One ordinary case in 25 runs after variants of itself.
  std::vector<std::string> same;  ///< Bitwise properties, for every case.
  Tier tier = Tier::ordinary;
  Index huge_elements = Index{1} << 31;

  void apply(Case& which, Index index, const OpTable& ops) const {
    Random random(mix(hash_text("trials"), static_cast<std::uint64_t>(index)));
    const auto ask = [&](const char* option, std::vector<std::string> choices, const auto& applies) {
      random.shuffle(choices);
      const auto choice = std::ranges::find_if(choices, applies);
      if (choice != choices.end()) which.options[option] = *choice;
    };
    ask_for_same(which, same);
    if (tier == Tier::huge) {
      which.options[huge_option] = std::to_string(huge_elements);
      for (Value& value : which.graph.values) value.layout = {};
    } else if (tier == Tier::invalid) {
      ask(invalid_option, invalid_choices,
          [&](const std::string& kind) { return !detail::breaches_of(which.graph, kind, ops).empty(); });
    } else if (stale_caches && random.chance(0.04) && which.graph.leaf_elements() < 1 << 18) {
      ask(after_option, after_choices,
          [&](const std::string& change) { return !detail::variants_of(which.graph, change, ops).empty(); });
    }
  }
};

}  // namespace ulphound
