// The ops and dtype combinations that the generator may draw, and the drawing of dtypes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/generate/settings.hpp"
#include "ulphound/graph/lower.hpp"
#include "ulphound/graph/op.hpp"

namespace ulphound::detail {

struct MenuEntry {
  const Op* op = nullptr;
  std::vector<Signature> signatures;
  bool by_expansion = false;  ///< The backend lacks the op, and may or may not have those that it is written with.

  bool is_binary_epilogue() const {
    return op->traits.elementwise && op->arity.max > 1 && !op->traits.converts && !by_expansion;
  }
};

struct Menu {
  std::vector<MenuEntry> entries;
  std::vector<Signature> supported;
  std::vector<std::string> whole_ops;
  bool rewrites_graphs = false;
  Index highest_rank = max_rank;

  bool has_kernels() const { return !std::ranges::all_of(entries, &MenuEntry::by_expansion); }

  bool has_epilogues() const { return std::ranges::any_of(entries, &MenuEntry::is_binary_epilogue); }

  /// Whether the backend has every op of the graph, once that is lowered. Throws InputError if it cannot be.
  bool covers(const Graph& graph, const OpTable& ops) const {
    const Graph plain = lowered(graph, ops, whole_ops).graph;
    return std::ranges::all_of(plain.nodes, [&](const Node& node) {
      const auto admits = [&](const Signature& each) {
        return each.admits(plain, node, plain.type(node.result()).dtype);
      };
      return plain.type(node.result()).rank() <= highest_rank &&
             (node.is_leaf() || std::ranges::any_of(supported, admits));
    });
  }
};

/// Indices and conditions have these dtypes, whatever the scope.
inline constexpr DTypeSet auxiliary_dtypes{i64, i32, boolean};

inline Support support_for_everything(const OpTable& ops) {
  Support support;
  for (const Op& op : ops) support.signatures.push_back({op.name, {DTypeSet::all()}, DTypeSet::all()});
  return support;
}

/// What the backend supports within the scope.
inline Menu make_menu(const OpTable& ops, const Support& support, const Scope& scope) {
  Menu menu{{}, support.signatures, {}, support.rewrites_graphs, support.highest_rank};
  // `--ops grad` alone asks for the gradients of all ops, so ops of weight 0 do not narrow the menu.
  const bool any_op =
      std::ranges::all_of(scope.ops, [&](const std::string& name) { return ops.at(name).traits.weight == 0; });
  for (const Op& op : ops) {
    const bool listed = std::ranges::count(support.signatures, op.name, &Signature::op) > 0;
    if (listed && op.expand != nullptr) menu.whole_ops.push_back(op.name);
    if (op.traits.weight == 0 || (!any_op && !contains(scope.ops, op.name))) continue;
    MenuEntry entry{&op, {}, !listed && op.expand != nullptr};
    if (entry.by_expansion) entry.signatures = {{op.name, {DTypeSet::all()}, DTypeSet::all()}};
    std::ranges::copy_if(support.signatures, std::back_inserter(entry.signatures), [&](const Signature& signature) {
      bool usable = signature.op == op.name && !signature.operands.empty();
      for (std::size_t slot = 0; usable && slot < op.arity.min; ++slot) {
        const DTypeSet dtypes = signature.operand(slot);
        usable = !(dtypes & scope.dtypes).empty() || (op.arity.min > 1 && (dtypes - auxiliary_dtypes).empty());
      }
      return usable;
    });
    if (!entry.signatures.empty()) menu.entries.push_back(std::move(entry));
  }
  return menu;
}

/// Favours the dtypes that kernels are most often written for, and those of weights where an op takes them. The set is
/// not empty.
inline DType draw_dtype(Random& random, DTypeSet from) {
  constexpr std::array common{18, 90, 27, 30, 6, 6, 9, 12, 21, 21, 3};
  const std::vector<DType> members = from.members();
  return members[random.weighted(map_each(members, [&](DType dtype) {
    return common_dtypes.has(dtype) ? common[static_cast<std::size_t>(dtype)] : storage_dtypes.has(dtype) ? 30 : 1;
  }))];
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
