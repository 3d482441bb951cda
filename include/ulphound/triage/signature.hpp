// Builds a fault's signature: where it lies and what sets it off, in terms that all its shrunk cases share and other
// faults do not. docs/triage.md gives the rules in words.
//
// One fault shrinks to many cases: a kernel that ignores strides fails with gaps here and with blocks there. So each
// part of a signature is brought to one form, by experiment where it can be.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "ulphound/triage/ablation.hpp"
#include "ulphound/triage/explanation.hpp"

namespace ulphound::detail {

/// A framework may name no kernel but its backward pass, or the run as a whole. Then the ops tell faults apart.
inline bool blames_whole_graph(const Result& fault) {
  if (fault.suspects.empty()) return false;
  const Step& last = fault.suspects.back();
  return last.primitive.empty() && (last.kernel == gradient_op || last.nodes.empty());
}

/// A condition of some tensor, where all that matters is whether that is a fused or an optional operand.
inline Condition of_any_tensor(const Condition& condition, Condition::Kind kind) {
  const bool is_optional = condition.place == Condition::Place::optional_operand;
  return {.kind = kind,
          .fused = condition.fused,
          .place = is_optional ? Condition::Place::optional_operand : Condition::Place::none};
}

class SignatureBuilder {
 public:
  /// The ablation is of the fault that the tracker follows, which lies in `site`.
  SignatureBuilder(const Ablation& ablation, const FaultTracker& tracker, std::string site, const Severity& severity)
      : ablation_(ablation),
        failing_(ablation.base),
        tracker_(tracker),
        ops_(tracker.ops()),
        fault_(tracker.last()),
        severity_(severity),
        signature_{std::move(site)} {}

  /// The most telling kind of trigger makes the signature alone. What else a case needs beside it is incidental.
  FaultSignature build() && {
    if (const Feature* corner = find_need(&Condition::is_corner)) {
      signature_.conditions = {{corner->condition.kind}};
    } else if (fault_.harm.place == Harm::Place::padding) {
      signature_.symptom = Symptom::dirty_padding;
    } else if (const std::optional<Condition> layout = misread_layout()) {
      signature_.conditions = {*layout};
      if (is_site_narrow()) widen_site(*layout);
    } else if (const auto after = failing_.options.find(after_option); after != failing_.options.end()) {
      // A library has one cache for all its kernels.
      signature_ = {.site = "a cache", .conditions = {{.kind = Kind::history, .name = after->second}}};
    } else {
      sum_up_triggers();
    }
    if (blames_whole_graph(fault_)) {
      for (const Feature& op : ablation_.own_ops)
        signature_.conditions.insert({.kind = Kind::op, .name = op.condition.name});
    }
    return std::move(signature_);
  }

 private:
  using Kind = Condition::Kind;
  using Place = Condition::Place;
  using Symptom = FaultSignature::Symptom;

  const Feature* find_need(bool (Condition::*test)() const) const {
    const auto found = std::ranges::find_if(ablation_.needed, [&](const Feature& f) { return (f.condition.*test)(); });
    return found == ablation_.needed.end() ? nullptr : &*found;
  }

  /// Whether the library has named the kernel's source. Its builds for other instruction sets then fail at other
  /// sizes, so a size says little.
  bool is_site_narrow() const { return !fault_.suspects.empty() && !fault_.suspects.back().sources.empty(); }

  /// Some layouts go wrong before any kernel has them. The layout of a bias or the like is checked once for a whole
  /// primitive, if at all. And if a stride of 0 does harm only where the library lays out the result, that is where it
  /// was copied.
  void widen_site(const Condition& layout) {
    const auto is_chosen_result = [](const Feature& need) {
      return need.condition.kind == Kind::chosen_layout && need.condition.place == Place::result;
    };
    if (layout.place == Place::optional_operand) signature_.site = fault_.suspects.back().primitive;
    if (layout.kind == Kind::zero_stride && std::ranges::any_of(ablation_.needed, is_chosen_result))
      signature_.site = "the choice of a result's layout";
  }

  /// Whether the fault needs a value that another kernel made, in a layout that the case does not show.
  bool reads_unseen_layout() const {
    return is_site_narrow() && std::ranges::any_of(ablation_.needed, [&](const Feature& need) {
             return need.condition.kind == Kind::hidden_operand &&
                    !contains(fault_.suspects.back().nodes, failing_.graph.producer(need.value));
           });
  }

