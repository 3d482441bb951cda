// Plans matrix products, convolutions and pools.
#include "planner.hpp"
#include "ulphound/ops/conv.hpp"
#include "ulphound/ops/matmul.hpp"
#include "ulphound/ops/pool.hpp"

namespace ulphound::cuda::library {
namespace {

int narrow(Index n) { return static_cast<int>(n); }

geometry::Product product(Index batches, Index rows, Index columns, Index terms) {
  return {narrow(batches), narrow(rows), narrow(columns), narrow(terms)};
}

Index tiles_of(const geometry::Product& p) {
  const auto along = [](Index extent) { return (extent + geometry::tile - 1) / geometry::tile; };
  return p.batches * along(p.rows) * along(p.columns);
}

template <class Problem>
void launch_product(const Planner& planner, const std::string& primitive, const char* type, const Problem& problem,
                    const TensorView& left, const TensorView& right) {
  const Index results = Index{problem.batches} * problem.rows * problem.columns;
  std::vector<Variant> variants = Planner::teams(results, problem.terms);
  // Tiles pay where they are an eighth full, and are worth a try wherever they are few.
  const Index tiles = tiles_of(problem);
  const bool pays = 8 * results >= tiles * geometry::tile * geometry::tile && problem.terms >= 4;
  if (pays || tiles * (problem.terms + 16) <= 256) variants.insert(pays ? variants.begin() : variants.end(), {"tiled"});
  Step step = planner.step(primitive, "");
  const Variant variant = planner.choose(variants, step);

  const TensorView bias = planner.operand(2);
  const TensorView y = planner.result();
  const DType total = number_for(planner.operand_dtypes());
  const DType sum = number_for({left.type.dtype, right.type.dtype}) == i64 ? i64 : total;
  const bool tiled = variant.team == 0;
  planner.launch(step, {"team.cuh", "window.cuh", "products.cu"},
                 tiled ? instance("tiled_product", type, sum, total, left, right, bias, y)
                       : instance("dot_product", variant.team, type, sum, total, left, right, bias, y),
                 tiled ? Grid{{tiles, 1, 1}, {geometry::tile_threads, geometry::tile_threads, 1}}
                       : Planner::grid_of(variant, results),
                 {{type, problem}, left, right, bias, y});
}

/// A vector, or the result of one, as a matrix: with an axis of size 1 that comes `from_end` before the end.
void add_unit_axis(TensorView& view, Index from_end) {
  view.type.shape.insert(view.type.shape.end() - from_end, 1);
  view.layout.strides.insert(view.layout.strides.end() - from_end, 0);
}

void plan_matmul(const Planner& planner) {
  std::array views{planner.operand(0), planner.operand(1), planner.result()};
  auto& [a, b, y] = views;
  if (b.type.rank() == 1) {
    add_unit_axis(b, 0);
    add_unit_axis(y, 0);
  }
  if (a.type.rank() == 1) {
    add_unit_axis(a, 1);
    add_unit_axis(y, 1);
  }
  const Shape& shape = y.type.shape;
  const Shape batch(shape.begin(), shape.end() - 2);
  geometry::Matmul problem{product(element_count(batch), shape.end()[-2], shape.back(), a.type.shape.back())};
  std::array<Ints, 3> strides;
  for (int i = 0; int* matrix : {problem.a, problem.b, problem.y}) {
    strides[i] = broadcast_strides(views[i], y.type.rank());
    std::transform(strides[i].end() - 2, strides[i].end(), matrix, narrow);
    ++i;
  }
  problem.batch = walk(batch, strides);
  launch_product(planner, "matmul", "Matmul", problem, a, b);
}

/// The kernels work in three dimensions, so the first may be stand-ins.
void put_axes(const Window& window, std::span<geometry::WindowAxis, 3> axes) {
  std::ranges::fill(axes, geometry::WindowAxis{1, 1, 1, 1, 1, 0, 0});
  std::ranges::transform(window.axes, axes.end() - std::ssize(window.axes), [](const WindowAxis& axis) {
    return geometry::WindowAxis{narrow(axis.input),    narrow(axis.output),    narrow(axis.kernel), narrow(axis.stride),
                                narrow(axis.dilation), narrow(axis.pad_begin), narrow(axis.pad_end)};
  });
}

void put_strides(const TensorView& view, std::span<int, 5> strides) {
  if (view.type.rank() == 0) return;
  Ints given = view.layout.strides;
  given.insert(given.begin() + 2, strides.size() - given.size(), 0);
  std::ranges::transform(given, strides.begin(), narrow);
}

template <class OpType>
void plan_convolution(const Planner& planner) {
  constexpr bool forward = std::is_same_v<OpType, Conv>;
  constexpr bool for_weights = std::is_same_v<OpType, ConvGradWeight>;
  const TensorView first = planner.operand(0);
  const TensorView second = planner.operand(1);
  const ConvGeometry conv = planner.attributes<OpType>().geometry(first.type.shape, second.type.shape);
  geometry::Convolution problem{{}, narrow(conv.inputs), narrow(conv.outputs)};
  put_axes(conv.window, problem.axes);
  put_strides(forward || for_weights ? first : planner.result(), problem.x);
  put_strides(for_weights ? planner.result() : second, problem.w);
  put_strides(forward ? planner.result() : for_weights ? second : first, problem.y);
  problem.bias = narrow(broadcast_strides(planner.operand(2), 1)[0]);

  const Index taps = conv.window.taps();
  const Index windows = conv.batch * element_count(conv.window.each(&WindowAxis::output));
  const Index sources = conv.batch * element_count(conv.window.each(&WindowAxis::input));
  static_cast<geometry::Product&>(problem) = forward ? product(conv.groups, conv.outputs, windows, conv.inputs * taps)
                                             : for_weights
                                                 ? product(conv.groups, conv.outputs, conv.inputs * taps, windows)
                                                 : product(conv.groups, conv.inputs, sources, conv.outputs * taps);
  const char* type = forward ? "Forward" : for_weights ? "BackwardWeights" : "BackwardData";
  const char* primitive = forward ? "convolution" : for_weights ? "weight_gradient" : "input_gradient";
  launch_product(planner, primitive, type, problem, second, first);
}

geometry::Pooling pooling_of(const Planner& planner) {
  const TensorView x = planner.operand(0);
  geometry::Pooling problem{narrow(planner.result().type.count()), narrow(x.type.shape[1])};
  put_axes(planner.attributes<PoolAttributes>().window(x.type.shape), problem.axes);
  put_strides(x, problem.x);
  put_strides(planner.result(), problem.y);
  put_strides(planner.result(1), problem.places);
  problem.counts_padding = planner.attributes<AveragePool>().count_include_pad;
  problem.is_column_major = planner.attributes<MaxPool>().storage_order;
  return problem;
}

void plan_pool(const Planner& planner) {
  const TensorView x = planner.operand(0);
  const TensorView y = planner.result();
  const TensorView places = planner.result(1);
  const DType number = number_for({x.type.dtype});
  const Argument problem("Pooling", pooling_of(planner));
  const bool is_max = planner.node().op == MaxPool::name;
  planner.launch(planner.step("pooling", planner.node().op), {"window.cuh", "pooling.cu"},
                 is_max ? instance("max_pool", number, x, y, places) : instance("average_pool", number, x, y),
                 Grid::covering(y.type.count(), geometry::block_size),
                 is_max ? std::vector<Argument>{problem, extreme(x.type.dtype, number, true), x, y, places}
                        : std::vector<Argument>{problem, x, y});
}

template <class OpType>
void add_product(Adapters& adapters, void (*plan)(const Planner&)) {
  std::vector<Signature>& signatures = add<OpType>(adapters, plan, floats | DTypeSet{i64, i32}).signatures;
  const std::string name(OpType::name);
  for (const DType narrow_float : {f16, bf16})
    signatures.push_back({name, {{narrow_float}, {narrow_float}, {f32}}, {f32}});
  signatures.push_back({name, {{i8, u8}, {i8}, {i32}}, {i32}});
}

}  // namespace

void add_windows(Adapters& adapters) {
  add_product<Matmul>(adapters, plan_matmul);
  add_product<Conv>(adapters, plan_convolution<Conv>);
  add_product<ConvTranspose>(adapters, plan_convolution<ConvTranspose>);
  add_product<ConvGradInput>(adapters, plan_convolution<ConvGradInput>);
  add_product<ConvGradWeight>(adapters, plan_convolution<ConvGradWeight>);
  add<MaxPool>(adapters, plan_pool, numbers);
  add<AveragePool>(adapters, plan_pool, numbers);
}

}  // namespace ulphound::cuda::library
