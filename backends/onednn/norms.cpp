// Layer, batch and group normalization, forward and backward.
#include <algorithm>
#include <span>

#include "problems.hpp"
#include "ulphound/ops/norm.hpp"

namespace ulphound::onednn {
namespace {

using Flags = dnnl::normalization_flags;

/// Each of the three primitives says how it sees x and its statistics, and how it is described.
struct LayerKind {
  using Forward = dnnl::layer_normalization_forward;
  static constexpr const char* name = "layer normalization";
  Shape shape;
  Shape statistics;
  Shape normalised;  ///< The axes of x that the primitive sees as one, its last.

  /// The primitive takes 2 to 5 axes.
  LayerKind(const Shape& x, Index axis)
      : statistics(x.begin(), x.begin() + axis), normalised(x.begin() + axis, x.end()) {
    if (statistics.empty() || statistics.size() > 4) statistics = {element_count(statistics)};
    shape = statistics;
    shape.push_back(element_count(normalised));
  }

  LayerKind(const Node& node, const Shape& x)
      : LayerKind(x, resolve_axis(attributes_as<TrailingNorm>(node.attributes).axis, std::ssize(x))) {}

  Memory parameter(Plan& plan, ValueId id) const {
    const Memory given = plan.value(id);
    const Shape full = raised_to(normalised, std::max(given.type.rank(), std::ssize(normalised)));
    const auto fits = [](Index own, Index wanted) { return own == 1 || own == wanted; };
    if (!std::ranges::equal(raised_to(given.type.shape, std::ssize(full)), full, fits))
      unsupported("oneDNN's scale and shift vary only along the normalised axes");
    return plan.as_vector(given.type.count() == shape.back() ? given : plan.repeated(given, full), f32);
  }

  Described forward(const Attr& attributes, dnnl::prop_kind purpose, const Desc& x, const Desc& y, float epsilon,
                    Flags flags) const {
    return describe_alike<Forward>(attributes, purpose, x, y, row_major({f32, statistics}).desc, epsilon, flags);
  }

  Described backward(const Attr& attributes, const Hint<Forward>& hint, const Desc& dx, const Desc& dy, const Desc& x,
                     float epsilon, Flags flags) const {
    using Primitive = dnnl::layer_normalization_backward;
    const Desc stats = row_major({f32, statistics}).desc;
    if constexpr (is_v3) {
      return describe_backward<Primitive>(attributes, hint, dnnl::prop_kind::backward, dx, dy, x, stats, epsilon,
                                          flags);
    } else {
      return describe_backward<Primitive>(attributes, hint, dnnl::prop_kind::backward, dy, x, stats, epsilon, flags);
    }
  }
};

struct ChannelKind {
  Shape shape;

  explicit ChannelKind(Shape x) : shape(std::move(x)) {
    if (shape.size() > 5) unsupported("oneDNN normalises at most 3 spatial axes");
  }

  static Memory parameter(Plan& plan, ValueId id) { return plan.as_vector(plan.value(id), f32); }
};

struct BatchKind : ChannelKind {
  using Forward = dnnl::batch_normalization_forward;
  static constexpr const char* name = "batch normalization";
  Shape statistics;

  BatchKind(const Node& /*node*/, const Shape& x) : ChannelKind(x), statistics{x[1]} {}

  static Described forward(const Attr& attributes, dnnl::prop_kind purpose, const Desc& x, const Desc& y, float epsilon,
                           Flags flags) {
    return describe_alike<Forward>(attributes, purpose, x, y, epsilon, flags);
  }

  static Described backward(const Attr& attributes, const Hint<Forward>& hint, const Desc& dx, const Desc& dy,
                            const Desc& x, float epsilon, Flags flags) {
    using Primitive = dnnl::batch_normalization_backward;
    if constexpr (is_v3) {
      return describe_backward<Primitive>(attributes, hint, dnnl::prop_kind::backward, dx, dy, x, epsilon, flags);
    } else {
      return describe_backward<Primitive>(attributes, hint, dnnl::prop_kind::backward, dy, x, epsilon, flags);
    }
  }
};

#if ULPHOUND_DNNL_VERSION >= 303
struct GroupKind : ChannelKind {
  using Forward = dnnl::group_normalization_forward;
  static constexpr const char* name = "group normalization";
  Index groups;
  Shape statistics;

