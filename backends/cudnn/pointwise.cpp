// Elementwise ops as cuDNN's pointwise operations.
#include "pointwise.hpp"

#include <array>

#include "adapters.hpp"
#include "ulphound/ops/activation.hpp"
#include "ulphound/ops/binary.hpp"
#include "ulphound/ops/movement.hpp"

namespace ulphound::cudnn {
namespace {

using Modes = std::map<std::string_view, cudnnPointwiseMode_t>;

const Modes forward_modes{{"add", CUDNN_POINTWISE_ADD},         {"sub", CUDNN_POINTWISE_SUB},
                          {"mul", CUDNN_POINTWISE_MUL},         {"div", CUDNN_POINTWISE_DIV},
                          {"max", CUDNN_POINTWISE_MAX},         {"min", CUDNN_POINTWISE_MIN},
                          {"abs", CUDNN_POINTWISE_ABS},         {"neg", CUDNN_POINTWISE_NEG},
                          {"floor", CUDNN_POINTWISE_FLOOR},     {"ceil", CUDNN_POINTWISE_CEIL},
                          {"exp", CUDNN_POINTWISE_EXP},         {"log", CUDNN_POINTWISE_LOG},
                          {"sqrt", CUDNN_POINTWISE_SQRT},       {"reciprocal", CUDNN_POINTWISE_RECIPROCAL},
                          {"sin", CUDNN_POINTWISE_SIN},         {"cos", CUDNN_POINTWISE_COS},
                          {"erf", CUDNN_POINTWISE_ERF},         {"tanh", CUDNN_POINTWISE_TANH_FWD},
                          {"relu", CUDNN_POINTWISE_RELU_FWD},   {"leaky_relu", CUDNN_POINTWISE_RELU_FWD},
                          {"elu", CUDNN_POINTWISE_ELU_FWD},     {"sigmoid", CUDNN_POINTWISE_SIGMOID_FWD},
                          {"gelu", CUDNN_POINTWISE_GELU_FWD},   {"softplus", CUDNN_POINTWISE_SOFTPLUS_FWD},
                          {"swish", CUDNN_POINTWISE_SWISH_FWD}, {"identity", CUDNN_POINTWISE_IDENTITY},
                          {"cast", CUDNN_POINTWISE_IDENTITY},   {"clip", CUDNN_POINTWISE_IDENTITY}};

const Modes backward_modes{
    {"relu_grad", CUDNN_POINTWISE_RELU_BWD},         {"leaky_relu_grad", CUDNN_POINTWISE_RELU_BWD},
    {"tanh_grad", CUDNN_POINTWISE_TANH_BWD},         {"sigmoid_grad", CUDNN_POINTWISE_SIGMOID_BWD},
    {"elu_grad", CUDNN_POINTWISE_ELU_BWD},           {"gelu_grad", CUDNN_POINTWISE_GELU_BWD},
    {"softplus_grad", CUDNN_POINTWISE_SOFTPLUS_BWD}, {"swish_grad", CUDNN_POINTWISE_SWISH_BWD}};

Function function_of(const Node& node) {
  const bool backward = backward_modes.contains(node.op);
  const cudnnPointwiseMode_t mode = (backward ? backward_modes : forward_modes).at(node.op);
  const auto is = [&](std::string_view op) { return node.op.starts_with(op); };
  const Attributes& given = node.attributes;
  if (is(LeakyRelu::name)) {
    const double slope = attributes_as<LeakyRelu>(given).alpha;
    if (slope > 1 && !backward) refuse("cuDNN's leaky relu is max(x, slope x), which is wrong for a slope over 1");
    return {mode, slope};
  }
  if (is(Elu::name)) return {mode, attributes_as<Elu>(given).alpha};
  if (is(Swish::name)) return {mode, attributes_as<Swish>(given).alpha};
  if (is(Gelu::name) && attributes_as<Gelu>(given).uses_tanh())
    return {backward ? CUDNN_POINTWISE_GELU_APPROX_TANH_BWD : CUDNN_POINTWISE_GELU_APPROX_TANH_FWD};
  return {mode};
}

std::vector<Link> clip_links(const Clip& op, const Link::Operand& x) {
  std::vector<Link> links(op.min && op.max ? 2 : 1, Link{{}, {Carried{}}});
  links.front().operands = {x};
  const auto limit = [](Link& link, cudnnPointwiseMode_t mode, double value) {
    link.function.mode = mode;
    link.operands.emplace_back(value);
  };
  if (op.min) limit(links.front(), CUDNN_POINTWISE_MAX, *op.min);
  if (op.max) limit(links.back(), CUDNN_POINTWISE_MIN, *op.max);
  return links;
}

/// The manual wants the chain's value as the first operand of each operation, and never a tensor that is broadcast.
std::vector<Link> in_documented_order(const Epilogue& chain) {
  const auto precedence = [&](const Link::Operand& operand) {
    if (std::holds_alternative<Carried>(operand)) return 2;
    const auto* view = std::get_if<View>(&operand);
    return view != nullptr && view->shape == chain.result.shape ? 1 : 0;
  };
  constexpr std::array commutative{CUDNN_POINTWISE_ADD, CUDNN_POINTWISE_MUL, CUDNN_POINTWISE_MAX, CUDNN_POINTWISE_MIN};
  std::vector<Link> links;
  for (Link link : chain.links) {
    std::vector<Link::Operand>& operands = link.operands;
    if (precedence(operands.front()) < precedence(operands.back())) {
      std::swap(operands.front(), operands.back());
      if (link.function.mode == CUDNN_POINTWISE_SUB) {
        // a - b rounds as -b + a does.
        links.push_back({{CUDNN_POINTWISE_NEG}, {operands.front()}});
        link = {{CUDNN_POINTWISE_ADD}, {Carried{}, operands.back()}};
      } else if (std::ranges::count(commutative, link.function.mode) == 0) {
        refuse("cuDNN broadcasts only the second operand of a pointwise operation, and fuses only the first");
      }
    }
    if (precedence(link.operands.front()) == 0) refuse("cuDNN broadcasts only one operand of a pointwise operation");
    links.push_back(std::move(link));
  }
  return links;
}

/// The engine for a graph of pointwise operations accepts any tensors, but is documented only for packed batches of
/// matrices and packed channels-last images. It computes some other forms wrongly. `views` start with the result.
std::vector<View> in_documented_layout(std::vector<View> views) {
  const Shape shape = views[0].shape;
  const Index rank = std::ssize(shape);
  if (rank < 3 || rank > 5) refuse("cuDNN's pointwise operations take 3 to 5 axes, not {}", rank);
  const Ints order = rank == 3 ? first_integers(3) : channels_last(rank);
  for (View& view : views) {
    if (!is_packed(view, order) || !is_documented_broadcast(view.shape, shape, 1))
      refuse("cuDNN's pointwise operations are not documented for {} beside {}", to_string(view), to_string(views[0]));
    view.strides = packed_strides(view.shape, order);
  }
  return views;
}

void plan_pointwise(Plan& plan, const Node& node, const Epilogue& epilogue) {
  launch_chain(plan, epilogue.after(links_of(plan, node, omitted)));
}

}  // namespace

std::vector<View*> Epilogue::views() {
  std::vector<View*> all{&result};
  for (Link& link : links) {
    for (Link::Operand& operand : link.operands) {
      if (auto* view = std::get_if<View>(&operand)) all.push_back(view);
    }
  }
  return all;
}

Epilogue Epilogue::after(const std::vector<Link>& first) const {
  Epilogue longer = *this;
  longer.links.insert(longer.links.begin(), first.begin(), first.end());
  return longer;
}

Epilogue Epilogue::seen_as(const Shape& shape) const {
  Epilogue seen = *this;
  const View model = reshaped(result, shape);
  for (View* view : seen.views()) *view = ordered_like(rebroadcast(*view, result.shape, shape), model);
  return seen;
}

void require_fusable(DTypeSet dtypes, const Node& node) {
  if (const DTypeSet others = dtypes - fusable_dtypes; !others.empty())
    refuse("the cuDNN adapter takes no {} in {}", name_of(others.members()[0]), node.op);
}

std::vector<Link> links_of(const Plan& plan, const Node& node, ValueId carried) {
  std::vector<Link::Operand> operands;
  DTypeSet dtypes{plan.graph().type(node.result()).dtype};
  for (const ValueId id : node.operands) {
    operands.push_back(id == carried ? Link::Operand(Carried{}) : plan.value(id));
    dtypes = dtypes | DTypeSet{plan.graph().type(id).dtype};
  }
  require_fusable(dtypes, node);
  if (node.op == Clip::name) return clip_links(attributes_as<Clip>(node.attributes), operands[0]);
  if (node.op != Max::name && node.op != Min::name) return {{function_of(node), operands}};
  if (operands.size() == 1) return {{{}, operands}};
  // The operand that the chain carries, or else the largest, starts the fold.
  const auto size = [&](const Link::Operand& each) {
    return std::holds_alternative<View>(each) ? element_count(std::get<View>(each).shape) : max_elements + 1;
  };
  std::iter_swap(operands.begin(), std::ranges::max_element(operands, {}, size));
  std::vector<Link> links{{function_of(node), {operands[0], operands[1]}}};
  for (std::size_t i = 2; i < operands.size(); ++i) links.push_back({function_of(node), {Carried{}, operands[i]}});
  return links;
}

bool is_documented_broadcast(const Shape& operand, const Shape& result, Index channels) {
  const auto without = [&](Index axis) {
    Shape shape = result;
    shape[axis] = 1;
    return shape;
  };
  if (operand == result || element_count(operand) == 1 || operand == without(channels)) return true;
  if (result.size() == 3) return operand == without(2);
  return operand[channels] == result[channels] && element_count(operand) == result[channels];
}

void add_epilogue(OperationGraph& graph, GraphTensor carried, const Epilogue& epilogue) {
  for (const Link& link : in_documented_order(epilogue)) {
    if (carried) OperationGraph::keep(carried, epilogue.result);
    const auto tensor_for = [&](const Link::Operand& operand) {
      if (const auto* view = std::get_if<View>(&operand)) return graph.input(*view);
      if (const auto* number = std::get_if<double>(&operand)) return graph.number(*number, epilogue.result.rank());
      return carried;
    };
    carried = graph.pointwise(link.function, map_each(link.operands, tensor_for));
  }
  graph.store(carried, epilogue.result);
}

void launch_chain(Plan& plan, const Epilogue& chain, bool is_helper) {
  Epilogue seen = chain.seen_as(chain.result.shape);
  const std::vector<View> stated = map_each(seen.views(), [](const View* view) { return *view; });
  const auto launch = [&](std::vector<View> views, Index repeats) {
    for (View& view : views) view = raised(view, 3);
    views = in_documented_layout(std::move(views));
    for (std::size_t i = 0; View* view : seen.views()) *view = views[i++];
    OperationGraph graph(plan.target(), "pointwise", chain.result.dtype);
    add_epilogue(graph, nullptr, seen);
    Computation computation = graph.build();
    computation.repeats = repeats;
    plan.launch(computation, is_helper);
  };
  const std::vector<View> fewest = folded(stated);
  const auto whole = [&] { plan.either([&] { launch(stated, 1); }, [&] { launch(fewest, 1); }); };
  // A bias over an NCHW image has no documented form, but one over each of its batches does.
  const auto by_slices = [&] { launch(map_each(fewest, first_slice), fewest[0].shape[0]); };
  if (fewest[0].rank() == 0 || fewest[0].shape[0] > most_slices) return whole();
  plan.either(whole, by_slices);
}

void launch_with(Plan& plan, const std::vector<Link>& own, const Epilogue& epilogue,
                 const std::function<void(const Epilogue&)>& launch_head) {
  const auto fused = [&] { launch_head(epilogue.after(own)); };
  // The caller tries a shorter epilogue first.
  if (own.empty() || !epilogue.links.empty()) return fused();
  plan.either(fused, [&] {
    const View& y = epilogue.result;
    const View sums = plan.temporary("the sums", {compute_dtype(y.dtype), y.shape}, axis_order(y));
    launch_head({{}, sums});
    Epilogue rest{own, y};
    rest.links[0].operands[0] = sums;
    launch_chain(plan, rest);
  });
}

void adapt_pointwise(Adapters& all) {
  const Adapter adapter{.plan = plan_pointwise, .role = Fusing::anywhere};
  adapt<Add, Sub, Mul, Div, Max, Min, Abs, Neg, Floor, Ceil, Exp, Log, Sqrt, Reciprocal, Sin, Cos, Erf, Tanh, Relu,
        LeakyRelu, Elu, Sigmoid, Gelu, Softplus, Swish, Copy, Cast, Clip>(all, adapter);
  adapt<GradOf<Relu>, GradOf<LeakyRelu>, GradOf<Tanh>, GradOf<Sigmoid>, GradOf<Elu>, GradOf<Gelu>, GradOf<Softplus>,
        GradOf<Swish>>(all, adapter);
}

}  // namespace ulphound::cudnn