  /// The layout that the kernel takes, and cannot handle. It is `gaps` for a kernel that ignores strides altogether.
  std::optional<Condition> misread_layout() const {
    // Libraries keep no kernel for odd layouts, so one counts even if the library takes another kernel without it.
    std::vector<Feature> layouts = ablation_.triggers;
    std::ranges::copy_if(ablation_.steering, std::back_inserter(layouts),
                         [](const Feature& each) { return each.condition.is_odd_layout(); });
    std::erase_if(layouts, [](const Feature& each) {
      return !each.condition.is_layout() || each.condition.kind == Kind::chosen_layout;
    });
    std::optional<Condition> found;
    for (const Feature& layout : layouts) {
      const Condition general = of_any_tensor(layout.condition, generalised(layout));
      if ((general.is_odd_layout() || general.kind == Kind::blocked) && (!found || general < *found)) found = general;
    }
    // What a library chooses for itself, and no plain input stands in for, is blocked.
    return !found && reads_unseen_layout() ? Condition{Kind::blocked} : found;
  }

  Kind generalised(const Feature& layout) const {
    const Kind kind = layout.condition.kind;
    // A negative stride comes with an offset.
    if (kind == Kind::negative_stride && fails_laid_out(layout.value, std::nullopt, false)) return Kind::offset;
    // An odd stride on an axis of size 1 is a fault of its own, unless gaps do harm at the same size.
    const auto fails_with_gaps = [&](Index axis) {
      return fails_laid_out(layout.value, axis, false) ||
             (kind != Kind::unit_axis_stride && fails_laid_out(layout.value, axis, true));
    };
    if (kind == Kind::gaps ||
        std::ranges::any_of(first_integers(failing_.graph.type(layout.value).rank()), fails_with_gaps))
      return Kind::gaps;
    return kind;
  }

  /// Whether the fault shows with a value row-major but for a gap along one axis or, with none, an offset. With
  /// `makes_room`, the leaves' axes of size 1 first become 2.
  bool fails_laid_out(ValueId id, std::optional<Index> gapped, bool makes_room) const {
    Case roomy = failing_;
    for (const Knob& knob : knobs_of(roomy.graph, ops_)) {
      if (knob.in(roomy.graph) != 1) continue;
      if (makes_room)
        roomy = edited(roomy, [&](Case& c) { move_extent(c.graph, ops_, knob, 2); }, ops_).value_or(roomy);
      if (roomy.graph.type(id).count() == 1) tracker_.survives(roomy, with_extent(knob, 2, ops_));
    }
    if (makes_room) {
      with_seeded_data(Fill::Kind::small, 0)(roomy);
      // The larger case may fail for a reason of its own.
      const std::optional<Case> control = edited(roomy, with_layout(id, {}), ops_);
      if (!control || tracker_.look(*control) == Reproduction::seen) return false;
    }
    Value plain = roomy.graph.values[id];
    plain.layout = {};
    if (gapped && plain.type.shape[*gapped] == 1) return false;
    const Layout layout = varied(plain, [&](LayoutRecipe& recipe) {
      recipe.sort_row_major();
      recipe.offset = gapped ? 0 : 1;
      for (LayoutRecipe::Axis& level : recipe.axes) level = {level.axis, level.axis == gapped ? 1 : 0};
    });
    return tracker_.survives(roomy, with_layout(id, layout));
  }

  void sum_up_triggers() {
    Conditions& conditions = signature_.conditions;
    Conditions of_data;
    for (const Feature& trigger : ablation_.triggers) {
      if (const std::optional<Condition> general = in_general(trigger))
        (general->kind == Kind::dtype || general->is_special_value() ? of_data : conditions).insert(*general);
    }
    if (ablation_.needs_particular_values && of_data.empty() && (is_site_narrow() || !conditions.empty()))
      of_data.insert({Kind::particular_values});
    signature_.symptom = symptom();
    if (is_site_narrow()) narrow_down(of_data);
    const bool strays = signature_.symptom == Symptom::stray_read || signature_.symptom == Symptom::stray_write;
    const bool is_structural = std::ranges::any_of(conditions, [](const Condition& each) {
      return each.fused || each.kind == Kind::permuted || each.kind == Kind::read_again;
    });
    // A wrong element or an overrun may need some dtype or value only in order to be seen.
    // And whether an inaccurate function leaves its bounds depends on its argument.
    const bool has_triggers = !conditions.empty();
    const bool is_inaccurate = signature_.symptom == Symptom::imprecision && severity_.excess < 1e-3;
    if (is_inaccurate && is_site_narrow())
      std::erase_if(conditions, [](const Condition& each) { return each.kind == Kind::attribute; });
    if (is_inaccurate) of_data.erase({Kind::particular_values});
    if (!is_structural && !(strays && (is_site_narrow() || !conditions.empty()))) conditions.merge(of_data);
    if (!is_structural && !((strays || is_site_narrow()) && has_triggers)) signature_.size_class = size_class();
    if (!is_site_narrow()) return;
    if (const Op* fused = fused_op_at_fault()) {
      // Functions of one operand each have code of their own.
      signature_.site = fmt::format("a fused {}", fused->arity.min == 1 ? fused->name : fused->traits.kind);
      conditions = {{.kind = Kind::hidden_operand, .fused = true}};
    } else if (std::ranges::count(conditions, Kind::attribute, &Condition::kind) > 0) {
      // An attribute is handled anew in each direction of a primitive, while its check of layouts is shared.
      signature_.site += ", for " + fault_.suspects.back().primitive;
    }
  }

