// Grows a shrunk fault into the most ordinary case that still has it, to learn who is hit.
//
// Shrinking ends at the smallest case, which is seldom one that anybody runs. Growing goes the other way: to the
// library's first choice of kernel, default options, plain layouts, f32, normal data and the size of a real layer. How
// far it gets is the fault's `Reach`.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ulphound/backend/placed.hpp"
#include "ulphound/triage/ablation.hpp"
#include "ulphound/triage/explanation.hpp"
#include "ulphound/triage/real_sizes.hpp"

namespace ulphound {

enum class Reach : std::uint8_t {
  ordinary,  ///< It shows with the default kernel, common layouts and normal data, at the size of a real layer.
  unusual,   ///< The layouts and the data are common, but the size, the kernel or an option is not.
  exotic,    ///< It needs an odd layout or an extreme value.
};

inline constexpr std::array<std::string_view, 3> reach_names{"ordinary", "unusual", "exotic"};
inline std::string_view name_of(Reach reach) { return reach_names[static_cast<std::size_t>(reach)]; }

/// The most ordinary case that was found to have a fault.
struct Grown {
  Reach reach = Reach::exotic;
  Case which;
  Result result;
  std::string obstacle{};  ///< What keeps it from being ordinary, in words that follow "it was seen only".
};

namespace detail {

/// Row-major, channels-last, and each transpose of two neighbouring axes.
inline std::vector<Layout> common_layouts(const Shape& shape) {
  std::vector<Layout> layouts{made_explicit({}, shape), channels_last(shape)};
  for (std::size_t axis = 1; axis < shape.size(); ++axis) {
    Ints order = first_integers(std::ssize(shape));
    std::swap(order[axis - 1], order[axis]);
    // Moving an axis of size 1 moves no element, and only gives that axis an odd stride.
    if (shape[axis - 1] > 1 && shape[axis] > 1) layouts.push_back(Layout::strided(packed_strides(shape, order)));
  }
  return layouts;
}

inline bool is_common(const Value& value) {
  return !value.layout.is_explicit() || contains(common_layouts(value.type.shape), value.layout);
}

/// Common, or blocked as nChw8c is. Libraries choose such a layout themselves, but few callers ask for one.
inline bool is_well_known(const Value& value) {
  const std::vector<Block>& blocks = value.layout.blocks;
  return is_common(value) ||
         (value.type.rank() > 2 && blocks.size() == 1 && blocks[0].axis == 1 && blocks[0].size >= 8);
}

class CaseGrower {
 public:
  /// `fault` is the result of `shrunk`.
  CaseGrower(const Case& shrunk, const Result& fault, const Explanation& explanation, const Checker& checker,
             std::function<bool()> stop)
      : explanation_(explanation),
        checker_(checker),
        ops_(checker.ops()),
        stop_(std::move(stop)),
        best_{{}, shrunk, fault} {}

  Grown grow() {
    const Trials trials = Trials::of(best_.which.options);
    const Conditions& needs = explanation_.signature.conditions;
    if (!trials.invalid.empty()) return ended(Reach::exotic, "with an invalid call");
    if (trials.huge > 0) return ended(Reach::unusual, "with billions of elements");

    if (std::ranges::any_of(needs, &Condition::is_special_value)) return ended(Reach::exotic, odd_values);
    if (needs.contains({Condition::Kind::rank})) return ended(Reach::exotic, "with over 5 axes");

    simplify();
    if (!layouts_are(is_well_known)) return ended(Reach::exotic, odd_layout);
    // A fault of precision may need a long sum before it shows in normal data.
    bool has_normal_data = take_normal_data({});
    if (!has_normal_data) has_normal_data = take_normal_data(at_real_size(most_cost, ops_));
    if (has_normal_data && layouts_are(is_common) && !has_empty_tensor()) {
      enlarge();
      if (simplify()) enlarge();
    }
    if (Result other = run(best_.which, other_end(best_.result.placement));
        best_.result.verdict != Verdict::mismatch && other.verdict == Verdict::mismatch && shows_fault(other))
      best_.result = std::move(other);

    if (!has_normal_data) return ended(Reach::exotic, odd_values);
    if (!layouts_are(is_common)) return ended(Reach::unusual, "with a blocked layout");
    if (has_empty_tensor()) return ended(Reach::unusual, "with an empty tensor");
    if (!has_real_size()) return ended(Reach::unusual, "at sizes that no real layer has");
    if (has_rare_option(best_.which)) return ended(Reach::unusual, "with a kernel or an option that few use");
    return ended(Reach::ordinary, "");
  }

