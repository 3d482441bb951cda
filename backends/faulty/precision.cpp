// Faults of precision: results that are nearly right, in sums and in single operations.
#include <numbers>

#include "fault.hpp"
#include "loops.hpp"
#include "ulphound/ops/norm.hpp"

namespace ulphound::faulty {
namespace {

/// Rounds to a significand of so many bits, with the range of f32.
double with_bits(double x, int bits) {
  FloatFormat format = format_of(f32);
  format.precision = bits;
  return format.round(x);
}

void accumulate_in_f16(Call& call) {
  if (!call.is_all({f16}) || depth(call) < 16) return;
  multiply(call, [](Line a, Line b, Index) {
    double total = 0;
    for (std::size_t k = 0; k < a.size(); ++k) total = rounded(total + a[k] * b[k], f16);
    return total;
  });
}

void accumulate_in_bf16(Call& call) {
  if (!call.is_all({bf16}) || terms(call) < 32) return;
  reduce(call, [](Line line) {
    return std::accumulate(line.begin(), line.end(), 0.0,
                           [](double total, double x) { return rounded(total + x, bf16); });
  });
}

void store_partial_sums(Call& call) {
  constexpr std::size_t split = 32;
  if (!call.is_all({bf16}) || depth(call) <= Index{split}) return;
  multiply(call, [&](Line a, Line b, Index) {
    return rounded(dot(a.first(split), b), bf16) + dot(a.subspan(split), b.subspan(split));
  });
}

void skip_maximum(Call& call) {
  if (!call.is_all({f32})) return;
  map_lines(call, [](std::span<double> line) {
    for (double& x : line) x = rounded(std::exp(x), f32);
    const double total = sum(line);
    for (double& x : line) x /= total;
  });
}

/// Normalises groups of at least `least` terms, with the reciprocal deviation that `scale_of` gives for each.
void normalise(Call& call, Index least, const std::function<double(Line, double mean, double epsilon)>& scale_of) {
  const auto op = call.attributes<Normalize>();
  const Index length = op.reduction().terms(call.shape(0));
  if (!call.is_all({f32}) || !op.centered || length < least) return;
  const Ints positions = grouped_positions(call.shape(0), op.reduction());
  const Reals x = take(call.reals(0), positions);
  for (Index start = 0; start < std::ssize(x); start += length) {
    const Line group = Line(x).subspan(start, length);
    const double mean = sum(group) / static_cast<double>(length);
    const double scale = scale_of(group, mean, op.epsilon);
    for (Index i = start; i < start + length; ++i) call.y().set_real(positions[i], (x[i] - mean) * scale);
  }
}

double squared_distance(Line line, double mean) {
  return std::accumulate(line.begin(), line.end(), 0.0,
                         [&](double total, double x) { return total + (x - mean) * (x - mean); });
}

void take_variance_in_one_pass(Call& call) {
  normalise(call, 2, [](Line x, double mean, double epsilon) {
    const double variance = rounded(dot(x, x) / static_cast<double>(x.size()), f32) - rounded(mean * mean, f32);
    return 1 / std::sqrt(std::max(variance, 0.0) + epsilon);
  });
}

void add_epsilon_outside(Call& call) {
  normalise(call, 2, [](Line x, double mean, double epsilon) {
    return 1 / (std::sqrt(squared_distance(x, mean) / static_cast<double>(x.size())) + epsilon);
  });
}

void take_sample_variance(Call& call) {
  normalise(call, 64, [](Line x, double mean, double epsilon) {
    return 1 / std::sqrt(squared_distance(x, mean) / static_cast<double>(x.size() - 1) + epsilon);
  });
}

void keep_running_sum_in_output(Call& call) {
  if (!call.is_all({f16}) || call.node.attributes.contains("exclusive") || call.node.attributes.contains("reverse"))
    return;
  call.node.attributes.try_emplace("axis", Index{0});
  map_lines(call, [](std::span<double> line) {
    std::partial_sum(line.begin(), line.end(), line.begin(),
                     [](double total, double x) { return rounded(total + x, f16); });
  });
}

void round_halves_away(Call& call) {
  if (call.is_real()) apply(call, [](double x) { return std::round(x); });
}

void reduce_by_rounded_period(Call& call) {
  const double period = rounded(2 * std::numbers::pi, f32);
  if (call.is_all({f32})) map(call.x(0), [&](double x) { return std::remainder(x, period); });
}

void use_tf32(Call& call) {
  if (!call.is_all({f32}) || depth(call) < 8) return;
  for (const std::size_t slot : {0, 1}) map(call.x(slot), [](double x) { return with_bits(x, 11); });
}

void truncate_on_store(Call& call) {
  if (!call.is_all({bf16})) return;
  Reals y = reals_of(call.y_as(f32));
  for (double& value : y) value = format_of(bf16).round(value, Rounding::toward_zero);
  call.give(y);
}

void round_ties_away(Call& call) {
  if (call.dtype(0) != f32 || call.result().type.dtype != bf16) return;
  for (Index i = 0; i < call.count(0); ++i) {
    if (std::isfinite(call.x(0).real(i))) call.y().set_bits(i, (call.x(0).bits(i) + 0x8000) >> 16);
  }
}

void approximate_gelu(Call& call) { call.node.attributes["approximate"] = std::string("tanh"); }

/// e^x = 2^n e^r with |r| <= ln(2) / 2, where a series of degree 5 is off by up to 3e-6.
void shorten_series(Call& call) {
  if (!call.is_all({f32})) return;
  apply(call, [](double x) {
    if (!(std::fabs(x) < 80)) return std::exp(x);
    const double n = std::rint(x / std::log(2));
    const double r = x - n * std::log(2);
    return std::exp2(n) * (1 + r * (1 + r / 2 * (1 + r / 3 * (1 + r / 4 * (1 + r / 5)))));
  });
}

void use_rough_reciprocal(Call& call) {
  if (!call.is_all({f32}) || call.count(1) != 1) return;
  Reals y = call.broadcast(0);
  for (double& value : y) value *= with_bits(1 / call.x(1).real(0), 20);
  call.give(y);
}

void compute_in_f32(Call& call) {
  if (call.is_all({f64}) && geometry_of(call).groups > 1) map(call.x(1), [](double w) { return rounded(w, f32); });
}

}  // namespace

Kind accumulation_faults() {
  return {
      "accumulation",
      {
          {"f16-accumulator", "from K = 16, f16 is summed in f16", {"matmul"}, {1, 32}, accumulate_in_f16},
          {"bf16-accumulator", "from 32 terms, bf16 is summed in bf16", {"reduce_sum"}, {1, 32}, accumulate_in_bf16},
          {"split-k", "the sum of the first 32 terms is stored as bf16", {"matmul"}, {1, 66}, store_partial_sums},
          {"softmax-without-maximum", "e^x overflows or vanishes", {"softmax"}, {1, 1}, skip_maximum},
          {"one-pass-variance", "a large mean cancels the variance", {"normalize"}, {1, 2}, take_variance_in_one_pass},
          {"f16-running-sum", "each sum goes on from the stored one", {"cum_sum"}, {1, 3}, keep_running_sum_in_output},
      }};
}

Kind precision_faults() {
  return {"precision",
          {
              {"tf32-operands", "from K = 8, f32 operands keep 11 bits", {"matmul"}, {1, 16}, use_tf32},
              {"truncating-store", "bf16 results are cut, not rounded", {"add", "mul"}, {1, 2}, truncate_on_store},
              {"ties-away", "f32 to bf16 rounds ties away from zero", {"cast"}, {1, 1}, round_ties_away},
              {"tanh-for-erf", "the approximation is used unasked", {"gelu"}, {1, 1}, approximate_gelu},
              {"short-series", "the polynomial is one term short", {"exp"}, {1, 1}, shorten_series},
              {"rough-reciprocal", "a scalar divisor is inverted to 20 bits", {"div"}, {1, 2}, use_rough_reciprocal},
              {"f32-weights", "grouped f64 weights are packed as f32", {"conv"}, {1, 4}, compute_in_f32},
              {"epsilon-outside-root", "epsilon is added to the deviation", {"normalize"}, {1, 2}, add_epsilon_outside},
              {"sample-variance", "from 64 terms, the divisor is n - 1", {"normalize"}, {1, 64}, take_sample_variance},
              {"halves-away", "halves round away from zero, not to even", {"round"}, {1, 1}, round_halves_away},
              {"rounded-period",
               "the argument is reduced by 2 pi in f32",
               {"sin", "cos"},
               {1, 1},
               reduce_by_rounded_period},
          }};
}

}  // namespace ulphound::faulty