  /// Such a kernel is often chosen by an attribute, a fusion or a transpose, so one counts even where that hides
  /// whether it is a trigger. An option then only decides how the fault shows, as whether a stray write is caught as
  /// one.
  void narrow_down(Conditions& of_data) {
    Conditions& conditions = signature_.conditions;
    for (const Feature& feature : ablation_.features) {
      const bool is_set = feature.condition.kind == Kind::attribute && chooses_code(feature) &&
                          contains(fault_.suspects.back().nodes, feature.node);
      const bool is_needed = std::ranges::count(ablation_.needed, feature.condition, &Feature::condition) > 0;
      // An op for integers alone, whose dtype cannot be varied, shares its kernels with one for any dtype.
      const bool is_fixed_dtype = feature.condition.kind == Kind::dtype && feature.condition.place == Place::operand &&
                                  feature.condition.slot == 0 &&
                                  ops_.at(failing_.graph.nodes[feature.node].op).traits.is_product();
      if (is_fixed_dtype)
        of_data.insert({.kind = Kind::dtype, .place = Place::operand, .dtypes = feature.condition.dtypes});
      if (is_set || (is_needed && (feature.condition.is_fusion() || feature.condition.kind == Kind::permuted)))
        conditions.insert(*in_general(feature));
    }
    const auto has = [&](Kind kind) { return std::ranges::count(conditions, kind, &Condition::kind) > 0; };
    const auto drop = [&](Kind kind) {
      std::erase_if(conditions, [&](const Condition& each) { return each.kind == kind; });
    };
    // A kernel that misplaces a fused or a transposed tensor does so with any attributes, and may or may not stray.
    if (has(Kind::permuted) || has(Kind::hidden_operand)) {
      drop(Kind::attribute);
      if (has(Kind::permuted)) drop(Kind::broadcast);
      if (severity_.kind == Severity::Kind::stray_access && signature_.symptom == Symptom::crash)
        signature_.symptom = Symptom::wrong_values;
    }
    // One kernel may serve many ops, each by code of its own.
    for (const Feature& trigger : conditions.empty() ? ablation_.triggers : std::vector<Feature>()) {
      if (trigger.condition.kind == Kind::op) conditions.insert({.kind = Kind::op, .name = trigger.condition.name});
    }
    if (std::ranges::count(conditions, Kind::option, &Condition::kind) < std::ssize(conditions)) drop(Kind::option);
    if (signature_.symptom == Symptom::stray_write) signature_.symptom = Symptom::wrong_values;
  }

  /// Real numbers, such as an epsilon or a resize's scales, are only data to a kernel.
  bool is_real_number(const Feature& attribute) const {
    const Attribute& value = failing_.graph.nodes[attribute.node].attributes.at(attribute.condition.name);
    return std::holds_alternative<double>(value) || std::holds_alternative<std::vector<double>>(value);
  }

  bool chooses_code(const Feature& attribute) const {
    const Op& op = ops_.at(failing_.graph.nodes[attribute.node].op);
    return op.attribute(attribute.condition.name)->role != Role::axes && !is_real_number(attribute) && !op.traits.moves;
  }

