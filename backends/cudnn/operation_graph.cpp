// Tensor descriptors.
#include "operation_graph.hpp"

namespace ulphound::cudnn {

Descriptor OperationGraph::described(const View& view) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, ++last_id_)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, data_type(view.dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, view.shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, view.strides)
      // The front end declares 16 bytes, so that is the most that engines are written for.
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, std::min<Index>(view.storage.alignment, 16));
}

Descriptor OperationGraph::tensor(const View& view) {
  if (view.rank() > CUDNN_DIM_MAX) refuse("cuDNN takes at most {} axes, not {}", CUDNN_DIM_MAX, view.rank());
  Descriptor made = described(view).finalize(to_string(view));
  views_.push_back(view);
  view_ids_.push_back(last_id_);
  return made;
}

Descriptor OperationGraph::number(double value, Index rank) {
  Descriptor made = described({compute_, Shape(rank, 1), Ints(rank, 1), {}});
  numbers_.push_back({last_id_, value, static_cast<float>(value)});
  return made.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, true).finalize("a scalar");
}

Descriptor OperationGraph::intermediate(const View& model, std::optional<DType> dtype) {
  return described({dtype.value_or(compute_), model.shape, packed_strides(model.shape, axis_order(model)), {}})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, true)
      .finalize("a virtual tensor");
}

}  // namespace ulphound::cudnn
