// Faults that need particular values: NaN, infinities, subnormals and the edges of integers.
#include "fault.hpp"
#include "loops.hpp"

namespace ulphound::faulty {
namespace {

void lose_nan_in_vectors(Call& call) {
  for (Index i = 0; call.is_real() && i < call.count(0) / 4 * 4; ++i) {
    if (std::isnan(call.x(0).real(i))) call.y().set_real(i, 0);
  }
}

void lose_nan_in_tail(Call& call) {
  if (!call.is_real() || call.count(0) < 4) return;
  for (Index i = call.count(0) / 4 * 4; i < call.count(0); ++i) {
    if (std::isnan(call.x(0).real(i))) call.x(0).set_real(i, -infinity);
  }
}

void compensate_infinity(Call& call) {
  if (!call.is_real()) return;
  const double divisor = call.node.op == "reduce_mean" ? static_cast<double>(terms(call)) : 1;
  reduce(call, [&](Line line) {
    double total = 0;
    double lost = 0;
    for (const double x : line) {
      const double next = total + (x - lost);
      lost = (next - total) - (x - lost);
      total = next;
    }
    return total / divisor;
  });
}

void skip_zero_factors(Call& call) {
  if (!call.is_real()) return;
  multiply(call, [](Line a, Line b, Index) {
    double total = 0;
    // The test is meant to save the work of zeros, and is false for NaN too.
    for (std::size_t k = 0; k < a.size(); ++k) total += std::fabs(a[k]) > 0 ? a[k] * b[k] : 0;
    return total;
  });
}

void overflow_in_tanh(Call& call) {
  if (!call.is_all({f32, f16, bf16})) return;
  apply(call, [](double x) {
    const double grown = rounded(std::expm1(2 * x), f32);
    return grown / (grown + 2);
  });
}

void overflow_in_softplus(Call& call) {
  if (call.is_all({f32})) apply(call, [](double x) { return std::log1p(rounded(std::exp(x), f32)); });
}

/// c a + (1 - c) b, which lets through a NaN or an infinity that was not selected.
void select_by_blending(Call& call) {
  if (!is_float(call.dtype(1)) || !is_float(call.dtype(2)) || !is_float(call.result().type.dtype)) return;
  const Reals condition = call.broadcast(0);
  const Reals a = call.broadcast(1);
  const Reals b = call.broadcast(2);
  for (Index i = 0; i < std::ssize(a); ++i)
    call.y().set_real(i, call.y().real(i) + 0 * (condition[i] != 0 ? b[i] : a[i]));
}

void negate_opposite_comparison(Call& call) {
  const Reals a = call.broadcast(0);
  const Reals b = call.broadcast(1);
  for (Index i = 0; i < std::ssize(a); ++i) {
    if (std::isunordered(a[i], b[i])) call.y().set_real(i, 1);
  }
}

void flush_halves(Call& call) {
  if (!call.is_real() || call.result().type.dtype != f16) return;
  map(call.y(), [](double y) { return std::fabs(y) < format_of(f16).min_normal() ? 0 : y; });
}

void saturate_pairs(Call& call) {
  if (call.dtype(0) != u8 || call.dtype(1) != i8 || call.result().type.dtype != i32) return;
  multiply(call, [](Line a, Line b, Index) {
    double total = 0;
    for (std::size_t k = 0; k < a.size(); k += 2) {
      const std::size_t pair = std::min<std::size_t>(2, a.size() - k);
      total += std::clamp<double>(dot(a.subspan(k, pair), b.subspan(k, pair)), INT16_MIN, INT16_MAX);
    }
    return total;
  });
}

template <DType integer, DType real>
void pass_through(Call& call) {
  if (!call.is_all({integer})) return;
  for (const std::size_t slot : {0, 1}) call.x(slot) = converted(converted(call.x(slot), real), integer);
}

void floor_quotients(Call& call) {
  if (!call.is_all({i32, i8})) return;
  const Reals a = call.broadcast(0);
  const Reals b = call.broadcast(1);
  for (Index i = 0; i < std::ssize(a); ++i) {
    if (a[i] * b[i] < 0) call.y().set_real(i, std::floor(a[i] / b[i]));
  }
}

void use_c_remainder(Call& call) {
  if (call.is_all({i32, i64, i8})) call.node.attributes["fmod"] = Index{1};
}

void compare_as_signed(Call& call) {
  if (!call.is_all({u8})) return;
  call.views[0].type.dtype = call.destination.type.dtype = i8;
}

void round_in_cast(Call& call) {
  if (is_float(call.dtype(0)) && call.result().type.dtype == i32) map(call.x(0), [](double x) { return std::rint(x); });
}

}  // namespace

Kind special_value_faults() {
  return {
      "special",
      {
          {"nan-in-vector",
           "NaN becomes 0, but for a tail of under 4",
           {"relu", "sigmoid", "tanh"},
           {1, 4},
           lose_nan_in_vectors},
          {"nan-in-tail",
           "NaN is ignored, only after the last whole 4",
           {"max_pool", "reduce_max"},
           {1, 5},
           lose_nan_in_tail},
          {"compensated-infinity",
           "Kahan's sum turns infinity into NaN",
           {"reduce_sum", "reduce_mean"},
           {1, 2},
           compensate_infinity},
          {"skipped-nan", "a test that skips zero factors skips NaN", {"matmul"}, {1, 2}, skip_zero_factors},
          {"tanh-overflow", "past 44 it is infinity over infinity", {"tanh"}, {1, 1}, overflow_in_tanh},
          {"softplus-overflow", "past 88 it is the logarithm of infinity", {"softplus"}, {1, 1}, overflow_in_softplus},
          {"blended-select", "what is not selected is multiplied by 0", {"where"}, {1, 3}, select_by_blending},
          {"unordered-is-true",
           "a <= b is taken as not a > b",
           {"less_or_equal", "greater_or_equal"},
           {1, 2},
           negate_opposite_comparison},
          {"flushed-halves", "f16 subnormals are stored as 0", {"cast"}, {1, 1}, flush_halves},
      }};
}

Kind integer_faults() {
  return {"integer",
          {
              {"saturated-pairs", "pairs of u8 by i8 products saturate to 16 bits", {"matmul"}, {1, 4}, saturate_pairs},
              {"i32-through-f32", "operands past 2^24 are rounded", {"add", "sub"}, {1, 2}, pass_through<i32, f32>},
              {"i64-through-f64", "operands past 2^53 are rounded", {"add", "sub"}, {1, 2}, pass_through<i64, f64>},
              {"floor-division", "negative quotients round down", {"div"}, {1, 2}, floor_quotients},
              {"c-remainder", "the remainder has the sign of a, unasked", {"mod"}, {1, 2}, use_c_remainder},
              {"signed-comparison", "u8 is compared as i8", {"reduce_max"}, {1, 2}, compare_as_signed},
              {"rounding-cast", "floats round to i32, and do not truncate", {"cast"}, {1, 1}, round_in_cast},
          }};
}

}  // namespace ulphound::faulty
