// What an op's `propose` draws from, and what it hands back to the generator.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ulphound/core/fill.hpp"
#include "ulphound/core/random.hpp"
#include "ulphound/graph/attributes.hpp"
#include "ulphound/graph/graph.hpp"

namespace ulphound {

/// What an operand must be for the op to make sense.
struct Requirement {
  DTypeSet dtypes = DTypeSet::all() - storage_dtypes;
  bool positive = false;
  /// The slot of an earlier operand whose dtype it has.
  std::optional<std::size_t> typed_like;
  /// If set, the operand is a new leaf with this fill, whatever data the rest of the case has.
  std::optional<Fill> fill;
};

inline constexpr DTypeSet float_dtypes{f64, f32, f16, bf16, f8e4m3, f8e5m2, f8e4m3fnuz, f8e5m2fnuz};
/// The float dtypes that training and normalising are done in.
inline constexpr DTypeSet real_dtypes{f64, f32, f16, bf16};
inline constexpr DTypeSet index_dtypes{i64, i32};

/// Attributes and operand shapes. The generator adds dtypes, data and layouts.
struct Proposal {
  Attributes attributes;
  std::vector<Shape> operands;
  std::size_t subject = 0;                          ///< The operand that has the shape of Draw::subject.
  std::map<std::size_t, Requirement> requirements;  ///< By slot.
  std::vector<std::size_t> omitted_slots;
  std::size_t results = 1;
  /// Optional: edits the data of the node's new leaves, where one must suit another.
  void (*refine)(Graph&, const Node&) = nullptr;

  Requirement requirement(std::size_t slot) const {
    const auto found = requirements.find(slot);
    return found == requirements.end() ? Requirement{} : found->second;
  }
};

/// What a case is mainly for.
enum class Focus : std::uint8_t {
  general,
  long_axis,       ///< One extent of each new node may fill much of the budget, and the others are tiny.
  special_values,  ///< Most float leaves hold a NaN, an infinity, -0 or a subnormal.
  large,           ///< Its extents are those of real kernels' tiles, and of real models.
  whole_domain,    ///< Its floats are tiny, huge, negative or zero, whatever the op is usually given.
  training,        ///< It will be differentiated, so nothing should saturate or be constant.
};

/// The random choices of one case, with helpers that draw the extents, shapes and axes at which kernels tend to fail.
class Draw {
 public:
  Draw(std::uint64_t seed, Index element_budget, Focus focus = Focus::general)
      : random(seed), swarm_(random.next()), budget_(element_budget), focus_(focus) {}

  Random random;

  /// The shape of the value that the new node must read, if the graph is growing from one.
  std::optional<Shape> subject;

  bool has_special_values = true;  ///< The backend's contract says what becomes of NaN and infinity.

  /// About the most elements that a tensor may have.
  Index budget() const { return budget_; }
  Focus focus() const { return focus_; }

  /// Whether this case uses a feature, which about `share` of the cases do. The answer holds for the whole case, so
  /// that rare features often occur together (swarm testing).
  bool uses(std::string_view feature, double share = 0.5) const {
    const auto decided = decided_.find(feature);
    return decided != decided_.end() ? decided->second : Random(mix(swarm_, hash_text(feature))).chance(share);
  }

  /// Chooses anew which features this case uses.
  void change_features() { swarm_ = random.next(); }

  /// Raises a budget that is too small for any node of some op.
  void make_room(Index least) { budget_ = std::max(budget_, least); }

  /// Makes this case use a feature, or go without it.
  void decide(std::string_view feature, bool is_used) { decided_[feature] = is_used; }

  /// Whether to use a feature here: never in a case that does not use it, and often in one that does.
  bool now(std::string_view feature, double share = 0.5, double often = 0.6) {
    return uses(feature, share) && random.chance(often);
  }

  /// An extent of at least 1: mostly small, else beside a multiple of a vector's width.
  Index positive_extent() {
    if (focus_ == Focus::large) {
      if (uses("tiles", 0.3)) return tiled_extent();
      const auto sort = random.weighted({5, 3, 12});
      return sort == 0 ? 1 : sort == 1 ? random.between(2, random.pick({4, 33})) : long_extent();
    }
    if (focus_ == Focus::long_axis) {
      if (!random.chance(0.3)) return random.pick({1, 1, 2});
      const Index threshold = budget_ / random.pick<Index>({4, 4, 4, 4, 4, 8, 16});
      return threshold + random.pick<Index>({0, 1, 1, 3, 8, 35});
    }
    if (now("unit axes", 0.5, 0.45)) return 1;
    if (now("vector tails", 0.6, 0.45)) {
      const Index width = random.pick<Index>({4, 8, 8, 16, 16, 16, 32, 32, 48, 64, 128});
      return width + random.pick<Index>({-1, 0, 0, 1});
    }
    return random.between(1, now("odd sizes", 0.4, 0.4) ? 40 : 6);
  }

