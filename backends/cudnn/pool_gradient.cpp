// Backward resampling.
#include "pool_gradient.hpp"

namespace ulphound::cudnn {
namespace {

Descriptor tensor_descriptor(const View& view, Index id) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, data_type(view.dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, view.shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, view.strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, declared_alignment(view))
      .finalize(to_string(view));
}

Descriptor resampling_settings(cudnnResampleMode_t mode, const Window& window, DType compute) {
  const auto fractions = [&](Index WindowAxis::* field) {
    return map_each(window.each(field), [](Index number) { return cudnnFraction_t{number, 1}; });
  };
  return Descriptor(CUDNN_BACKEND_RESAMPLE_DESCRIPTOR)
      .set(CUDNN_ATTR_RESAMPLE_MODE, mode)
      .set(CUDNN_ATTR_RESAMPLE_COMP_TYPE, data_type(compute))
      .set(CUDNN_ATTR_RESAMPLE_PADDING_MODE, mode == CUDNN_RESAMPLE_MAXPOOL ? CUDNN_NEG_INF_PAD : CUDNN_ZERO_PAD)
      .set(CUDNN_ATTR_RESAMPLE_SPATIAL_DIMS, static_cast<Index>(window.axes.size()))
      .set(CUDNN_ATTR_RESAMPLE_WINDOW_DIMS, fractions(&WindowAxis::kernel))
      .set(CUDNN_ATTR_RESAMPLE_STRIDES, fractions(&WindowAxis::stride))
      .set(CUDNN_ATTR_RESAMPLE_PRE_PADDINGS, fractions(&WindowAxis::pad_begin))
      .set(CUDNN_ATTR_RESAMPLE_POST_PADDINGS, fractions(&WindowAxis::pad_end))
      .finalize("this window");
}

}  // namespace

Computation pool_gradient(const Target& target, cudnnResampleMode_t mode, const Window& window,
                          const PoolTensors& tensors) {
  Computation made{"pooling_backward", Work::plain, Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)};
  const DType compute = compute_dtype(tensors.at(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DYDESC).dtype);
  Descriptor operation(CUDNN_BACKEND_OPERATION_RESAMPLE_BWD_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DESC, resampling_settings(mode, window, compute));
  for (const auto& [name, view] : tensors) {
    made.views.push_back(view);
    operation.set(name, tensor_descriptor(view, std::ssize(made.views)));
  }
  made.graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.finalize("this pooling_backward"));
  if (target.handle != nullptr) made.graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, target.handle);
  made.graph.finalize("this pooling_backward");
  return made;
}

}  // namespace ulphound::cudnn
