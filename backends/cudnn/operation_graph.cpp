// The only file that includes the front end.
#include "operation_graph.hpp"

#include "recording.hpp"

// Inside the front end's namespace, these hide the library's functions of the same names.
// NOLINTBEGIN(readability-identifier-naming)
namespace cudnn_frontend {
constexpr auto cudnnBackendCreateDescriptor = ulphound::cudnn::Recording::create;
constexpr auto cudnnBackendSetAttribute = ulphound::cudnn::Recording::set;
constexpr auto cudnnBackendFinalize = ulphound::cudnn::Recording::finalize;
constexpr auto cudnnBackendDestroyDescriptor = ulphound::cudnn::Recording::destroy;
}  // namespace cudnn_frontend
// NOLINTEND(readability-identifier-naming)

// Its own copy of nlohmann's JSON would clash with ours.
#define CUDNN_FRONTEND_SKIP_JSON_LIB
#include <cudnn_frontend.h>

namespace ulphound::cudnn {
namespace {

namespace fe = cudnn_frontend;
using fe::detail::convert_from_cudnn_type;

/// Products of integers are summed in i32. NOT_SET stands for the graph's compute type.
fe::DataType_t sum_type(const GraphTensor& a, const GraphTensor& b) {
  using enum fe::DataType_t;
  const std::vector integers{INT8, UINT8, INT32, INT64};
  return contains(integers, a->get_data_type()) && contains(integers, b->get_data_type()) ? INT32 : NOT_SET;
}

template <class Attributes>
Attributes with_window(Attributes attributes, const Window& window) {
  attributes.set_stride(window.each(&WindowAxis::stride))
      .set_pre_padding(window.each(&WindowAxis::pad_begin))
      .set_post_padding(window.each(&WindowAxis::pad_end));
  return attributes;
}

fe::graph::Pointwise_attributes attributes_for(const Function& function) {
  fe::graph::Pointwise_attributes attributes;
  attributes.set_mode(convert_from_cudnn_type(function.mode));
  if (!function.parameter) return attributes;
  // Each mode reads only its own.
  const auto value = static_cast<float>(*function.parameter);
  return attributes.set_relu_lower_clip_slope(value).set_elu_alpha(value).set_swish_beta(value);
}

}  // namespace

class OperationGraph::FrontEnd : public fe::graph::Graph {
 public:
  cudnnBackendDescriptor_t raw() const { return get_operation_graph()->get_raw_desc(); }