 private:
  /// In the units of `elements_or_steps`. It keeps a run to some milliseconds.
  static constexpr double most_cost = 1 << 19;

  static constexpr const char* odd_layout = "with a layout that few use";
  static constexpr const char* odd_values = "with values that normal data lacks";

  Grown ended(Reach reach, const char* obstacle) const {
    if (reach != Reach::ordinary && was_stopped_)
      return {Reach::unusual, best_.which, best_.result, "as it stands, since time ran out before it was grown"};
    return {reach, best_.which, best_.result, obstacle};
  }

  template <class Test>
  bool layouts_are(const Test& test) const {
    return std::ranges::all_of(best_.which.graph.values, test);
  }

  bool has_empty_tensor() const {
    return std::ranges::any_of(best_.which.graph.values, [](const Value& value) { return value.type.count() == 0; });
  }

  bool has_rare_option(const Case& which) const {
    return std::ranges::any_of(which.options, [&](const auto& option) {
      const OptionSpec* spec = checker_.identity().option(option.first);
      return option.first == kernel_option || (spec != nullptr && contains(spec->rare_values, option.second));
    });
  }

  bool has_real_size() const {
    const Graph& graph = best_.which.graph;
    const auto is_degenerate = [&](const Node& node) {
      if (!node.has_operand(0)) return false;
      const Shape& input = graph.shape(node.operands[0]);
      const bool has_one_channel = input.size() > 2 && graph.type(node.result()).rank() > 2 &&
                                   (input[1] == 1 || graph.shape(node.result())[1] == 1) &&
                                   is_spatial(ops_.at(node.op));
      return has_one_channel || (ops_.at(node.op).traits.is_product() && infer_node(graph, node, ops_).terms < 2);
    };
    const auto is_real = [](const Value& value) { return value.type.count() >= least_real_elements; };
    return std::ranges::any_of(graph.values, is_real) && std::ranges::none_of(graph.nodes, is_degenerate);
  }

  Result run(const Case& which, Placement placement) const { return checker_.check_one(which, placement, true); }

  bool shows_fault(const Result& result) const {
    if (!result.is_fault() || is_raised(result.verdict) != explanation_.raises) return false;
    if ((result.verdict == Verdict::hang) != (best_.result.verdict == Verdict::hang)) return false;
    // Garbage in a larger case is not the rounding error of a small one, and the other way round.
    const bool is_slight = explanation_.signature.symptom == FaultSignature::Symptom::imprecision;
    if (!is_slight && severity_of(result).kind == Severity::Kind::wrong_values && severity_of(result).excess < 1e-3)
      return false;
    const std::vector<Step>& steps =
        explanation_.triggers.contains({Condition::Kind::read_again}) ? result.steps : result.suspects;
    return steps.empty() ? best_.result.suspects.empty()
                         : std::ranges::any_of(steps, [&](const Step& step) { return explanation_.blames(step); });
  }

  /// A larger case may meet another fault of the same kernel. It is still this fault only if what the signature names
  /// is there, and taking it away cures the case.
  bool has_same_cause(const Case& which) const {
    using enum Condition::Kind;
    const std::vector<Feature> features = FeatureFinder(which, ops_).features;
    // Any layout but row-major stands for another.
    const auto kind_of = [](const Condition& each) {
      return each.is_layout() && each.kind != chosen_layout ? permuted : each.kind;
    };
    return std::ranges::all_of(explanation_.signature.conditions, [&](const Condition& condition) {
      if (!contains(std::array{attribute, optional_operand, hidden_operand, permuted}, kind_of(condition))) return true;
      return std::ranges::any_of(features, [&](const Feature& feature) {
        if (kind_of(feature.condition) != kind_of(condition) || !condition.name.starts_with(feature.condition.name))
          return false;
        const std::optional<Case> without = edited(which, feature.removals.front(), ops_);
        return !without || !shows_fault(run(*without, best_.result.placement));
      });
    });
  }