  GroupKind(const Node& node, const Shape& x)
      : ChannelKind(x),
        groups(node.op == InstanceNorm::name ? x[1] : attributes_as<GroupNorm>(node.attributes).num_groups),
        statistics{x[0], groups} {
    if (groups == 0) unsupported("oneDNN needs at least one group");
    // The guide's layouts all have a spatial axis. With none, the library takes the channels for one.
    if (shape.size() == 2) shape.push_back(1);
  }

  Described forward(const Attr& attributes, dnnl::prop_kind purpose, const Desc& x, const Desc& y, float epsilon,
                    Flags flags) const {
    return describe<Forward>(attributes, purpose, x, y, groups, epsilon, flags);
  }

  Described backward(const Attr& attributes, const Hint<Forward>& hint, const Desc& dx, const Desc& dy, const Desc& x,
                     float epsilon, Flags flags) const {
    return describe_backward<dnnl::group_normalization_backward>(attributes, hint, dnnl::prop_kind::backward, dx, dy, x,
                                                                 groups, epsilon, flags);
  }
};
#endif

float epsilon_of(const Node& node) { return static_cast<float>(attributes_as<Norm>(node.attributes).epsilon); }

struct Moments {
  Memory mean;
  Memory variance;

  static Moments allocate(Plan& plan, const Shape& shape) {
    return {plan.allocate("the mean", {f32, shape}), plan.allocate("the variance", {f32, shape})};
  }