  /// Ours, and those that the front end has added, such as the -inf of a mask.
  std::vector<Scalar> scalars() const {
    std::vector<Scalar> all;
    for (const auto& entry : get_variant_pack_scalar_defaults()) {
      const auto add = [&]<class T>(const T& value) {
        if constexpr (std::is_arithmetic_v<T>) {
          all.push_back({entry.first, value});
        } else {
          throw std::logic_error("the front end passes a 16-bit scalar");
        }
      };
      std::visit(add, entry.second);
    }
    std::ranges::sort(all, {}, &Scalar::id);
    return all;
  }
};

OperationGraph::OperationGraph(const Target& target, std::string primitive, DType operand, Work work)
    : graph_(std::make_unique<FrontEnd>()),
      target_(target),
      primitive_(std::move(primitive)),
      compute_(compute_dtype(operand)),
      work_(work) {
  const fe::DataType_t compute = convert_from_cudnn_type(data_type(compute_));
  graph_->set_compute_data_type(compute).set_intermediate_data_type(compute);
  if (target.handle == nullptr) graph_->set_sm_version(target.sm_version);
}

OperationGraph::~OperationGraph() = default;

void OperationGraph::describe(const GraphTensor& tensor, const View& view) {
  views_.push_back(view);
  tensor->set_uid(std::ssize(views_))
      .set_data_type(convert_from_cudnn_type(data_type(view.dtype)))
      .set_dim(view.shape)
      .set_stride(view.strides)
      .set_alignment(declared_alignment(view));
}

GraphTensor OperationGraph::input(const View& view) {
  GraphTensor tensor = graph_->tensor(fe::graph::Tensor_attributes());
  describe(tensor, view);
  return tensor;
}

GraphTensor OperationGraph::number(double value, Index rank) const {
  const auto tensor = compute_ == f64 ? std::make_shared<fe::graph::Tensor_attributes>(value)
                                      : std::make_shared<fe::graph::Tensor_attributes>(static_cast<float>(value));
  tensor->set_dim(Shape(rank, 1)).set_stride(Ints(rank, 1));
  return tensor;
}

void OperationGraph::store(const GraphTensor& result, const View& view) {
  result->set_output(true);
  describe(result, view);
}

void OperationGraph::keep(const GraphTensor& result, const View& model) {
  result->set_dim(model.shape).set_stride(packed_strides(model.shape, axis_order(model)));
}

void OperationGraph::make_ragged(const GraphTensor& tensor, const View& starts) {
  tensor->set_ragged_offset(input(starts));
}

GraphTensor OperationGraph::convolution(Direction direction, const Window& window, const GraphTensor& a,
                                        const GraphTensor& b) {
  const auto filled = [&](auto attributes) {
    attributes.set_dilation(window.each(&WindowAxis::dilation)).set_compute_data_type(sum_type(a, b));
    return with_window(attributes, window);
  };
  if (direction == Direction::to_input) return graph_->conv_dgrad(a, b, filled(fe::graph::Conv_dgrad_attributes()));
  if (direction == Direction::to_weights) return graph_->conv_wgrad(b, a, filled(fe::graph::Conv_wgrad_attributes()));
  return graph_->conv_fprop(a, b, filled(fe::graph::Conv_fprop_attributes()));
}

GraphTensor OperationGraph::matmul(const GraphTensor& a, const GraphTensor& b) {
  return graph_->matmul(a, b, fe::graph::Matmul_attributes().set_compute_data_type(sum_type(a, b)));
}

GraphTensor OperationGraph::pointwise(const Function& function, const std::vector<GraphTensor>& operands) {
  return operands.size() == 1 ? graph_->pointwise(operands[0], attributes_for(function))
                              : graph_->pointwise(operands[0], operands[1], attributes_for(function));
}

GraphTensor OperationGraph::reduction(cudnnReduceTensorOp_t how, const GraphTensor& x) {
  return graph_->reduction(x, fe::graph::Reduction_attributes().set_mode(convert_from_cudnn_type(how)));
}

GraphTensor OperationGraph::pool(cudnnResampleMode_t mode, const Window& window, const GraphTensor& x,
                                 const std::optional<View>& places) {
  fe::ResampleMode_t converted{};
  convert_from_cudnn_type(mode, converted);
  fe::graph::Resample_attributes attributes;
  attributes.set_resampling_mode(converted)
      .set_padding_mode(mode == CUDNN_RESAMPLE_MAXPOOL ? fe::PaddingMode_t::NEG_INF_PAD : fe::PaddingMode_t::ZERO_PAD)
      .set_window(window.each(&WindowAxis::kernel))
      .set_generate_index(places.has_value());
  const auto [y, indices] = graph_->resample(x, with_window(attributes, window));
  if (places) store(indices, *places);
  return y;
}

NormResults OperationGraph::norm(cudnnBackendNormMode_t mode, bool trains, const GraphTensor& x,
                                 const GraphTensor& scale, const GraphTensor& bias, GraphTensor epsilon) {
  const auto filled = [&](auto attributes) {
    attributes.set_forward_phase(trains ? fe::NormFwdPhase_t::TRAINING : fe::NormFwdPhase_t::INFERENCE);
    return attributes.set_epsilon(epsilon);
  };
  const auto named = [](const auto& all) { return NormResults{all[0], all[1], all[2]}; };
  switch (mode) {
    case CUDNN_RMS_NORM: return {graph_->rmsnorm(x, scale, filled(fe::graph::Rmsnorm_attributes()))[0]};
    case CUDNN_LAYER_NORM: return named(graph_->layernorm(x, scale, bias, filled(fe::graph::Layernorm_attributes())));
    case CUDNN_INSTANCE_NORM:
      return named(graph_->instancenorm(x, scale, bias, filled(fe::graph::Instancenorm_attributes())));
    default: return named(graph_->batchnorm(x, scale, bias, fe::graph::Batchnorm_attributes().set_epsilon(epsilon)));
  }
}

NormResults OperationGraph::norm_gradient(cudnnBackendNormMode_t mode, const GraphTensor& dy, const GraphTensor& x,
                                          const GraphTensor& scale, const GraphTensor& mean,
                                          const GraphTensor& inverse_deviation) {
  const auto filled = [&](auto attributes) {
    return attributes.set_saved_mean_and_inv_variance(mean, inverse_deviation);
  };
  const auto [dx, dscale, dbias] =
      mode == CUDNN_LAYER_NORM
          ? graph_->layernorm_backward(dy, x, scale, filled(fe::graph::Layernorm_backward_attributes()))
          : graph_->batchnorm_backward(dy, x, scale, filled(fe::graph::Batchnorm_backward_attributes()));
  return {dx, dscale, dbias};
}

GraphTensor OperationGraph::attention(const GraphTensor& q, const GraphTensor& k, const GraphTensor& v,
                                      const AttentionForm& form) {
  fe::graph::SDPA_attributes attributes;
  attributes.set_generate_stats(false).set_attn_scale(static_cast<float>(form.scale));
  if (form.q_lengths) attributes.set_padding_mask(true).set_seq_len_q(form.q_lengths).set_seq_len_kv(form.k_lengths);
  if (form.q_lengths && (form.is_causal || form.window > 0))
    attributes.set_diagonal_alignment(fe::DiagonalAlignment_t::BOTTOM_RIGHT);
  if (form.window > 0) attributes.set_diagonal_band_left_bound(static_cast<int>(form.window));
  if (form.k_pages) attributes.set_paged_attention_k_table(form.k_pages).set_paged_attention_v_table(form.v_pages);
  if (form.softcap == 0) {
    if (form.bias) attributes.set_bias(form.bias);
    if (form.is_causal) attributes.set_diagonal_band_right_bound(0);
    return graph_->sdpa(q, k, v, attributes)[0];
  }
  // A formula for the scores switches the front end's own masks off, so it must hold them too.
  attributes.set_score_mod([this, form](const std::shared_ptr<fe::graph::Graph>& inner, GraphTensor x) {
    x = inner->pointwise(x, number(form.softcap, 4), attributes_for({CUDNN_POINTWISE_DIV}));
    x = inner->pointwise(x, attributes_for({CUDNN_POINTWISE_TANH_FWD}));
    x = inner->pointwise(x, number(form.softcap, 4), attributes_for({CUDNN_POINTWISE_MUL}));
    if (form.bias) x = fe::graph::attn::score_modifiers::bias(inner, x, form.bias);
    return form.is_causal ? fe::graph::attn::score_modifiers::causal_mask(inner, x) : x;
  });
  return graph_->sdpa(q, k, v, attributes)[0];
}

Computation OperationGraph::build() {
  const std::string tensors = to_string(views_);
  const Recording recording("this " + primitive_, tensors);
  fe::error_t outcome = graph_->validate();
  if (outcome.is_good()) outcome = graph_->build_operation_graph(target_.handle);
  if (outcome.is_bad())
    refuse("cuDNN's front end refuses this {}: {}, on {}", primitive_, outcome.get_message(), tensors);
  return {primitive_, work_, recording.at(graph_->raw()), views_, graph_->scalars()};
}

}  // namespace ulphound::cudnn
