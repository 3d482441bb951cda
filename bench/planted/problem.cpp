// The data of a problem, and each op's definition in f64.
#include "problem.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <new>
#include <numbers>
#include <numeric>
#include <random>

namespace planted {
namespace {

/// Picks from a table, which is several times quicker than a draw of each number.
class Normal {
 public:
  float operator()() {
    static const std::vector<float> table = [] {
      std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
      std::normal_distribution<float> normal;
      std::vector<float> all(1 << 16);
      for (float& each : all) each = normal(random);
      return all;
    }();
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return table[state_ >> 48];
  }

 private:
  std::uint64_t state_ = 1;
};

/// A matrix in a format, and its values. calloc leaves the pages of a gap untouched, so a gap may be huge.
class Matrix {
 public:
  Matrix(Format format, Index rows, Index columns, Index leading = 0)
      : format_(format),
        columns_(columns),
        leading_(std::max(leading, columns)),
        values_(rows * columns),
        bytes_(std::calloc(std::max<Index>(rows - 1, 0) * leading_ + columns + 1, size_of(format))) {
    if (!bytes_) throw std::bad_alloc();
  }

  void set(Index row, Index column, float x) {
    sink().set(row * leading_ + column, x);
    values_[row * columns_ + column] = source()[row * leading_ + column];
  }

  Matrix filled(Normal& normal, float deviation = 1, float mean = 0) && {
    for (Index row = 0; row * columns_ < std::ssize(values_); ++row) {
      for (Index column = 0; column < columns_; ++column) set(row, column, mean + deviation * normal());
    }
    return std::move(*this);
  }

  const float* row(Index which) const { return values_.data() + which * columns_; }
  Index leading() const { return leading_; }
  Source source() const { return {bytes_.get(), format_}; }
  Sink sink() const { return {bytes_.get(), format_}; }

  /// What a kernel wrote to a matrix with no gaps.
  std::vector<double> written() const {
    std::vector<double> all(values_.size());
    for (Index i = 0; i < std::ssize(all); ++i) all[i] = source()[i];
    return all;
  }

 private:
  struct Free {
    void operator()(void* bytes) const { std::free(bytes); }
  };