  void add_to(Problem& problem) const {
    problem.fixed.insert(problem.fixed.end(), {{DNNL_ARG_MEAN, mean}, {DNNL_ARG_VARIANCE, variance}});
  }
};

/// With the node's scale and bias, if it has them.
template <class Kind>
Problem forward_norm(Plan& plan, const Node& node, const Kind& kind, dnnl::prop_kind purpose,
                     Flags flags = Flags::none) {
  if (node.has_operand(1)) flags |= Flags::use_scale;
  if (node.has_operand(2)) flags |= Flags::use_shift;
  Problem problem{Kind::name,
                  {{DNNL_ARG_SRC, plan.view(plan.value(node.operands[0]), kind.shape)}},
                  DNNL_ARG_DST,
                  kind.shape,
                  [=, epsilon = epsilon_of(node)](const Attr& attributes, const Descs& in, const Desc& out) {
                    return kind.forward(attributes, purpose, in[0], out, epsilon, flags);
                  },
                  is_v3 ? all_but_sum : PostOpKinds{},
                  node.operands[0]};
  if (node.has_operand(1)) problem.fixed.push_back({DNNL_ARG_SCALE, kind.parameter(plan, node.operands[1])});
  if (node.has_operand(2)) problem.fixed.push_back({DNNL_ARG_SHIFT, kind.parameter(plan, node.operands[2])});
  return problem;
}

/// The primitive gives a variance where the op gives an inverse deviation.
Problem layer_normalization(Plan& plan, const Node& node, const Value& result) {
  const LayerKind kind(node, result.type.shape);
  if (node.results.size() == 1) return forward_norm(plan, node, kind, inference);
  Problem problem = forward_norm(plan, node, kind, training);
  const Moments moments = Moments::allocate(plan, kind.statistics);
  moments.add_to(problem);
  problem.afterwards = [&plan, &node, moments] {
    plan.deliver(moments.mean, node.results[1], true);
    if (node.results.size() < 3) return;
    const Memory total = applied(plan, {algorithm::eltwise_linear, 1, epsilon_of(node)}, moments.variance);
    const Memory deviation = applied(plan, {algorithm::eltwise_sqrt}, total);
    plan.deliver(applied(plan, {algorithm::eltwise_pow, 1, -1}, deviation), node.results[2], true);
  };
  return problem;
}

/// momentum old + (1 - momentum) batch, which the library leaves to its caller.
Memory running_average(Plan& plan, const Memory& old, const Memory& batch, float momentum) {
  const Memory kept = applied(plan, {algorithm::eltwise_linear, momentum}, old);
  const Memory added = applied(plan, {algorithm::eltwise_linear, 1 - momentum}, batch);
  return combined(plan, algorithm::binary_add, kept, added);
}

Problem batch_normalization(Plan& plan, const Node& node, const Value& result) {
  const auto op = attributes_as<BatchNorm>(node.attributes);
  const BatchKind kind(node, result.type.shape);
  const Moments given{BatchKind::parameter(plan, node.operands[3]), BatchKind::parameter(plan, node.operands[4])};
  if (op.training_mode && !is_float(plan.graph().type(node.operands[0]).dtype))
    unsupported("oneDNN finds no statistics of integers in a batch normalization");
  Problem problem = op.training_mode ? forward_norm(plan, node, kind, training)
                                     : forward_norm(plan, node, kind, inference, Flags::use_global_stats);
  problem.post_ops = {.relu = !op.training_mode};
  problem.keeps_dtype = true;
  const Moments used = op.training_mode ? Moments::allocate(plan, kind.statistics) : given;
  used.add_to(problem);
  problem.afterwards = [&plan, &node, given, used, momentum = static_cast<float>(op.momentum)] {
    if (node.results.size() > 1)
      plan.deliver(running_average(plan, given.mean, used.mean, momentum), node.results[1], true);
    if (node.results.size() > 2)
      plan.deliver(running_average(plan, given.variance, used.variance, momentum), node.results[2], true);
  };
  return problem;
}

/// A forward run first gives the statistics. Both primitives ask for a shift that no gradient depends on, so the scale
/// stands in for it.
template <class Kind>
Problem norm_gradients(Plan& plan, const Node& node, const Value& result) {
  const Kind kind(node, result.type.shape);
  const Memory x = plan.view(plan.value(node.operands[0]), kind.shape);
  const Memory scale = kind.parameter(plan, node.operands[1]);
  if (node.results.size() > 1 && plan.graph().type(node.operands[1]).count() != scale.type.count())
    unsupported("oneDNN has no gradient for a scale that broadcasts");
  const bool shifts = node.results.size() > 2;
  const Flags flags = shifts ? Flags::use_scale | Flags::use_shift : Flags::use_scale;
  const float epsilon = epsilon_of(node);
  const auto hint = as_hint<typename Kind::Forward>(
      kind.forward(with_our_scratchpad(), training, x.desc, any_layout(x.type), epsilon, flags));
  const Moments moments = Moments::allocate(plan, kind.statistics);
  plan.assist(Kind::name, hint,
              {{DNNL_ARG_SRC, x},
               {DNNL_ARG_SCALE, scale},
               {DNNL_ARG_SHIFT, scale},
               {DNNL_ARG_MEAN, moments.mean},
               {DNNL_ARG_VARIANCE, moments.variance},
               {DNNL_ARG_DST, plan.allocate("the forward result", x.type, desc_of_argument(hint, DNNL_ARG_DST))}});

  Problem problem{
      .primitive = std::string(Kind::name) + " backward",
      .inputs = {{DNNL_ARG_DIFF_DST, plan.view(plan.value(node.operands[2]), kind.shape)}, {DNNL_ARG_SRC, x}},
      .result_id = DNNL_ARG_DIFF_SRC,
      .result_shape = kind.shape,
      .describe = [=](const Attr& attributes, const Descs& in,
                      const Desc& out) { return kind.backward(attributes, hint, out, in[0], in[1], epsilon, flags); },
      .overwritable = node.operands[2],
      .fixed = {{DNNL_ARG_SCALE, scale}, {DNNL_ARG_SHIFT, scale}},
      .side_results = {{DNNL_ARG_DIFF_SCALE, scale.type, named_result(node, 1)}}};
  moments.add_to(problem);
  if (shifts) problem.side_results.push_back({DNNL_ARG_DIFF_SHIFT, scale.type, node.results[2]});
  return problem;
}

}  // namespace

void adapt_norms(Adapters& all) {
  adapt<LayerNorm>(all, layer_normalization);
  adapt<BatchNorm>(all, batch_normalization);
  adapt<NormGrad<LayerNorm>>(all, norm_gradients<LayerKind>);
  adapt<NormGrad<BatchNorm>>(all, norm_gradients<BatchKind>);
#if ULPHOUND_DNNL_VERSION >= 303
  adapt<GroupNorm, InstanceNorm>(all, [](Plan& plan, const Node& node, const Value& result) {
    return forward_norm(plan, node, GroupKind(node, result.type.shape), inference);
  });
  adapt<NormGrad<GroupNorm>>(all, norm_gradients<GroupKind>);
#endif
#if ULPHOUND_DNNL_VERSION >= 309
  adapt<RmsNorm>(all, [](Plan& plan, const Node& node, const Value& result) {
    return forward_norm(plan, node, LayerKind(node, result.type.shape), inference, Flags::rms_norm);
  });
#endif
}

}  // namespace ulphound::onednn
