// A backend's view of one run: the graph, its tensors in guarded memory, and scratch space.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <map>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ulphound/backend/placed.hpp"
#include "ulphound/backend/stop.hpp"
#include "ulphound/backend/timing.hpp"
#include "ulphound/core/packing.hpp"
#include "ulphound/graph/support.hpp"
#include "ulphound/util/compiled.hpp"

namespace ulphound {

/// Thrown by a backend for an option's value that means nothing on any machine.
class BadOption : public InputError {
 public:
  using InputError::InputError;
};

struct TensorView {
  Type type;
  Layout layout;         ///< Strided or blocked. Its offset is 0, as `data` has been moved by it.
  void* data = nullptr;  ///< Element 0. Strides count elements, so use `bytes_of` to step through 4-bit ones or blocks.
};

/// The backend's view of one job, inside the worker: it hands out the tensors in guarded memory, and ends in a `Reply`.
class Run {
 public:
  Run(const Job& job, BufferPool& pool, const StepListener& listener)
      : job_(job),
        pool_(pool),
        listener_(listener),
        leaves_(detail::leaves_by_value(job.graph, job.leaves)),
        uses_(job.graph),
        timer_(job.timing, pool, listener) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { pool_.release_all(); }

  const Graph& graph() const { return job_.graph; }
  const Uses& uses() const { return uses_; }

  /// If false, empty the library's caches first, so that the case gives the same result alone.
  bool has_history() const { return job_.has_history; }

  /// Which end of each buffer touches a guard page. A backend with memory of its own should do likewise.
  Placement placement() const { return job_.placement; }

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
    if (!contains(spec.values, value)) throw BadOption(unknown_name(spec.name, value, spec.values));
    return std::ranges::find(spec.values, value) - spec.values.begin();
  }

  /// A value in its own layout, or row-major if it has none. A leaf holds its data; anything else holds poison.
  /// A library that counts a trailing gap as part of the tensor says so, at the first call, in `bytes_from_data`.
  ULPHOUND_INLINE TensorView tensor(ValueId id, std::size_t bytes_from_data = 0);

  /// All the memory of a value that `tensor` has placed, with its offset and gaps.
  std::span<std::byte> buffer(ValueId id) const { return placed_.at(id).buffer->bytes; }

  /// Lets a result take over the buffer of an operand that nothing else reads, as an in-place kernel has it.
  /// Returns false, and does nothing, unless the two are stored alike. Call it before `tensor(result)`.
  ULPHOUND_INLINE bool overwrite(ValueId operand, ValueId result);

  /// Poisoned, guarded memory that lasts until the run ends. A finding shows its name.
  std::span<std::byte> scratch(std::string name, std::size_t size) {
    return timer_.scratch(size, [&] { return acquire(std::move(name), size, detail::float_poison).bytes; });
  }

  /// Call this before each kernel, so that a crash is blamed on the right one.
  void announce(const Step& step) const {
    if (!timer_.is_repeating()) listener_(step);
  }

  /// Calls `create`, which chooses or compiles kernels. A timed run reports that time apart.
  void creating(const auto& create) { timer_.creation(create); }

  /// Calls `kernels`: once in an ordinary run, and in a timed run many times, each of which must give the results.
  /// Only the first call's steps are announced, and the later calls get the first one's scratch again.
  /// The times of several such parts of a run are added up.
  ULPHOUND_INLINE void timed(const std::function<void()>& kernels, const Repetition& how = {});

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
  ULPHOUND_INLINE Reply finish();

 private:
  /// The inputs of a huge job repeat, so its output slices should too. A slice that differs from the one before it is
  /// sent back with the requested samples.
  ULPHOUND_INLINE Reply finish_huge() const;

  ULPHOUND_INLINE GuardedBuffer& acquire(std::string name, std::size_t size, std::byte poison, bool sparse = false);

  ULPHOUND_INLINE detail::Placed place(ValueId id, std::size_t bytes_from_data);

  const Job& job_;
  BufferPool& pool_;
  const StepListener& listener_;
  std::vector<const Tensor*> leaves_;
  std::deque<std::pair<Value, Tensor>> packed_;  ///< The packed values as bytes, which is how they are placed.
  Uses uses_;
  std::map<ValueId, detail::Placed> placed_;
  detail::Timer timer_;
};

}  // namespace ulphound

#ifndef ULPHOUND_COMPILED
#include "ulphound/backend/impl/run.hpp"
#endif
