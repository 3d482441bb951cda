// The ops and dtype combinations that the generator may draw, and the drawing of dtypes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "ulphound/generate/settings.hpp"
#include "ulphound/graph/op.hpp"

namespace ulphound::detail {

struct MenuEntry {
  const Op* op = nullptr;
  std::vector<Signature> signatures;
};

using Menu = std::vector<MenuEntry>;

inline Support support_for_everything(const OpTable& ops) {
  Support support;
  for (const Op& op : ops) support.signatures.push_back({op.name, {DTypeSet::all()}, DTypeSet::all()});
  return support;
}

/// What the backend supports within the scope.
inline Menu make_menu(const OpTable& ops, const Support& support, const Scope& scope) {
  Menu menu;
  for (const Op& op : ops) {
    if (op.traits.weight == 0 || (!scope.ops.empty() && !contains(scope.ops, op.name))) continue;
    MenuEntry entry{&op, {}};
    for (Signature signature : support.signatures) {
      if (signature.op != op.name || signature.operands.empty()) continue;
      for (DTypeSet& set : signature.operands) set = set & scope.dtypes;
      bool usable = true;
      for (std::size_t slot = 0; slot < op.arity.min; ++slot) usable = usable && !signature.operand(slot).empty();
      if (usable) entry.signatures.push_back(std::move(signature));
    }
    if (!entry.signatures.empty()) menu.push_back(std::move(entry));
  }
  return menu;
}

/// Favours the dtypes that kernels are most often written for. The set is not empty.
inline DType draw_dtype(Random& random, DTypeSet from) {
  constexpr std::array<int, all_dtypes.size()> usual{6, 30, 9, 10, 2, 2, 3, 4, 7, 7, 1};
  std::vector<int> weights(usual.begin(), usual.end());
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= from.has(all_dtypes[i]) ? 1 : 0;
  return all_dtypes[random.weighted(weights)];
}

/// Chooses a node's dtypes one at a time. Each choice leaves the signatures that agree with it.
class DTypeChoice {
 public:
  explicit DTypeChoice(const MenuEntry& entry) {
    for (const Signature& signature : entry.signatures) open_.push_back(&signature);
  }

  DTypeSet for_operand(std::size_t slot) const {
    DTypeSet allowed;
    for (const Signature* signature : open_) allowed = allowed | signature->operand(slot);
    return allowed;
  }

  DTypeSet for_result() const {
    DTypeSet allowed;
    for (const Signature* signature : open_) allowed = allowed | signature->result;
    return allowed;
  }

  void fix(std::size_t slot, DType dtype) {
    std::erase_if(open_, [&](const Signature* signature) { return !signature->operand(slot).has(dtype); });
  }

 private:
  std::vector<const Signature*> open_;
};

}  // namespace ulphound::detail
