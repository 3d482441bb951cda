// A backend's view of one run: the graph, its tensors in guarded memory, and scratch space.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/backend/guarded.hpp"
#include "ulphound/backend/periodic.hpp"
#include "ulphound/backend/timing.hpp"
#include "ulphound/graph/support.hpp"

namespace ulphound {

/// Thrown by a backend for an option's value that means nothing on any machine.
class BadOption : public InputError {
 public:
  using InputError::InputError;
};

struct TensorView {
  Type type;
  Layout layout;         ///< Strided or blocked. Its offset is 0, as `data` has been moved by it.
  void* data = nullptr;  ///< Element 0.
};

class Run {
 public:
  Run(const Job& job, detail::BufferPool& pool, const StepListener& listener)
      : job_(job),
        pool_(pool),
        listener_(listener),
        leaves_(job.graph.values.size()),
        timer_(job.timing, pool, listener) {
    auto leaf = job.leaves.begin();
    for (const Node& node : job.graph.nodes) {
      if (node.is_leaf()) leaves_[node.result()] = &*leaf++;
    }
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { pool_.release_all(); }

  const Graph& graph() const { return job_.graph; }

  /// If false, empty the library's caches first, so that the case gives the same result alone.
  bool has_history() const { return job_.has_history; }

  /// Write a program and run nothing: see program.hpp.
  bool transcribes() const { return job_.transcribes; }

  /// The tensors may have over 2^31 elements. They are all row-major.
  bool is_huge() const { return job_.repeats > 1; }

  /// A backend whose time would mean nothing, as an emulator's, must call `unsupported` if this is true.
  bool is_timed() const { return job_.timing.samples > 0; }

  std::string option(std::string_view name, std::string_view fallback = {}) const {
    const auto found = job_.options.find(name);
    return std::string(found == job_.options.end() ? fallback : found->second);
  }

  /// Which of its listed values an option has. Throws BadOption for any other.
  std::size_t choice(const OptionSpec& spec) const {
    const std::string value = option(spec.name, spec.values.front());
    if (!detail::contains(spec.values, value)) throw BadOption(detail::unknown_name(spec.name, value, spec.values));
    return std::ranges::find(spec.values, value) - spec.values.begin();
  }

  /// A value in its own layout, or row-major if it has none. A leaf holds its data; anything else holds poison.
  /// A library that counts a trailing gap as part of the tensor says so, at the first call, in `bytes_from_data`.
  TensorView tensor(ValueId id, std::size_t bytes_from_data = 0) {
    const Value& value = graph().values[id];
    auto placed = placed_.find(id);
    if (placed == placed_.end()) placed = placed_.emplace(id, place(id, bytes_from_data)).first;
    TensorView view{value.type, made_explicit(value.layout, value.type.shape),
                    placed->second.buffer->bytes.data() + value.layout.offset * size_of(value.type.dtype)};
    view.layout.offset = 0;
    return view;
  }

  /// All the memory of a value that `tensor` has placed, with its offset and gaps.
  std::span<std::byte> buffer(ValueId id) const { return placed_.at(id).buffer->bytes; }

  /// Lets a result take over the buffer of an operand that nothing else reads, as an in-place kernel has it.
  /// Returns false, and does nothing, unless the two are stored alike. Call it before `tensor(result)`.
  bool overwrite(ValueId operand, ValueId result) {
    const Value& from = graph().values[operand];
    const Value& to = graph().values[result];
    const bool alike =
        from.type == to.type && made_explicit(from.layout, from.type.shape) == made_explicit(to.layout, to.type.shape);
    const bool spare = readers_of(operand) == 1 && !graph().is_output(operand) &&
                       graph().nodes[graph().producer(operand)].op != "constant";
    if (!alike || !spare || is_huge()) return false;
    if (placed_.contains(result))
      return timer_.is_repeating() && placed_.contains(operand) && buffer(operand).data() == buffer(result).data();
    tensor(operand);
    if (leaves_[operand] != nullptr) consumes(buffer(operand));
    placed_[result] = placed_.at(operand);
    leaves_[operand] = nullptr;
    return true;
  }

  /// Poisoned, guarded memory that lasts until the run ends. A finding shows its name.
  std::span<std::byte> scratch(std::string name, std::size_t size) {
    return timer_.scratch(size, [&] { return acquire(std::move(name), size, float_poison).bytes; });
  }

  /// Call this before each kernel, so that a crash is laid at its door.
  void announce(const Step& step) const {
    if (!timer_.is_repeating()) listener_(step);
  }

  /// Calls `create`, which chooses or compiles kernels. A timed run reports that time apart.
  void creating(const auto& create) { timer_.creation(create); }

  /// Calls `kernels`: once in an ordinary run, and in a timed run many times, each of which must give the results.
  /// Only the first call's steps are announced, and the later calls get the first one's scratch again.
  /// The times of several such parts of a run are added up.
  void timed(const auto& kernels, const Repetition& how = {}) {
    if (!is_timed() || timer_.is_repeating()) return kernels();
    timer_.begin_part();
    kernels();
    timer_.repeat(kernels, how);
  }

  /// Says that the timed kernels read these bytes and overwrite them. What they hold now is put back before each
  /// repetition. `overwrite` does this for a leaf.
  void consumes(std::span<std::byte> bytes) {
    if (is_timed()) timer_.restore_each_time(bytes);
  }

  /// Calls `whole`, which is all of a backend's run. If the run is timed and no part of it was, repeats all of it.
  void perform(const auto& whole) {
    whole();
    if (is_timed() && timer_.timing().seconds.empty()) timer_.repeat_with_setup(whole);
  }

  /// Checks that nothing was written but the results, and collects the outputs.
  Reply finish() {
    for (const ValueId id : graph().outputs) tensor(id);
    for (const detail::GuardedBuffer& buffer : pool_.live()) {
      if (const auto distance = buffer.stray_write()) {
        return harmed(buffer, overrun_text("write", *distance, buffer.name));
      }
    }
    if (is_huge()) return finish_huge();
    std::map<ValueId, Tensor> results;
    for (const auto& [id, placed] : placed_) {
      const Tensor& values = results[id] = lift(id, placed);
      if (leaves_[id] != nullptr && values != *leaves_[id]) {
        return harmed(*placed.buffer, fmt::format("the input {} was changed", placed.buffer->name));
      }
      if (auto harm = harm_between_elements(id, placed, values)) return harmed(*placed.buffer, *harm);
    }
    Reply reply;
    // A parameter and the result of its assignment are one value, which may be listed twice.
    for (const ValueId id : graph().outputs) reply.outputs.push_back(results[id]);
    reply.timing = timer_.timing();
    return reply;
  }

  static std::string overrun_text(std::string_view access, std::ptrdiff_t distance, std::string_view buffer) {
    if (distance < 0) return fmt::format("{} at byte {} before the start of {}", access, -distance, buffer);
    return fmt::format("{} at byte {} past the end of {}", access, distance + 1, buffer);
  }

 private:
  /// NaN in every float format.
  static constexpr std::byte float_poison{0xff};

  struct Placed {
    detail::GuardedBuffer* buffer = nullptr;
    Ints offsets;  ///< Empty for a value with no layout of its own, which is row-major.
  };

  /// Counted for all values at once, as a graph of a thousand nodes may ask at each of them.
  Index readers_of(ValueId id) {
    if (readers_.empty()) {
      readers_.resize(graph().values.size());
      for (const Node& node : graph().nodes) {
        for (const ValueId read : node.operands) {
          if (read != omitted) ++readers_[read];
        }
      }
    }
    return readers_[id];
  }

  static Reply harmed(const detail::GuardedBuffer& buffer, std::string message) {
    return {Verdict::memory, std::move(message), buffer.name, {}};
  }

  /// The elements of a tensor of a huge job.
  std::span<std::byte> dense_bytes(ValueId id) const {
    return placed_.at(id).buffer->bytes.first(graph().type(id).count() * size_of(graph().type(id).dtype));
  }

  /// The inputs repeat, so the outputs nearly do. The slices where they stop doing so join the samples.
  Reply finish_huge() const {
    for (const auto& [id, placed] : placed_) {
      if (leaves_[id] != nullptr && !detail::is_repetition(dense_bytes(id), leaves_[id]->bytes))
        return harmed(*placed.buffer, fmt::format("the input {} was changed", placed.buffer->name));
    }
    std::set<Index> samples(job_.samples.begin(), job_.samples.end());
    for (const ValueId id : graph().outputs) samples.merge(detail::changing_slices(dense_bytes(id), job_.repeats));
    Reply reply;
    reply.samples.assign(samples.begin(), samples.end());
    for (const ValueId id : graph().outputs)
      reply.outputs.push_back(detail::joined_slices(graph().type(id), dense_bytes(id), job_.repeats, reply.samples));
    return reply;
  }

  detail::GuardedBuffer& acquire(std::string name, std::size_t size, std::byte poison) {
    if (!is_timed()) return pool_.acquire(std::move(name), size, job_.placement, poison);
    const std::size_t gap = detail::stagger(pool_.live().size());
    detail::GuardedBuffer& made = pool_.acquire(std::move(name), gap + size, Placement::front, poison);
    made.bytes = made.bytes.subspan(gap);
    return made;
  }

  Placed place(ValueId id, std::size_t bytes_from_data) {
    const auto& [name, type, layout] = graph().values[id];
    const std::size_t size = size_of(type.dtype);
    const std::size_t stored = storage_size(type.shape, layout) * size;
    // Every integer pattern is some test's right answer, so the two placements use two.
    const std::byte poison = is_float(type.dtype)               ? float_poison
                             : job_.placement == Placement::end ? std::byte{0xa5}
                                                                : std::byte{0x5a};
    const std::size_t bytes = std::max(stored, layout.offset * size + bytes_from_data);
    Placed placed{&acquire(name, bytes, poison),
                  is_huge() || layout == Layout{} ? Ints() : element_offsets(type.shape, layout)};
    if (leaves_[id] == nullptr) return placed;
    std::byte* base = placed.buffer->bytes.data();
    if (is_huge()) {
      detail::fill_by_repeating(placed.buffer->bytes.first(stored), leaves_[id]->bytes);
    } else if (layout == Layout{}) {
      std::ranges::copy(leaves_[id]->bytes, base);
    }
    if (layout.is_blocked()) std::fill(base + layout.offset * size, base + stored, std::byte{0});
    for (std::size_t i = 0; i < placed.offsets.size(); ++i) {
      detail::copy_element(base + placed.offsets[i] * size, &leaves_[id]->bytes[i * size], size);
    }
    return placed;
  }

  Tensor lift(ValueId id, const Placed& placed) const {
    Tensor tensor(graph().type(id));
    const std::size_t size = size_of(tensor.type.dtype);
    if (placed.offsets.empty()) std::copy_n(placed.buffer->bytes.begin(), tensor.bytes.size(), tensor.bytes.begin());
    for (std::size_t i = 0; i < placed.offsets.size(); ++i) {
      detail::copy_element(&tensor.bytes[i * size], placed.buffer->bytes.data() + placed.offsets[i] * size, size);
    }
    return tensor;
  }

  /// Gaps must still hold poison, and the padding of blocks must be zero, of either sign.
  /// Kernels get that zero by multiplying, so beside an infinity it may be NaN.
  std::optional<std::string> harm_between_elements(ValueId id, const Placed& placed, const Tensor& values) const {
    const auto& [name, type, layout] = graph().values[id];
    const std::span<std::byte> bytes = placed.buffer->bytes;
    const std::size_t size = size_of(type.dtype);
    if (!layout.is_explicit() && bytes.size() == values.bytes.size()) return std::nullopt;
    std::vector<char> used(bytes.size() / size);
    if (placed.offsets.empty()) std::fill_n(used.begin(), values.count(), 1);
    for (const Index offset : placed.offsets) used[offset] = 1;
    const Index stored = storage_size(type.shape, layout);
    std::uint64_t untouched = 0;
    std::memset(&untouched, std::to_integer<int>(placed.buffer->poison), size);
    std::optional<bool> finite;
    const auto is_finite = [&](const Tensor& tensor) {
      for (Index i = 0; !finite && i < tensor.count(); ++i) {
        if (!std::isfinite(tensor.real(i))) finite = false;
      }
      return finite.value_or(true);
    };
    Tensor one({type.dtype, {}});
    for (Index slot = 0; slot < std::ssize(used); ++slot) {
      if (used[slot] != 0) continue;
      const bool is_padding = layout.is_blocked() && slot >= layout.offset && slot < stored;
      std::uint64_t pattern = 0;
      detail::copy_element(&pattern, &bytes[slot * size], size);
      if (pattern == (is_padding ? 0 : untouched)) continue;
      one.set_bits(0, pattern);
      if (!is_padding) return fmt::format("write to a gap of {}, at element {} of its buffer", name, slot);
      if (one.real(0) != 0 && (is_finite(values) || !std::isnan(one.real(0))))
        return fmt::format("the padding of {} is {}, not 0", name, element_text(one, 0));
    }
    return std::nullopt;
  }

  const Job& job_;
  detail::BufferPool& pool_;
  const StepListener& listener_;
  std::vector<const Tensor*> leaves_;
  std::map<ValueId, Placed> placed_;
  Ints readers_;
  detail::Timer timer_;
};

}  // namespace ulphound
