// The loop nests that faults are planted in.
#include "loops.hpp"

#include "ulphound/ops/softmax.hpp"

namespace ulphound::faulty {
namespace {

/// For each tap of one window, the position that it reads in a plane; negative for padding.
Ints sources_of(const Window& window, Index position) {
  constexpr Index outside = -(Index{1} << 60);
  const Shape output = window.each(&WindowAxis::output);
  const Ints o = coordinates_of(position % element_count(output), output);
  const Ints steps = row_major_strides(window.each(&WindowAxis::input));
  return sum_over_axes(window.each(&WindowAxis::kernel), Index{0}, [&](Index i, Index k) {
    const Index source = window.axes[i].source(o[i], k);
    return source >= 0 && source < window.axes[i].input ? source * steps[i] : outside;
  });
}

bool is_padding(Index source) { return source < 0; }

/// Visits each product with the positions of its factors in the forward input, the weights and the forward output.
void for_each_term(const ConvGeometry& conv, const std::function<void(Term&)>& alter,
                   const std::function<void(Index, Index, Index)>& visit) {
  const Index plane = element_count(conv.window.each(&WindowAxis::input));
  const Index windows = element_count(conv.window.each(&WindowAxis::output));
  const Index filters = conv.groups * conv.outputs;
  for (Index window = 0; window < windows; ++window) {
    const Ints sources = sources_of(conv.window, window);
    const Index taps = std::ssize(sources);
    for (Index row = 0; row < conv.batch * filters; ++row) {
      const Index filter = row % filters;
      for (Index k = 0; k < conv.inputs * taps; ++k) {
        Term term{row / filters,    filter / conv.outputs * conv.inputs + k / taps, filter, filter, window,
                  sources[k % taps]};
        if (is_padding(term.source)) continue;
        if (alter) alter(term);
        if (term.dropped) continue;
        visit((term.image * conv.groups * conv.inputs + term.channel) * plane + term.source,
              term.weights * conv.inputs * taps + k, row * windows + window);
      }
    }
  }
}

Lines lines_of(const Call& call) { return Lines::along(call.attributes<Softmax>().axis, call.shape(0)); }

}  // namespace

ConvGeometry geometry_of(const Call& call) {
  const auto of = [&]<class OpType>(const OpType&) {
    return call.attributes<OpType>().geometry(call.shape(0), call.shape(1));
  };
  if (call.node.op == Conv::name) return of(Conv{});
  if (call.node.op == ConvTranspose::name) return of(ConvTranspose{});
  return call.node.op == ConvGradInput::name ? of(ConvGradInput{}) : of(ConvGradWeight{});
}

void convolve(Call& call, const ConvGeometry& conv, const std::function<void(Term&)>& alter) {
  const Reals a = call.reals(0);
  const Reals b = call.reals(1);
  const Type& type = call.result().type;
  Reals result(type.count());
  if (call.node.has_operand(2)) {
    Shape per_channel(type.rank() - 1, 1);
    per_channel[0] = type.shape[1];
    result = take(call.reals(2), broadcast_positions(per_channel, type.shape));
  }
  if (call.node.op == Conv::name) {
    for_each_term(conv, alter, [&](Index x, Index w, Index y) { result[y] += a[x] * b[w]; });
  } else if (call.node.op == ConvGradWeight::name) {
    for_each_term(conv, alter, [&](Index x, Index w, Index y) { result[w] += a[x] * b[y]; });
  } else {
    for_each_term(conv, alter, [&](Index x, Index w, Index y) { result[x] += a[y] * b[w]; });
  }
  call.give(result);
}

bool touches_padding(const Window& window, Index position) {
  return std::ranges::any_of(sources_of(window, position), is_padding);
}

bool is_only_padding(const Window& window, Index position) {
  return std::ranges::all_of(sources_of(window, position), is_padding);
}

void multiply(Call& call, const std::function<double(Line, Line, Index)>& dot) {
  const Matmul::Matrices a = Matmul::left(call.shape(0));
  const Matmul::Matrices b = Matmul::right(call.shape(1));
  const Shape batch = Matmul::batch_of(call.result().type.shape, call.shape(0), call.shape(1));
  const Ints a_at = broadcast_positions(a.batch, batch);
  const Ints b_at = broadcast_positions(b.batch, batch);
  const Index k = a.columns;
  const Reals rows = call.reals(0);
  const Reals columns =
      take(call.reals(1), strided_positions({element_count(b.batch), b.columns, k}, {b.columns * k, 1, b.columns}));
  Reals y;
  for (std::size_t i = 0; i < a_at.size(); ++i) {
    for (Index m = 0; m < a.rows; ++m) {
      for (Index n = 0; n < b.columns; ++n) {
        y.push_back(dot(Line(rows).subspan((a_at[i] * a.rows + m) * k, k),
                        Line(columns).subspan((b_at[i] * b.columns + n) * k, k), n));
      }
    }
  }
  call.give(y);
}

double dot(Line a, Line b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

Ints grouped_positions(const Shape& shape, const Reduction& over) {
  const std::vector<bool> reduced = over.reduced(std::ssize(shape));
  Ints order = first_integers(std::ssize(shape));
  std::ranges::stable_partition(order, [&](Index axis) { return !reduced[axis]; });
  return strided_positions(take(shape, order), take(row_major_strides(shape), order));
}

void reduce(Call& call, const std::function<double(Line)>& fold) {
  const Reals x = take(call.reals(0), grouped_positions(call.shape(0), call.attributes<Reduction>()));
  const Index length = terms(call);
  Reals y(call.result().type.count());
  for (Index i = 0; i < std::ssize(y); ++i) y[i] = fold(Line(x).subspan(i * length, length));
  call.give(y);
}

double sum(Line x) { return std::accumulate(x.begin(), x.end(), 0.0); }

Index line_length(const Call& call) { return lines_of(call).length; }

void map_lines(Call& call, const std::function<void(std::span<double>)>& change) {
  const Lines lines = lines_of(call);
  Reals values = call.reals(0);
  Reals line(lines.length);
  for (Index at = 0; at < lines.count(); ++at) {
    for (Index i = 0; i < lines.length; ++i) line[i] = values[lines.position(at, i)];
    change(line);
    for (Index i = 0; i < lines.length; ++i) values[lines.position(at, i)] = line[i];
  }
  call.give(values);
}

void map(Tensor& tensor, const std::function<double(double)>& change) {
  for (Index i = 0; i < tensor.count(); ++i) tensor.set_real(i, change(tensor.real(i)));
}

void apply(Call& call, const std::function<double(double)>& function) {
  Reals values = call.reals(0);
  for (double& value : values) value = function(value);
  call.give(values);
}

}  // namespace ulphound::faulty
