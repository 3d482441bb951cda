// Packing a tensor of any dtype and layout into a dense array, and back.
#include "call.hpp"

#include "convert.hpp"

namespace ulphound::eigen {

template <class T>
Array<T> load(const TensorView& view) {
  const Ints offsets = element_offsets(view.type.shape, view.layout);
  Array<T> values(std::ssize(offsets));
  with_storage_type(view.type.dtype, [&]<class Stored>(Stored) {
    const auto* data = static_cast<const Stored*>(view.data);
    for (Index i = 0; i < values.size(); ++i) values[i] = convert<T>(data[offsets[i]]);
  });
  return values;
}

template <class T>
void store(const TensorView& view, const Array<T>& values) {
  const Ints offsets = element_offsets(view.type.shape, view.layout);
  with_storage_type(view.type.dtype, [&]<class Stored>(Stored zero) {
    auto* data = static_cast<Stored*>(view.data);
    if (view.layout.is_blocked()) std::fill_n(data, storage_size(view.type.shape, view.layout), zero);
    for (Index i = 0; i < values.size(); ++i) data[offsets[i]] = convert<Stored>(values[i]);
  });
}

template <class T>
void Call::put(ValueId id, const Array<T>& values) const {
  store(run_.tensor(id), values);
  const Graph& graph = run_.graph();
  if (style_.fuses && std::is_floating_point_v<T> && node_.op != "cast" && is_float(graph.type(id).dtype) &&
      !run_.uses().is_output(id)) {
    registers_[id] = values.template cast<double>();
  }
}

template void Call::put(ValueId, const Array<float>&) const;
template void Call::put(ValueId, const Array<double>&) const;
template void Call::put(ValueId, const Array<Integer>&) const;
template Array<float> load(const TensorView&);
template Array<double> load(const TensorView&);
template Array<Integer> load(const TensorView&);
template void store(const TensorView&, const Array<float>&);
template void store(const TensorView&, const Array<double>&);
template void store(const TensorView&, const Array<Integer>&);

}  // namespace ulphound::eigen