  /// A few of the tiles that kernels use, with or without a tail.
  Index tiled_extent() {
    const Index tile = random.pick<Index>({32, 64, 64, 128, 128, 256});
    return with_tail(tile * random.pick<Index>({1, 1, 1, 2, 2, 3, 4}));
  }

  /// A tiled extent, or about the width, context length or vocabulary size of a real model.
  Index long_extent() {
    if (random.chance(0.55)) return tiled_extent();
    constexpr std::array widths{768,  1024, 1280, 1536, 2048, 2560,  3072,  3584,
                                4096, 5120, 6144, 7168, 8192, 11008, 12288, 14336};
    constexpr std::array contexts{1024, 2048, 4096, 8192, 16384, 32768};
    constexpr std::array vocabularies{32000, 50257, 65536, 128256, 151936, 262144};
    const auto any_of = [&](const auto& list) { return list[random.between(0, std::ssize(list) - 1)]; };
    const auto sort = random.weighted({3, 2, 1});
    return with_tail(sort == 0 ? any_of(widths) : sort == 1 ? any_of(contexts) : any_of(vocabularies));
  }

  Index extent() { return focus_ != Focus::large && now("empty axes", 0.03, 0.25) ? 0 : positive_extent(); }

  /// A shape within the budget.
  Shape shape(Index rank) {
    Shape drawn(rank);
    for (Index& each : drawn) each = extent();
    for (Index axis = 0; focus_ == Focus::large && axis < rank - 2; ++axis) {
      if (random.chance(0.85)) drawn[axis] = random.between(1, 4);
    }
    return within_budget(std::move(drawn));
  }

  /// Lowers extents at random until the shape is within the budget. The others keep their exact sizes.
  Shape within_budget(Shape shape) {
    while (element_count(shape) > budget_) {
      Index& lowered = shape[random.between(0, std::ssize(shape) - 1)];
      lowered = random.between(1, std::clamp<Index>(lowered - 1, 1, 4));
    }
    return shape;
  }

  /// A few small images or volumes, with no axis of size 1 to hide a wrong broadcast. Or else one pixel of each, as
  /// after a global pooling.
  Shape images() {
    Shape drawn{random.between(2, 3), random.pick<Index>({2, 3, 5, 8, 16, 17, 24, 32})};
    for (Index more = random.chance(0.15) ? 3 : 2; more > 0; --more)
      drawn.push_back(random.between(2, drawn.size() > 3 ? 3 : 5));
    if (random.chance(0.2)) std::fill(drawn.begin() + 2, drawn.end(), 1);
    return drawn;
  }

  /// The subject's shape, or else a new one. Nothing, if the subject's rank is out of range.
  std::optional<Shape> first_operand(Index lowest_rank, Index highest_rank) {
    if (subject) {
      const Index rank = std::ssize(*subject);
      return rank >= lowest_rank && rank <= highest_rank ? subject : std::nullopt;
    }
    const auto rank = static_cast<Index>(focus_ == Focus::large       ? random.weighted({0, 1, 8, 5, 2})
                                         : focus_ == Focus::long_axis ? random.weighted({0, 1, 3, 5, 3, 1})
                                                                      : random.weighted({1, 3, 6, 6, 9, 4, 1}));
    return shape(std::clamp(rank, lowest_rank, highest_rank));
  }

  Shape any_operand() { return *first_operand(0, max_rank); }

  /// A shape that broadcasts to `full`: a scalar, one axis kept, or any set of axes kept.
  Shape broadcast_to(Shape full) {
    const auto style = uses("fused operands", 0) ? 2 : random.weighted({1, 3, 4});
    const Index kept = random.between(0, std::max<Index>(std::ssize(full) - 1, 0));
    for (Index axis = 0; axis < std::ssize(full); ++axis) {
      const bool keep = style == 2 ? random.chance(0.5) : style == 1 && axis == kept;
      if (!keep) full[axis] = 1;
    }
    const bool lower_rank = random.chance(0.25);
    while (lower_rank && !full.empty() && full.front() == 1) full.erase(full.begin());
    return full;
  }

  /// A random axis of a shape of rank 1 or more. In a large or long-axis case, it is mostly the longest.
  Index axis_of(const Shape& shape) {
    if ((focus_ == Focus::long_axis || focus_ == Focus::large) && random.chance(0.7))
      return std::ranges::max_element(shape) - shape.begin();
    return random.between(0, std::ssize(shape) - 1);
  }

  /// An axis, sometimes counted from the back.
  Index spelling_of(Index axis, Index rank) { return random.chance(0.25) ? axis - rank : axis; }

 private:
  Index with_tail(Index extent) {
    if (uses("whole tiles", 0.3) || random.chance(0.25)) return extent;
    return extent + random.pick<Index>({-1, 1, 1, 8, 16, 32, random.between(2, 63), random.between(2, 63)});
  }

  std::uint64_t swarm_;
  Index budget_;
  Focus focus_;
  std::map<std::string_view, bool> decided_;
};

}  // namespace ulphound