  /// Makes the edit if the fault outlives it.
  bool attempt(const Edit& edit) {
    was_stopped_ = was_stopped_ || stop_();
    std::optional<Case> candidate = was_stopped_ ? std::nullopt : edited(best_.which, edit, ops_);
    if (!candidate || *candidate == best_.which) return false;
    if (elements_or_steps(candidate->graph, ops_) > std::max(most_cost, elements_or_steps(best_.which.graph, ops_)))
      return false;
    Result result = run(*candidate, best_.result.placement);
    if (!shows_fault(result) || !has_same_cause(*candidate)) return false;
    best_.which = std::move(*candidate);
    best_.result = std::move(result);
    return true;
  }

  /// Normal data must not take an op out of its domain.
  bool take_normal_data(const Edit& beforehand) {
    for (const Index first_positive : {Index{2}, Index{1}, Index{0}}) {
      for (const std::uint64_t seed : {0, 10, 20, 30, 40}) {
        const auto refill = [&](Case& c) {
          if (beforehand) beforehand(c);
          with_normal_data(first_positive, seed, ops_)(c);
          require(std::ranges::all_of(reference_values(c.graph, ops_), is_all_finite), "a value is not finite");
        };
        if (attempt(refill)) return true;
        if (beforehand) break;
      }
    }
    return false;
  }

  /// Towards default options and kernels, f32 and plain layouts. Returns whether anything changed.
  bool simplify() {
    const Case before = best_.which;
    for (const auto& option : before.options) attempt(without_option(option.first));
    // A kernel that this machine passes over may be the first choice on another.
    for (const OptionSpec& spec : checker_.identity().options) {
      for (const std::string& value : spec.values) {
        if (!spec.per_process || !has_rare_option(best_.which) || contains(spec.rare_values, value)) continue;
        attempt([&](Case& c) { (c = on_kernel(std::move(c), "")).options[spec.name] = value; });
      }
    }
    attempt(with_dtypes({f64, f16, bf16}, f32));
    attempt([](Case& c) {
      for (Value& value : c.graph.values) value.layout = {};
    });
    for (ValueId id = 0; id < std::ssize(best_.which.graph.values); ++id) {
      std::vector<Layout> layouts = common_layouts(best_.which.graph.shape(id));
      layouts.push_back(Layout::any());
      for (const Layout& layout : layouts) {
        if (!is_common(best_.which.graph.values[id])) attempt(with_layout(id, layout));
      }
    }
    return best_.which != before;
  }

  void enlarge() {
    for (int more = 0; more < 2 && highest_rank(best_.which.graph) < 2; ++more) attempt(with_batch_axis);
    if (highest_rank(best_.which.graph) == 3) attempt(with_second_spatial_axis(ops_));
    // Each try at a hang costs the whole time limit.
    if (best_.result.verdict == Verdict::hang) {
      attempt(at_real_size(most_cost, ops_));
      return;
    }
    for (const Knob& knob : knobs_to_raise(best_.which.graph, ops_)) raise(knob);
  }

  /// With more channels, a library may want another of the common layouts before it takes the same kernel.
  void raise(const Knob& knob) {
    const bool is_channels = knob.position == 1 && highest_rank(best_.which.graph) > 2;
    for (const Index extent : real_extents(best_.which.graph, knob, ops_)) {
      const Edit alone = [&](Case& c) { move_extent(c.graph, ops_, knob, extent); };
      const Edit together = [&](Case& c) { stretch(c.graph, knob, extent, ops_); };
      const Edit channels_last_too = [&](Case& c) {
        together(c);
        infer_shapes(c.graph, ops_);
        for (ValueId id = 0; id < std::ssize(c.graph.values); ++id) {
          if (c.graph.values[id].layout == Layout{} && !c.graph.is_hidden(id))
            with_layout(id, channels_last(c.graph.shape(id)))(c);
        }
      };
      if (attempt(together) || attempt(alone) || (is_channels && attempt(channels_last_too))) return;
    }
  }

  const Explanation& explanation_;
  const Checker& checker_;
  const OpTable& ops_;
  std::function<bool()> stop_;
  Grown best_;
  bool was_stopped_ = false;
};

}  // namespace detail
}  // namespace ulphound
