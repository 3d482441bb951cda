// The loops. They compute in f64, and round only when they store.
#include "operations.hpp"

#include <array>
#include <cmath>
#include <functional>

#include "functions.hpp"
#include "tensors.hpp"

namespace ulphound::emulator {
namespace {

void pointwise(const Record& op, Tensors& all) {
  const Record& settings = op[CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR];
  const bool backward = op.has(CUDNN_ATTR_OPERATION_POINTWISE_DXDESC);
  Array& y = all.output(op[backward ? CUDNN_ATTR_OPERATION_POINTWISE_DXDESC : CUDNN_ATTR_OPERATION_POINTWISE_YDESC]);
  for_each_place(y.shape, [&](const Ints& at) {
    const auto port = [&](Record::Name name) { return op.has(name) ? all.input(op[name])[at] : 0; };
    const double x = port(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    if (settings.has(CUDNN_ATTR_POINTWISE_AXIS)) {
      y[at] = static_cast<double>(at[settings.one<Index>(CUDNN_ATTR_POINTWISE_AXIS)]);
    } else if (backward) {
      y[at] = port(CUDNN_ATTR_OPERATION_POINTWISE_DYDESC) * slope(settings, x);
    } else {
      y[at] =
          value(settings, x, port(CUDNN_ATTR_OPERATION_POINTWISE_BDESC), port(CUDNN_ATTR_OPERATION_POINTWISE_TDESC));
    }
  });
}

/// `names` are those of the settings, x, w and y, of which number `written` is the result.
void convolution(const Record& op, Tensors& all, const std::array<Record::Name, 4>& names, std::size_t written) {
  const auto tensor = [&](std::size_t i) {
    return i == written ? &all.output(op[names[i]]) : &all.input(op[names[i]]);
  };
  Array &x = *tensor(1), &w = *tensor(2), &y = *tensor(3);
  const Ints strides = op[names[0]].list(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const Ints dilations = op[names[0]].list(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  const Ints pads = op[names[0]].list(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  const Index outputs_per_group = w.shape[0] / (x.shape[1] / w.shape[1]);
  Shape filter = w.shape;
  filter[0] = 1;
  std::vector<Ints> taps;
  for_each_place(filter, [&](const Ints& tap) { taps.push_back(tap); });
  for_each_place(y.shape, [&](const Ints& out) {
    Ints in = out;
    for (Ints& tap : taps) {
      tap[0] = out[1];
      in[1] = out[1] / outputs_per_group * w.shape[1] + tap[1];
      bool inside = true;
      for (std::size_t i = 2; i < in.size(); ++i) {
        in[i] = out[i] * strides[i - 2] + tap[i] * dilations[i - 2] - pads[i - 2];
        inside = inside && in[i] >= 0 && in[i] < x.shape[i];
      }
      if (inside && written == 1) x[in] += w[tap] * y[out];
      if (inside && written == 2) w[tap] += x[in] * y[out];
      if (inside && written == 3) y[out] += x[in] * w[tap];
    }
  });
}

struct PoolWindow {
  std::vector<Ints> places;  ///< Without the padding.
  double divisor = 0;

  PoolWindow(const Record& settings, const Shape& x, const Ints& out) {
    const auto strides = settings.list<cudnnFraction_t>(CUDNN_ATTR_RESAMPLE_STRIDES);
    const auto pads = settings.list<cudnnFraction_t>(CUDNN_ATTR_RESAMPLE_PRE_PADDINGS);
    Shape taps;
    for (const auto size : settings.list<cudnnFraction_t>(CUDNN_ATTR_RESAMPLE_WINDOW_DIMS))
      taps.push_back(size.numerator);
    for_each_place(taps, [&](const Ints& tap) {
      Ints in = out;
      for (std::size_t i = 0; i < tap.size(); ++i) {
        in[i + 2] = out[i + 2] * strides[i].numerator + tap[i] - pads[i].numerator;
        if (in[i + 2] < 0 || in[i + 2] >= x[i + 2]) return;
      }
      places.push_back(in);
    });
    const auto mode = settings.one<cudnnResampleMode_t>(CUDNN_ATTR_RESAMPLE_MODE);
    if (mode == CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING) divisor = static_cast<double>(element_count(taps));
    if (mode == CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING) divisor = static_cast<double>(places.size());
  }

  Index first_maximum(Array& x) const {
    return std::ranges::max_element(places, {}, [&](const Ints& in) { return x[in]; }) - places.begin();
  }
};

void pool(const Record& op, Tensors& all) {
  Array& x = all.input(op[CUDNN_ATTR_OPERATION_RESAMPLE_FWD_XDESC]);
  Array& y = all.output(op[CUDNN_ATTR_OPERATION_RESAMPLE_FWD_YDESC]);
  require(x.shape.size() > 3, "the manual has no pooling over one axis");
  Array unwanted{y.shape};
  Array& indices = op.has(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_IDXDESC)
                       ? all.output(op[CUDNN_ATTR_OPERATION_RESAMPLE_FWD_IDXDESC])
                       : unwanted;
  for_each_place(y.shape, [&](const Ints& out) {
    const PoolWindow window(op[CUDNN_ATTR_OPERATION_RESAMPLE_FWD_DESC], x.shape, out);
    if (window.divisor == 0 && !window.places.empty()) {
      indices[out] = static_cast<double>(window.first_maximum(x));
      y[out] = x[window.places[window.first_maximum(x)]];
    } else {
      for (const Ints& in : window.places) y[out] += x[in] / window.divisor;
    }
  });
}

void pool_backward(const Record& op, Tensors& all) {
  Array& dy = all.input(op[CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DYDESC]);
  Array& dx = all.output(op[CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DXDESC]);
  for_each_place(dy.shape, [&](const Ints& out) {
    const PoolWindow window(op[CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DESC], dx.shape, out);
    if (window.divisor != 0) {
      for (const Ints& in : window.places) dx[in] += dy[out] / window.divisor;
    } else if (op.has(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_IDXDESC)) {
      dx[window.places.at(std::lround(all.input(op[CUDNN_ATTR_OPERATION_RESAMPLE_BWD_IDXDESC])[out]))] += dy[out];
    } else {
      dx[window.places.at(window.first_maximum(all.input(op[CUDNN_ATTR_OPERATION_RESAMPLE_BWD_XDESC])))] += dy[out];
    }
  });
}

/// The mean of f over the places of x that share each element of a statistic.
Array means(const Shape& statistic, const Shape& x, const std::function<double(const Ints&)>& f) {
  Array sums{statistic};
  for_each_place(x, [&](const Ints& at) { sums[at] += f(at); });
  const Index terms = element_count(x) / element_count(statistic);
  for (double& sum : sums.values) sum /= static_cast<double>(terms);
  return sums;
}

void norm(const Record& op, Tensors& all) {
  const auto mode = op.one<cudnnBackendNormMode_t>(CUDNN_ATTR_OPERATION_NORM_FWD_MODE);
  Array& x = all.input(op[CUDNN_ATTR_OPERATION_NORM_FWD_XDESC]);
  Array& scale = all.input(op[CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC]);
  const double epsilon = all.input(op[CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC]).values[0];
  Shape statistic = scale.shape;
  if (mode == CUDNN_INSTANCE_NORM) statistic[0] = x.shape[0];
  for (std::size_t i = 0; i < statistic.size() && (mode == CUDNN_LAYER_NORM || mode == CUDNN_RMS_NORM); ++i)
    statistic[i] = x.shape[i] / scale.shape[i];
  Array mean = means(statistic, x.shape, [&](const Ints& at) { return mode == CUDNN_RMS_NORM ? 0 : x[at]; });
  Array inverse = means(statistic, x.shape, [&](const Ints& at) { return std::pow(x[at] - mean[at], 2); });
  for (double& each : inverse.values) each = 1 / std::sqrt(each + epsilon);
  Array& y = all.output(op[CUDNN_ATTR_OPERATION_NORM_FWD_YDESC]);
  for_each_place(x.shape, [&](const Ints& at) {
    y[at] = (x[at] - mean[at]) * inverse[at] * scale[at];
    if (op.has(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC))
      y[at] += all.input(op[CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC])[at];
  });
  if (!op.has(CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC)) return;
  all.output(op[CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC]) = mean;
  all.output(op[CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC]) = inverse;
}

void norm_backward(const Record& op, Tensors& all) {
  Array& x = all.input(op[CUDNN_ATTR_OPERATION_NORM_BWD_XDESC]);
  Array& dy = all.input(op[CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC]);
  Array& scale = all.input(op[CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC]);
  Array& mean = all.input(op[CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC]);
  Array& inverse = all.input(op[CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC]);
  const auto normalised = [&](const Ints& at) { return (x[at] - mean[at]) * inverse[at]; };
  Array shift = means(mean.shape, x.shape, [&](const Ints& at) { return dy[at] * scale[at]; });
  Array tilt = means(mean.shape, x.shape, [&](const Ints& at) { return dy[at] * scale[at] * normalised(at); });
  Array& dx = all.output(op[CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC]);
  Array& dscale = all.output(op[CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC]);
  Array& dbias = all.output(op[CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC]);
  for_each_place(x.shape, [&](const Ints& at) {
    dx[at] = (dy[at] * scale[at] - shift[at] - normalised(at) * tilt[at]) * inverse[at];
    dscale[at] += dy[at] * normalised(at);
    dbias[at] += dy[at];
  });
}

/// The sizes that a padded batch overrides are left aside: a mask or a ragged tensor hides the padding too.
void matmul(const Record& op, Tensors& all) {
  multiply(all.input(op[CUDNN_ATTR_OPERATION_MATMUL_ADESC]), all.input(op[CUDNN_ATTR_OPERATION_MATMUL_BDESC]),
           all.output(op[CUDNN_ATTR_OPERATION_MATMUL_CDESC]));
}

/// A result in memory is joined with what is there, as by atomics.
void reduction(const Record& op, Tensors& all) {
  const auto how = op[CUDNN_ATTR_OPERATION_REDUCTION_DESC].one<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR);
  const bool is_stored = !is_virtual(op[CUDNN_ATTR_OPERATION_REDUCTION_YDESC]);
  Array& x = all.input(op[CUDNN_ATTR_OPERATION_REDUCTION_XDESC]);
  Array& y = all.output(op[CUDNN_ATTR_OPERATION_REDUCTION_YDESC], is_stored);
  if (!is_stored && how == CUDNN_REDUCE_TENSOR_MAX) std::ranges::fill(y.values, -infinity);
  for_each_place(x.shape, [&](const Ints& at) {
    if (how == CUDNN_REDUCE_TENSOR_ADD) {
      y[at] += x[at];
    } else {
      y[at] = how == CUDNN_REDUCE_TENSOR_MAX ? std::max(y[at], x[at]) : std::min(y[at], x[at]);
    }
  });
}

void perform(const Record& op, Tensors& all) {
  switch (op.kind) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return convolution(
          op, all,
          {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
          1);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return convolution(
          op, all,
          {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
          2);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return convolution(
          op, all,
          {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
           CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
          3);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return pointwise(op, all);
    case CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR: return pool(op, all);
    case CUDNN_BACKEND_OPERATION_RESAMPLE_BWD_DESCRIPTOR: return pool_backward(op, all);
    case CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR: return norm(op, all);
    case CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR: return norm_backward(op, all);
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return matmul(op, all);
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return reduction(op, all);
    default:
      require(perform_for_attention(op, all), "the emulator has no operation of kind {}", static_cast<int>(op.kind));
  }
}

/// The library plans pointwise graphs that its manual rules out, and a card then computes some of them wrongly.
void require_documented_pointwise(const Record& op) {
  const bool backward = op.has(CUDNN_ATTR_OPERATION_POINTWISE_DXDESC);
  const Record& y = op[backward ? CUDNN_ATTR_OPERATION_POINTWISE_DXDESC : CUDNN_ATTR_OPERATION_POINTWISE_YDESC];
  const Shape shape = y.list(CUDNN_ATTR_TENSOR_DIMENSIONS);
  require(shape.size() >= 3 && shape.size() <= 5, "a pointwise graph has {} axes", shape.size());
  require(op[CUDNN_ATTR_OPERATION_POINTWISE_XDESC].list(CUDNN_ATTR_TENSOR_DIMENSIONS) == shape,
          "the first operand is broadcast");
  if (is_virtual(y)) return;
  require(y.list(CUDNN_ATTR_TENSOR_STRIDES)[shape.size() == 3 ? 2 : 1] == 1, "a result is neither row-major nor NHWC");
  if (shape.size() != 3 || !op.has(CUDNN_ATTR_OPERATION_POINTWISE_BDESC)) return;
  const Shape second = op[CUDNN_ATTR_OPERATION_POINTWISE_BDESC].list(CUDNN_ATTR_TENSOR_DIMENSIONS);
  require(second[0] == shape[0] || element_count(second) == 1, "an operand is broadcast over the batch");
}

}  // namespace

void multiply(Array& a, Array& b, Array& y) {
  const std::size_t last = y.shape.size() - 1;
  for_each_place(y.shape, [&](const Ints& out) {
    Ints left = out;
    Ints right = out;
    right[last - 2] /= y.shape[last - 2] / b.shape[last - 2];
    for (Index k = 0; k < a.shape[last]; ++k) {
      left[last] = right[last - 1] = k;
      y[out] += a[left] * b[right];
    }
  });
}

void perform_all(const Record& graph, Tensors& all) {
  for (auto waiting = graph.operations; !waiting.empty();) {
    const auto done = std::ranges::find_if(waiting, [&](auto& op) { return all.attempt([&] { perform(*op, all); }); });
    require(done != waiting.end(), "no operation writes a virtual tensor that another reads");
    waiting.erase(done);
  }
}

void execute(const Record& plan, const Record& pack) {
  const auto is_pointwise = [](const auto& op) { return op->kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR; };
  if (std::ranges::all_of(plan.operations, is_pointwise)) {
    for (const auto& op : plan.operations) require_documented_pointwise(*op);
  }
  Tensors all(pack);
  perform_all(plan, all);
  all.store();
}

}  // namespace ulphound::emulator
