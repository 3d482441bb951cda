// The statements of an exported C++ program that fill its buffers before the backend's calls, and check them after.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ulphound/core/packing.hpp"
#include "ulphound/repro/cpp_helpers.hpp"
#include "ulphound/repro/transcript.hpp"

namespace ulphound::detail {

inline std::string cpp_type(DType dtype) {
  if (dtype == f32 || dtype == f64) return dtype == f32 ? "float" : "double";
  if (is_float(dtype)) return fmt::format("host::{}", name_of(dtype));
  return fmt::format("{}int{}_t", min_of(dtype) < 0 ? "" : "u", bits_of(dtype));
}

/// The least i64 has no literal of its own.
inline std::string cpp_integer(Int128 x, DType dtype) {
  const auto clamped = static_cast<Index>(std::clamp<Int128>(x, min_of(dtype), max_of(dtype)));
  return clamped == min_of(i64) ? "INT64_MIN" : std::to_string(clamped);
}

/// Each element's value, or the two ends of its range.
inline std::vector<std::string> cpp_items(const Bound& bound, DType dtype) {
  return map_each(first_integers(bound.size()), [&](Index i) {
    const auto end = [&](bool high) {
      if (bound.is_integer())
        return cpp_integer(high ? bound.int_intervals()[i].hi : bound.int_intervals()[i].lo, dtype);
      const Interval x = bound.reals()[i];
      return cpp_number(high != x.is_either_infinity() ? x.hi : x.lo);
    };
    return bound.is_point(i) ? end(false) : end(false) + ", " + end(true);
  });
}

/// One item stands for all if they are alike.
inline std::string cpp_list(std::vector<std::string> items, bool as_ranges) {
  if (!items.empty() && std::ranges::count(items, items.front()) == std::ssize(items)) items.resize(1);
  return as_ranges && !items.empty() ? fmt::format("{{{{{}}}}}", fmt::join(items, "}, {"))
                                     : fmt::format("{{{}}}", fmt::join(items, ", "));
}

/// The job with each tensor that C++ has no type for as its bytes.
inline Job with_plain_types(Job job) {
  auto leaf = job.leaves.begin();
  for (const Node& node : job.graph.nodes) {
    Tensor* data = node.is_leaf() ? &*leaf++ : nullptr;
    for (const ValueId id : node.results) {
      auto& [name, type, layout] = job.graph.values[id];
      if (!is_packed(type.dtype) && (common_dtypes.has(type.dtype) || !is_float(type.dtype))) continue;
      require(!job.graph.is_output(id), "a C++ program cannot check an output of {}", name_of(type.dtype));
      if (is_packed(type.dtype) && data != nullptr) *data = packed(*data, layout);
      if (is_packed(type.dtype)) std::tie(type, layout) = as_bytes(type, layout);
      type.dtype = u8;
      if (data != nullptr) data->type = type;
    }
  }
  return job;
}

/// The buffers of one job, as `Run` has them. A program knows no layouts: it lists each buffer as it lies in memory,
/// with poison in its gaps and zeros in its padding.
class CppBuffers {
 public:
  explicit CppBuffers(const Transcript& transcript)
      : job_(with_plain_types(transcript.job)),
        buffers_(transcript.buffers()),
        late_scratch_(transcript.under("scratch/")),
        late_sizes_(transcript.under("size/")),
        leaves_(leaves_by_value(job_.graph, job_.leaves)) {}

  std::string declarations() const {
    std::string text;
    for (const HostBuffer& buffer : buffers_) {
      const auto leaf = std::ranges::find_if(buffer.values, [&](ValueId id) { return leaves_[id] != nullptr; });
      const std::vector<Stretch> data =
          leaf == buffer.values.end() ? std::vector<Stretch>() : stretches(buffer, *leaf, exact_bound(*leaves_[*leaf]));
      const bool is_whole = data.size() == 1 && data[0].count == count_of(buffer);
      const std::string poison = poison_of(buffer);
      const std::string values = is_whole ? ", " + cpp_list(data[0].items, false) : poison.empty() ? "" : ", {}";
      const std::string type = buffer.values.empty() ? "char" : cpp_type(value_in(buffer).type.dtype);
      text += wrapped(fmt::format("{0}* {1} = host::guarded<{0}>({2}{3}{4});", type, buffer.variable, count_of(buffer),
                                  values, poison));
      for (const Stretch& one : is_whole ? std::vector<Stretch>() : data)
        text += fmt::format("{}[{}] = {};\n", buffer.variable, one.start, one.items.front());
    }
    return text;
  }

  /// Calls that hold a value against a bound: of `host::expect` with the name, or of `host::holds`.
  std::vector<std::string> comparisons(ValueId id, const Bound& bound, bool reports) const {
    const std::string& name = job_.graph.values[id].name;
    const auto buffer =
        std::ranges::find_if(buffers_, [&](const HostBuffer& each) { return contains(each.values, id); });
    require(buffer != buffers_.end(), "the backend's program has no buffer for {}", printable(name));
    return map_each(stretches(*buffer, id, bound), [&](const Stretch& part) {
      const std::string shift = part.start == 0 ? "" : fmt::format(" + {}", part.start);
      return fmt::format("{}{}{}, {}, {})",
                         reports ? "host::expect(" + cpp_string(name + shift) + ", " : "host::holds(", buffer->variable,
                         shift, part.count, cpp_list(part.items, true));
    });
  }

