// One thing that may be true of a case, and that a fault may need: "operand 1 of a convolution has gaps".
//
// A condition names kinds of ops and places of operands, never a case's own values, so two cases can be compared by
// their conditions. All of triage works on these values. wording.hpp puts them into sentences.
#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "ulphound/core/dtype.hpp"
#include "ulphound/util/error.hpp"

namespace ulphound {

struct Condition {
  enum class Kind : std::uint8_t {
    unknown,  ///< From a folder of an earlier release, which kept only words. `name` has them.
    // Of a node.
    op,         ///< It is the op `name`, and not a plainer one of its kind.
    attribute,  ///< It sets the attribute `name`.
    optional_operand,
    hidden_operand,  ///< It reads a value that the backend need not store. If the node is `fused`, that is a fusion.
    // Of a value's shape.
    broadcast,
    varies,  ///< A broadcast operand is not broadcast along axis `number`. Kernels have a path for each pattern.
    extent,  ///< Axis `number` is longer than 1. Here and in `varies`, 2 stands for every inner axis.
    attribute_extent,
    rank,  ///< It is `number` or more.
    empty_axis,
    // Of a value's storage.
    dtype,  ///< It is one of `dtypes`.
    chosen_layout,
    channels_last,
    permuted,
    blocked,
    gaps,
    negative_stride,
    offset,
    zero_stride,
    unit_axis_stride,  ///< An axis of size 1 has a stride that no packing would give it.
    // Of the whole case.
    read_again,  ///< A node reads an output.
    option,      ///< It sets the option `name`.
    nan,
    infinite,
    particular_values,  ///< Ordinary data will not do.
    history,            ///< Earlier cases ran in the same worker.
  };
  enum class Place : std::uint8_t { none, operand, optional_operand, result, hidden_result };

  Kind kind = Kind::unknown;
  std::string op_kind{};  ///< Of the node, as Traits::kind.
  bool fused = false;     ///< The node is elementwise and reads a hidden value, so it may run inside the kernel before.
  Place place = Place::none;
  Index slot = 0;  ///< Of an operand. It makes no difference which side of a fused op the other operand is on.
  std::string name{};
  Index number = 0;
  DTypeSet dtypes{};

  bool is_fusion() const { return kind == Kind::hidden_operand && fused; }
  bool is_layout() const { return kind >= Kind::chosen_layout && kind <= Kind::unit_axis_stride; }
  /// A layout that few callers use, and for which a library keeps no kernel of its own.
  bool is_odd_layout() const { return kind >= Kind::gaps && kind <= Kind::unit_axis_stride; }
  /// An empty axis, or a rank that no image has. A library sends all such tensors down one path.
  bool is_corner() const { return kind == Kind::empty_axis || (kind == Kind::rank && number > 5); }
  /// One fault shrinks to many shapes, so sizes say little of which fault it is.
  bool is_size() const { return kind >= Kind::extent && kind <= Kind::rank && !is_corner(); }
  bool is_special_value() const { return kind == Kind::nan || kind == Kind::infinite; }

  auto operator<=>(const Condition&) const = default;
};

using Conditions = std::set<Condition>;

/// Dtypes that kernels mostly treat alike have one name here.
inline std::string_view family_name(DType dtype) {
  if (dtype == f32 || dtype == f64 || dtype == boolean) return name_of(dtype);
  if (is_block(dtype)) return "a block format";
  if (storage_dtypes.has(dtype)) return is_float(dtype) ? name_of(dtype) : "a 4-bit integer";
  if (is_float(dtype)) return is_half(dtype) ? "a 16-bit float" : "an 8-bit float";
  return is_byte(dtype)         ? "an 8-bit integer"
         : bits_of(dtype) == 16 ? "a 16-bit integer"
         : is_signed(dtype)     ? "a wide integer"
                                : "a wide unsigned integer";
}

inline DTypeSet family_of(DType dtype) {
  DTypeSet family;
  for (const DType other : DTypeSet::all().members()) {
    if (family_name(other) == family_name(dtype)) family = family | DTypeSet{other};
  }
  return family;
}

/// The name of a condition in a case file's field `triggers`. It is part of the ledger's format, and never changes.
inline std::string field_name(const Condition& condition) {
  using enum Condition::Kind;
  using Place = Condition::Place;
  const auto& [kind, op_kind, fused, place, slot, name, number, dtypes] = condition;
  const std::string node = (fused ? "fused " : "") + op_kind;
  const std::string value = place == Place::result          ? "result"
                            : place == Place::hidden_result ? "hidden result"
                            : fused                         ? node + " operand"
                                                            : fmt::format("{} operand {}", node, slot + 1);
  switch (kind) {
    case unknown: return name;
    case op: return node + " is " + name;
    case attribute: return node + " has " + name;
    case optional_operand: return node + " has an optional operand";
    case hidden_operand: return node + " reads a hidden value";
    case broadcast: return value + " is broadcast";
    case varies:
    case extent: return number < 2 ? fmt::format("{} axis {} > 1", value, number) : value + " an inner axis > 1";
    case attribute_extent: return fmt::format("{} {} > 1", node, name);
    case rank: return fmt::format("rank {} or more", number);
    case empty_axis: return "an empty axis";
    case dtype: return fmt::format("{} is {}", value, family_name(dtypes.members().front()));
    case chosen_layout: return value + " in the library's layout";
    case channels_last: return value + " channels-last";
    case permuted: return value + " permuted";
    case blocked: return value + " blocked";
    case gaps: return value + " with gaps";
    case negative_stride: return value + " with a negative stride";
    case offset: return value + " with an offset";
    case zero_stride: return value + " with a zero stride";
    case unit_axis_stride: return value + " with an odd stride on an axis of size 1";
    case read_again: return "an output that is read again";
    case option: return "option " + name;
    case nan: return "a NaN";
    case infinite: return "an infinity";
    case particular_values: return "particular values";
    case history: return "does not recur";
  }
  return name;
}

}  // namespace ulphound
