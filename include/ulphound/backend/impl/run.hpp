// The bodies of backend/run.hpp.
#pragma once

#include <map>
#include <set>

#include "ulphound/backend/periodic.hpp"
#include "ulphound/backend/run.hpp"

namespace ulphound {

ULPHOUND_INLINE TensorView Run::tensor(ValueId id, std::size_t bytes_from_data) {
  const Value& value = graph().values[id];
  auto placed = placed_.find(id);
  if (placed == placed_.end()) placed = placed_.emplace(id, place(id, bytes_from_data)).first;
  TensorView view{value.type, made_explicit(value.layout, value.type.shape),
                  placed->second.buffer->bytes.data() + bytes_of(value.type.dtype, value.layout.offset)};
  view.layout.offset = 0;
  return view;
}

ULPHOUND_INLINE bool Run::overwrite(ValueId operand, ValueId result) {
  const Value& from = graph().values[operand];
  const Value& to = graph().values[result];
  const bool alike =
      from.type == to.type && made_explicit(from.layout, from.type.shape) == made_explicit(to.layout, to.type.shape);
  const bool spare =
      uses_.count(operand) == 1 && !uses_.is_output(operand) && graph().nodes[uses_.producer(operand)].op != "constant";
  if (!alike || !spare || is_huge() || is_packed(to.type.dtype)) return false;
  if (placed_.contains(result))
    return timer_.is_repeating() && placed_.contains(operand) && buffer(operand).data() == buffer(result).data();
  tensor(operand);
  if (leaves_[operand] != nullptr) consumes(buffer(operand));
  placed_[result] = placed_.at(operand);
  placed_[result].value = &to;
  leaves_[operand] = nullptr;
  return true;
}

ULPHOUND_INLINE Reply Run::finish() {
  for (const ValueId id : graph().outputs) tensor(id);
  for (const GuardedBuffer& buffer : pool_.live()) {
    if (const auto distance = buffer.stray_write()) return memory_fault::overrun(Access::write, *distance, buffer.name);
  }
  if (is_huge()) return finish_huge();
  std::map<ValueId, Tensor> results;
  for (const auto& [id, placed] : placed_) {
    if (leaves_[id] != nullptr && !placed.holds(*leaves_[id])) return memory_fault::changed_input(placed.buffer->name);
    const Tensor& values =
        leaves_[id] != nullptr && !uses_.is_output(id) ? *leaves_[id] : results[id] = placed.read_elements();
    if (std::optional<Reply> fault = placed.check_gaps(values)) return *fault;
  }
  Reply reply;
  // A parameter and the result of its assignment are one value, which may be listed twice.
  for (const ValueId id : graph().outputs) {
    const Type& type = graph().type(id);
    reply.outputs.push_back(is_packed(type.dtype) ? unpacked(results[id], type) : results[id]);
  }
  reply.timing = timer_.timing();
  return reply;
}

ULPHOUND_INLINE Reply Run::finish_huge() const {
  for (const auto& [id, placed] : placed_) {
    if (leaves_[id] != nullptr && !detail::is_repetition(placed.dense_bytes(), leaves_[id]->bytes))
      return memory_fault::changed_input(placed.buffer->name);
  }
  const auto dense_bytes = [&](ValueId id) { return placed_.at(id).dense_bytes(); };
  std::set<Index> samples(job_.samples.begin(), job_.samples.end());
  for (const ValueId id : graph().outputs) samples.merge(detail::changing_slices(dense_bytes(id), job_.repeats));
  Reply reply;
  reply.samples.assign(samples.begin(), samples.end());
  for (const ValueId id : graph().outputs)
    reply.outputs.push_back(detail::joined_slices(graph().type(id), dense_bytes(id), job_.repeats, reply.samples));
  return reply;
}

ULPHOUND_INLINE GuardedBuffer& Run::acquire(std::string name, std::size_t size, std::byte poison, bool sparse) {
  if (!is_timed()) return pool_.acquire(std::move(name), size, job_.placement, poison, sparse);
  const std::size_t gap = detail::stagger(pool_.live().size());
  GuardedBuffer& made = pool_.acquire(std::move(name), gap + size, Placement::front, poison, sparse);
  made.bytes = made.bytes.subspan(gap);
  return made;
}

ULPHOUND_INLINE detail::Placed Run::place(ValueId id, std::size_t bytes_from_data) {
  const Value& given = graph().values[id];
  if (is_packed(given.type.dtype)) {
    if (is_huge()) unsupported("a huge tensor of {}", name_of(given.type.dtype));
    if (is_block(given.type.dtype) && uses_.is_output(id)) unsupported("an output of {}", name_of(given.type.dtype));
    try {
      check_packing(given.type, given.layout);
    } catch (const InputError& error) {
      unsupported("{}", error.what());
    }
    const auto [type, layout] = as_bytes(given.type, given.layout);
    packed_.emplace_back(Value{given.name, type, layout},
                         leaves_[id] == nullptr ? Tensor() : packed(*leaves_[id], given.layout));
    if (leaves_[id] != nullptr) leaves_[id] = &packed_.back().second;
  }
  const Value& value = is_packed(given.type.dtype) ? packed_.back().first : given;
  const auto& [name, type, layout] = value;
  const std::size_t size = size_of(type.dtype);
  const std::size_t bytes = std::max(storage_size(type.shape, layout) * size, layout.offset * size + bytes_from_data);
  detail::Placed placed{
      &value, &acquire(name, bytes, detail::poison_for(type.dtype, job_.placement), is_vast(type.shape, layout)),
      is_huge() || layout == Layout{} ? Ints() : element_offsets(type.shape, layout)};
  if (is_vast(type.shape, layout)) placed.poison_watched_slots();
  if (leaves_[id] == nullptr) return placed;
  if (is_huge()) {
    detail::fill_by_repeating(placed.dense_bytes(), leaves_[id]->bytes);
  } else {
    placed.put(*leaves_[id]);
  }
  return placed;
}

ULPHOUND_INLINE void Run::timed(const std::function<void()>& kernels, const Repetition& how) {
  if (!is_timed() || timer_.is_repeating()) return kernels();
  timer_.begin_part();
  kernels();
  timer_.repeat(kernels, how);
}

}  // namespace ulphound