  /// The trigger as any case of the fault would have it, or nothing for one that only refines another.
  std::optional<Condition> in_general(const Feature& trigger) const {
    const Condition& condition = trigger.condition;
    switch (condition.kind) {
      case Kind::attribute: {
        if (is_real_number(trigger)) return std::nullopt;
        const auto* mode = std::get_if<std::string>(&failing_.graph.nodes[trigger.node].attributes.at(condition.name));
        return Condition{.kind = Kind::attribute,
                         .name = mode == nullptr ? condition.name : condition.name + "=" + *mode};
      }
      case Kind::option:
        if (tracker_.is_per_process(condition.name)) return std::nullopt;
        return condition;
      case Kind::dtype: return dtype_in_general(trigger);
      case Kind::channels_last:
      case Kind::permuted: return of_any_tensor(condition, Kind::permuted);
      case Kind::nan:
      case Kind::infinite: return Condition{Kind::nan};
      case Kind::optional_operand:
      case Kind::hidden_operand:
      case Kind::read_again:
      case Kind::broadcast: return Condition{.kind = condition.kind, .fused = condition.fused};
      default: return std::nullopt;
    }
  }

  /// The dtype's whole family, unless another of the family is right.
  Condition dtype_in_general(const Feature& trigger) const {
    const DType dtype = failing_.graph.type(trigger.value).dtype;
    Condition general{.kind = Kind::dtype,
                      .place = failing_.graph.is_leaf(trigger.value) ? Place::operand : Place::result,
                      .dtypes = trigger.condition.dtypes};
    const auto is_right = [&](DType other) {
      std::optional<Case> varied = edited(failing_, with_dtypes({dtype}, other), ops_);
      if (!varied || tracker_.look(*varied) != Reproduction::gone) return false;
      // Values that are only just enough for one dtype may not be for the other.
      return std::ranges::none_of(first_integers(4), [&](Index seed) {
        return tracker_.survives(*varied, with_seeded_data(Fill::Kind::normal, seed));
      });
    };
    if (std::ranges::any_of((general.dtypes - DTypeSet{dtype}).members(), is_right)) general.dtypes = {dtype};
    return general;
  }

  /// A fault that needs a certain fused op lies in that op's code, whichever kernel holds it. Null for any other.
  const Op* fused_op_at_fault() const {
    const auto fusion =
        std::ranges::find_if(ablation_.needed, [](const Feature& f) { return f.condition.is_fusion(); });
    if (fusion == ablation_.needed.end()) return nullptr;
    const Op& own = ops_.at(failing_.graph.nodes[fusion->node].op);
    const auto plainest = std::ranges::find_if(
        ops_, [&](const Op& op) { return op.traits.elementwise && op.arity.min == own.arity.min; });
    const std::optional<Case> plain = edited(failing_, replace_op(fusion->node, *plainest), ops_);
    // Another op may need other data to show the same fault.
    const auto is_right_with = [&](Index seed) {
      return tracker_.look(edited(*plain, with_seeded_data(Fill::Kind::small, seed), ops_).value_or(*plain)) ==
             Reproduction::gone;
    };
    return &*plainest != &own && plain && std::ranges::all_of(first_integers(8), is_right_with) ? &own : nullptr;
  }

  /// A stray read that spoils the result meets the guard page under one placement, and gives wrong values under the
  /// other. It counts as wrong values under both.
  Symptom symptom() const {
    Result shown = tracker_.run_as_tracked(failing_, fault_.placement);
    if (!shown.is_fault()) shown = fault_;
    if (is_raised(shown.verdict)) return Symptom::raised;
    if (shown.verdict == Verdict::hang) return Symptom::hang;
    const Severity::Kind kind = severity_of(shown).kind;
    if (kind == Severity::Kind::stop) return Symptom::crash;
    if (kind == Severity::Kind::wrong_values) {
      return severity_.is_gross() || severity_of(shown).is_gross() ? Symptom::wrong_values : Symptom::imprecision;
    }
    if (shown.verdict == Verdict::memory && shown.harm.access != Access::read) return Symptom::stray_write;
    const Result other = tracker_.run_as_tracked(failing_, other_end(fault_.placement));
    if (other.verdict == Verdict::mismatch) return Symptom::wrong_values;
    return shown.verdict == Verdict::memory ? Symptom::stray_read : Symptom::crash;
  }

  /// Faults begin at or just past a power of two, so the classes meet half-way between those: at 24, 96, 384 and on.
  Index size_class() const {
    const Index extent = longest_axis(failing_.graph);
    return extent < (is_site_narrow() ? 384 : 6)
               ? 0
               : static_cast<Index>(std::bit_width(static_cast<std::uint64_t>(extent / 3))) / 2;
  }

  const Ablation& ablation_;
  const Case& failing_;
  const FaultTracker& tracker_;
  const OpTable& ops_;
  const Result& fault_;
  Severity severity_;
  FaultSignature signature_;
};

}  // namespace ulphound::detail
