// Pooling and resampling, forward and backward.
#include <algorithm>
#include <cmath>

#include "problems.hpp"
#include "ulphound/ops/pool.hpp"
#include "ulphound/ops/resize.hpp"
#include "window.hpp"

namespace ulphound::onednn {
namespace {

struct Pooling {
  algorithm kind;
  WindowDims w;

  static Pooling of(const Graph& graph, const Node& node) {
    const auto op = attributes_as<AveragePool>(node.attributes);
    const Window window = op.window(graph.shape(node.operands[0]));
    if (op.count_include_pad && std::ranges::any_of(window.axes, &WindowAxis::overhang)) {
      unsupported("oneDNN would count the overhang of ceil_mode as padding");
    }
    return {node.op.starts_with(MaxPool::name) ? algorithm::pooling_max
            : op.count_include_pad             ? algorithm::pooling_avg_include_padding
                                               : algorithm::pooling_avg_exclude_padding,
            WindowDims(window)};
  }

  Described forward(const Attr& attributes, dnnl::prop_kind purpose, const Desc& x, const Desc& y) const {
    return describe<PoolingForward>(attributes, purpose, kind, x, y, w.strides, w.kernel, w.dilations, w.before,
                                    w.after);
  }
};

Problem pooling(Plan& plan, const Node& node, const Value& result) {
  if (node.results.size() > 1) unsupported("oneDNN keeps the places of the maxima to itself");
  return {"pooling",
          {{DNNL_ARG_SRC, plan.value(node.operands[0])}},
          DNNL_ARG_DST,
          result.type.shape,
          [pool = Pooling::of(plan.graph(), node)](const Attr& attributes, const Descs& in, const Desc& out) {
            return pool.forward(attributes, inference, in[0], out);
          },
          all_but_sum};
}

/// For a maximum, a forward run first notes the places in a workspace.
Problem pooling_gradient(Plan& plan, const Node& node, const Value& result) {
  const Pooling pool = Pooling::of(plan.graph(), node);
  const Memory x = plan.value(node.operands[0]);
  const Memory dy = plan.value(node.operands[1]);
  // The workspace follows the layout of the forward result, and must suit that of dy.
  const Desc y = dy.repeats_elements() ? any_layout(dy.type) : dy.desc;
  const auto hint = as_hint<PoolingForward>(pool.forward(with_our_scratchpad(), training, x.desc, y));
  Problem problem{"pooling backward",
                  {{DNNL_ARG_DIFF_DST, dy}},
                  DNNL_ARG_DIFF_SRC,
                  result.type.shape,
                  [hint, kind = pool.kind, w = pool.w](const Attr& attributes, const Descs& in, const Desc& out) {
                    return describe_backward<PoolingBackward>(attributes, hint, kind, out, in[0], w.strides, w.kernel,
                                                              w.dilations, w.before, w.after);
                  }};
  if (pool.kind != algorithm::pooling_max) return problem;
  const Memory places = plan.allocate("the workspace", dy.type, desc_of_argument(hint, DNNL_ARG_WORKSPACE));
  plan.assist("pooling", hint,
              {{DNNL_ARG_SRC, x},
               {DNNL_ARG_DST, plan.allocate("the forward result", dy.type, desc_of_argument(hint, DNNL_ARG_DST))},
               {DNNL_ARG_WORKSPACE, places}});
  problem.fixed = {{DNNL_ARG_WORKSPACE, places}};
  return problem;
}

/// Whether nearest sampling takes the elements that the library's would, whatever the rule that finds them.
/// The extents must be small enough that no rounding in f32 moves a place across a tie.
bool takes_same_neighbours(const Resize& op, const Resize::Sampling& axis, Index extent) {
  if (extent * axis.count > Index{1} << 20) return false;
  for (Index o = 0; o < axis.count; ++o) {
    const double at = std::clamp(axis.place(o), 0.0, static_cast<double>(extent - 1));
    const double taken = op.nearest_mode == "floor"               ? std::floor(at)
                         : op.nearest_mode == "ceil"              ? std::ceil(at)
                         : op.nearest_mode == "round_prefer_ceil" ? std::floor(at + 0.5)
                                                                  : std::ceil(at - 0.5);
    const Index centre = (2 * o + 1) * extent;
    if (centre % (2 * axis.count) == 0 || static_cast<Index>(taken) != centre / (2 * axis.count)) return false;
  }
  return true;
}

/// The guide's "Resampling": spatial axes only, at half-pixel places that follow from the two extents. It is silent
/// on ties, which the library's source rounds up.
algorithm resampling_algorithm(const Node& node, const Shape& x) {
  const auto op = attributes_as<Resize>(node.attributes);
  const bool is_nearest = op.mode == "nearest";
  if (x.size() < 3 || x.size() > 5) unsupported("oneDNN resamples only images of 1 to 3 spatial axes");
  const std::vector<Resize::Sampling> axes = op.samplings(x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Resize::Sampling& axis = axes[i];
    if (axis.count == x[i] && axis.numerator == axis.denominator) continue;
    if (i < 2) unsupported("oneDNN does not resample the batch or the channels");
    const bool half_pixel =
        axis.shift == 0.5 && axis.offset == 0 &&
        axis.numerator * static_cast<double>(axis.count) == axis.denominator * static_cast<double>(x[i]);
    if (x[i] == 1 || (half_pixel && (!is_nearest || op.nearest_mode == "round_prefer_ceil"))) continue;
    if (!is_nearest || !takes_same_neighbours(op, axis, x[i]))
      unsupported("oneDNN samples only at half_pixel places, with round_prefer_ceil");
  }
  return is_nearest ? algorithm::resampling_nearest : algorithm::resampling_linear;
}

/// The guide expects one format tag on both sides. This is the layout of `known` in another type, as the library
/// derives it, unless `stated` is at odds with that.
Desc in_same_format(const Desc& known, const Type& type, const Desc& stated) {
  const Desc open = any_layout(type);
  Desc derived = desc_of_argument(
      describe<dnnl::resampling_forward>({}, inference, algorithm::resampling_nearest, known, open), DNNL_ARG_DST);
  if (stated != open && stated != derived)
    throw dnnl::error(dnnl_unimplemented, "resampling needs the same format on both sides");
  return derived;
}

Problem resampling(Plan& plan, const Node& node, const Value& result) {
  const Memory x = plan.value(node.operands[0]);
  return {"resampling",
          {{DNNL_ARG_SRC, x}},
          DNNL_ARG_DST,
          result.type.shape,
          [kind = resampling_algorithm(node, x.type.shape), type = result.type](const Attr& attributes, const Descs& in,
                                                                                const Desc& out) {
            return describe<dnnl::resampling_forward>(attributes, inference, kind, in[0],
                                                      in_same_format(in[0], type, out));
          },
          all_post_ops};
}

Problem resampling_gradient(Plan& plan, const Node& node, const Value& result) {
  const algorithm kind = resampling_algorithm(node, result.type.shape);
  const Memory dy = plan.value(node.operands[1]);
  const auto hint = as_hint<dnnl::resampling_forward>(
      describe<dnnl::resampling_forward>({}, training, kind, row_major(result.type).desc, any_layout(dy.type)));
  return {"resampling backward",
          {{DNNL_ARG_DIFF_DST, dy}},
          DNNL_ARG_DIFF_SRC,
          result.type.shape,
          [kind, hint, type = result.type](const Attr& attributes, const Descs& in, const Desc& out) {
            return describe_backward<dnnl::resampling_backward>(attributes, hint, kind,
                                                                in_same_format(in[0], type, out), in[0]);
          }};
}

}  // namespace

void adapt_sampling(Adapters& all) {
  adapt<MaxPool, AveragePool>(all, pooling);
  adapt<PoolGrad<MaxPool>, PoolGrad<AveragePool>>(all, pooling_gradient);
  adapt<Resize>(all, resampling);
  adapt<ResizeGrad>(all, resampling_gradient);
}

}  // namespace ulphound::onednn