  Format format_;
  Index columns_;
  Index leading_;
  std::vector<float> values_;
  std::unique_ptr<void, Free> bytes_;
};

double exact_dot(const float* a, const float* b, Index count) {
  return std::transform_reduce(a, a + count, b, 0.0, std::plus(), [](double x, double y) { return x * y; });
}

/// Gives zeros where all is -inf.
void exact_softmax(std::vector<double>& x) {
  const double most = std::ranges::max(x);
  for (double& each : x) each = std::isinf(most) ? 0 : std::exp(each - most);
  const double sum = std::max(std::reduce(x.begin(), x.end()), 1.0);
  for (double& each : x) each /= sum;
}

/// A linear layer: the weights are transposed, and scaled as at initialisation. Only gemm has a bias.
Outcome solve_product(Op op, const Problem& p, const Variant& variant) {
  Normal normal;
  const Matrix a = Matrix(p.format, p.batch * p.m, p.k, p.leading).filled(normal, p.deviation, p.mean);
  const Matrix b = Matrix(p.format, p.batch * p.n, p.k).filled(normal, 1 / std::sqrt(static_cast<float>(p.k)));
  const Matrix c = Matrix(p.format, 1, p.n).filled(normal, op == Op::gemm ? 1 : 0);
  const Matrix y(p.format, p.batch * p.m, p.n);
  GemmArguments in{p.batch, p.m, p.n, p.k, a.source(), b.source(), op == Op::gemm ? c.source() : Source{}, y.sink()};
  in.a_strides = {p.m * a.leading(), a.leading(), 1};
  in.b_strides = {p.n * p.k, 1, p.k};
  in.y_strides = {p.m * p.n, p.n, 1};
  in.alpha = p.alpha;
  gemm(in, variant);
  Outcome outcome{y.written(), {}};
  for (Index row = 0; row < p.batch * p.m; ++row) {
    for (Index j = 0; j < p.n; ++j)
      outcome.exact.push_back(p.alpha * exact_dot(a.row(row), b.row(row / p.m * p.n + j), p.k) + c.row(0)[j]);
  }
  return outcome;
}

/// What the mask adds to the scores, as [heads * queries, keys].
Matrix mask_of(const Problem& p, Normal& normal) {
  Matrix mask(p.format, p.heads * p.m, p.past + p.n);
  if (p.mask == Mask::per_head) return std::move(mask).filled(normal);
  if (p.mask == Mask::lowest) return std::move(mask).filled(normal, 0, -65504);
  for (Index row = 0; row < p.heads * p.m; ++row) {
    for (Index key = 0; key < p.past + p.n; ++key) {
      const bool is_outside = p.mask == Mask::window && (key < row % p.m || key >= row % p.m + p.hidden);
      if (is_outside || (p.mask == Mask::left_padding && key < p.hidden)) mask.set(row, key, -infinity);
    }
  }
  return mask;
}

Outcome solve_attention(const Problem& p, const Variant& variant) {
  Normal normal;
  const Index keys = p.past + p.n;
  const Index rows = p.batch * p.heads * p.m;
  const auto cache = [&](Index length) { return Matrix(p.format, p.batch * p.key_heads * length, p.k).filled(normal); };
  const Matrix q = Matrix(p.format, rows, p.k).filled(normal, p.deviation, p.mean);
  const Matrix k = cache(p.n), v = cache(p.n), past_k = cache(p.past), past_v = cache(p.past);
  const Matrix mask = mask_of(p, normal);
  const Matrix y(p.format, rows, p.k);
  std::vector<std::uint8_t> visible(p.heads * p.m * keys);
  for (Index i = 0; i < std::ssize(visible); ++i) visible[i] = mask.row(0)[i] == 0 ? 1 : 0;

  AttentionArguments in{p.batch,    p.heads,         p.key_heads,    p.m, p.n, p.past, p.k, p.k, q.source(), k.source(),
                        v.source(), past_k.source(), past_v.source()};
  if (p.mask == Mask::per_head || p.mask == Mask::lowest) in.added_mask = mask.source();
  if (p.mask == Mask::left_padding || p.mask == Mask::window) in.boolean_mask = visible.data();
  in.mask_strides = {0, p.m * keys, keys, 1};
  in.y = y.sink();
  in.causal = p.causal;
  in.softcap = p.softcap;
  attention(in, variant);

  Outcome outcome{y.written(), std::vector<double>(rows * p.k)};
  std::vector<double> weights(keys);
  for (Index row = 0; row < rows; ++row) {
    const Index head = row / p.m / (p.heads / p.key_heads);
    const auto cached = [&](const Matrix& past, const Matrix& fresh, Index key) {
      return key < p.past ? past.row(head * p.past + key) : fresh.row(head * p.n + key - p.past);
    };
    for (Index key = 0; key < keys; ++key) {
      double score = exact_dot(q.row(row), cached(past_k, k, key), p.k) / std::sqrt(p.k);
      if (p.softcap > 0) score = p.softcap * std::tanh(score / p.softcap);
      weights[key] = p.causal && key > row % p.m + p.past ? -infinity : score + mask.row(row % (p.heads * p.m))[key];
    }
    exact_softmax(weights);
    for (Index key = 0; key < keys; ++key) {
      const float* value = cached(past_v, v, key);
      for (Index i = 0; i < p.k; ++i) outcome.exact[row * p.k + i] += weights[key] * value[i];
    }
  }
  return outcome;
}

void exact_norm(std::vector<double>& x, bool centered, double epsilon, const float* scale, const float* bias) {
  const auto count = static_cast<double>(x.size());
  const double mean = centered ? std::reduce(x.begin(), x.end()) / count : 0;
  for (double& each : x) each -= mean;
  const double deviation = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / count + epsilon);
  for (Index i = 0; i < std::ssize(x); ++i) x[i] = x[i] / deviation * scale[i] + (centered ? bias[i] : 0);
}

double exact_activation(Op op, double x) {
  if (op == Op::gelu) return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  return op == Op::swish ? x / (1 + std::exp(-x)) : std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
}

Outcome solve_rows(Op op, const Problem& p, const Variant& variant) {
  Normal normal;
  Matrix x = Matrix(p.format, p.m, p.n, p.leading).filled(normal, p.deviation, p.mean);
  for (Index i = 0; i < p.m * p.hidden; ++i) x.set(i / p.hidden, i % p.hidden, -infinity);
  const Matrix scale = Matrix(p.format, 1, p.n).filled(normal);
  const Matrix bias = Matrix(p.format, 1, p.n).filled(normal);
  const Matrix y(p.format, p.m, p.n);
  const RowArguments in{p.m, p.n, x.source(), scale.source(), bias.source(), y.sink(), x.leading(), p.n, p.epsilon};
  switch (op) {
    case Op::softmax: softmax(in, variant); break;
    case Op::layer_norm: layer_norm(in, variant); break;
    case Op::rms_norm: rms_norm(in, variant); break;
    default: activation(op, in, variant);
  }
  Outcome outcome{y.written(), {}};
  for (Index i = 0; i < p.m; ++i) {
    std::vector<double> row(x.row(i), x.row(i + 1));
    if (op == Op::softmax) {
      exact_softmax(row);
    } else if (op == Op::layer_norm || op == Op::rms_norm) {
      exact_norm(row, op == Op::layer_norm, p.epsilon, scale.row(0), bias.row(0));
    } else {
      for (double& each : row) each = exact_activation(op, each);
    }
    outcome.exact.insert(outcome.exact.end(), row.begin(), row.end());
  }
  return outcome;
}

}  // namespace

Outcome solve(Op op, const Problem& problem, const Variant& variant) {
  if (op == Op::gemm || op == Op::matmul) return solve_product(op, problem, variant);
  return op == Op::attention ? solve_attention(problem, variant) : solve_rows(op, problem, variant);
}

}  // namespace planted