  std::string expectation(ValueId id, const Bound& bound) const {
    std::string text;
    for (const std::string& call : comparisons(id, bound, true)) text += wrapped(call + ";");
    return text;
  }

  /// The statements that check for a harm which no check of the outputs sees, or for every such harm if it is unknown.
  std::string memory_checks(const Result& result) const {
    const Harm::Place place = result.harm.place;
    const bool is_known = place != Harm::Place::unknown;
    const bool is_outside = !is_known || place == Harm::Place::before_start || place == Harm::Place::past_end;
    std::string text;
    const auto check_slack = [&](const std::string& name, const std::string& variable, const std::string& rest) {
      if (is_outside)
        text += wrapped(fmt::format("host::expect_untouched({}, {}, {});", cpp_string(name), variable, rest));
    };
    for (const HostBuffer& buffer : buffers_) {
      if (is_known && buffer.name != result.buffer && !has_value_named(buffer, result.buffer)) continue;
      check_slack(buffer.name, buffer.variable, std::to_string(buffer.size) + poison_of(buffer));
      const auto is_output = [&](ValueId id) { return job_.graph.is_output(id); };
      if (buffer.values.size() != 1 || is_output(buffer.values[0]) || (is_known && is_outside)) continue;
      const ValueId id = buffer.values[0];
      text += expectation(id, leaves_[id] != nullptr ? exact_bound(*leaves_[id]) : anything(job_.graph.type(id)));
    }
    for (const auto& [variable, name] : late_scratch_) {
      if (!is_known || name == result.buffer)
        check_slack(name, variable, late_sizes_.contains(variable) ? late_sizes_.at(variable) : variable + "_size");
    }
    return text;
  }

 private:
  /// `count` elements of a buffer. The items repeat if there are fewer.
  struct Stretch {
    std::size_t start = 0;
    std::size_t count = 0;
    std::vector<std::string> items;
  };

  static Bound anything(const Type& type) {
    return Reals(static_cast<std::size_t>(type.count()), {-infinity, infinity});
  }

  /// The whole buffer, or each element alone if they lie too far apart to list what is in between.
  std::vector<Stretch> stretches(const HostBuffer& buffer, ValueId id, const Bound& bound) const {
    const auto& [name, type, layout] = job_.graph.values[id];
    const std::size_t count = count_of(buffer);
    std::vector<std::string> items = cpp_items(bound, type.dtype);
    if (items.empty()) return {};
    if (!layout.is_explicit() && count == static_cast<std::size_t>(type.count())) return {{0, count, std::move(items)}};
    const Ints offsets = element_offsets(type.shape, layout);
    if (count > 4096 + 256 * items.size()) {
      return map_each(first_integers(std::ssize(items)),
                      [&](Index i) { return Stretch{static_cast<std::size_t>(offsets[i]), 1, {items[i]}}; });
    }
    Tensor poison({type.dtype == boolean ? u8 : type.dtype, {}});
    std::ranges::fill(poison.bytes, poison_for(type.dtype, job_.placement));
    std::vector<std::string> image(count, cpp_items(exact_bound(poison), poison.type.dtype).front());
    // Kernels get the zeros of padding by multiplying, so beside an infinity they may be NaN.
    const bool is_free =
        leaves_[id] == nullptr && !bound.is_integer() && !std::ranges::all_of(bound.reals(), &Interval::is_finite);
    if (layout.is_blocked())
      std::fill(image.begin() + layout.offset, image.begin() + storage_size(type.shape, layout),
                is_free ? "-INFINITY, INFINITY" : "0");
    for (std::size_t i = 0; i < offsets.size(); ++i) image[offsets[i]] = items[i % items.size()];
    return {{0, count, std::move(image)}};
  }

  const Value& value_in(const HostBuffer& buffer) const { return job_.graph.values[buffer.values.front()]; }

  bool has_value_named(const HostBuffer& buffer, const std::string& name) const {
    return std::ranges::any_of(buffer.values, [&](ValueId id) { return job_.graph.values[id].name == name; });
  }

  std::size_t count_of(const HostBuffer& buffer) const {
    return buffer.values.empty() ? buffer.size : buffer.size / size_of(value_in(buffer).type.dtype);
  }

  /// As a last argument, where it is not the default.
  std::string poison_of(const HostBuffer& buffer) const {
    const std::byte poison =
        buffer.values.empty() ? float_poison : poison_for(value_in(buffer).type.dtype, job_.placement);
    return poison == float_poison ? "" : fmt::format(", {:#x}", std::to_integer<int>(poison));
  }

  Job job_;
  std::vector<HostBuffer> buffers_;
  Attachments late_scratch_;  ///< The names of the scratch buffers that the body declares, by variable.
  Attachments late_sizes_;    ///< Their sizes, as expressions. An older worker declares a variable for each.

  std::vector<const Tensor*> leaves_;
};

}  // namespace ulphound::detail
