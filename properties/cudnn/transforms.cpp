// The clauses that cuDNN's notes need, against real Winograd and FFT convolutions in f32.
#include <complex>
#include <numbers>

#include "workers.hpp"

namespace ulphound::test::cudnn {
namespace {

using FloatRows = std::vector<std::vector<float>>;

/// t x t'
FloatRows transformed_tile(const FloatRows& t, const FloatRows& x) {
  const auto times_transposed = [](const FloatRows& a, const FloatRows& b) {
    return map_each(a, [&](const auto& row) {
      return map_each(
          b, [&](const auto& other) { return std::inner_product(row.begin(), row.end(), other.begin(), 0.0F); });
    });
  };
  return times_transposed(t, times_transposed(t, x));
}

FloatRows plane_of(const Tensor& tensor, Index channel, Index size) {
  FloatRows rows(size, std::vector<float>(size));
  for (Index i = 0; i < size * size; ++i)
    rows[i / size][i % size] = static_cast<float>(tensor.real(channel * size * size + i));
  return rows;
}

/// F(4x4, 3x3) of Lavin and Gray, for one tile.
std::vector<double> by_winograd(const Tensor& x, const Tensor& w) {
  const FloatRows for_data{{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
                           {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
  constexpr float sixth = 1.0F / 6;
  const FloatRows for_weights{{0.25, 0, 0},
                              {-sixth, -sixth, -sixth},
                              {-sixth, sixth, -sixth},
                              {sixth / 4, sixth / 2, sixth},
                              {sixth / 4, -sixth / 2, sixth},
                              {0, 0, 1}};
  const FloatRows back{{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};
  FloatRows sums(6, std::vector<float>(6));
  for (Index channel = 0; channel < x.type.shape[1]; ++channel) {
    const FloatRows data = transformed_tile(for_data, plane_of(x, channel, 6));
    const FloatRows weights = transformed_tile(for_weights, plane_of(w, channel, 3));
    for (Index i = 0; i < 36; ++i) sums[i / 6][i % 6] += data[i / 6][i % 6] * weights[i / 6][i % 6];
  }
  std::vector<double> y;
  for (const auto& row : transformed_tile(back, sums)) y.insert(y.end(), row.begin(), row.end());
  return y;
}

using Spectrum = std::vector<std::complex<float>>;

Spectrum radix_2_fft(Spectrum x) {
  const std::size_t half = x.size() / 2;
  if (half == 0) return x;
  std::array<Spectrum, 2> parts;
  for (std::size_t i = 0; i < x.size(); ++i) parts[i % 2].push_back(x[i]);
  for (Spectrum& part : parts) part = radix_2_fft(part);
  for (std::size_t k = 0; k < half; ++k) {
    const std::complex<float> twiddle(
        std::polar(1.0, -std::numbers::pi * static_cast<double>(k) / static_cast<double>(half)));
    x[k] = parts[0][k] + twiddle * parts[1][k];
    x[k + half] = parts[0][k] - twiddle * parts[1][k];
  }
  return x;
}

/// Rows of 8 laid end to end make the correlation of planes one of lines.
std::vector<double> by_fft(const Tensor& x, const Tensor& w) {
  const auto spectrum = [](const FloatRows& rows) {
    Spectrum line(64);
    for (std::size_t i = 0; i < rows.size(); ++i) std::ranges::copy(rows[i], line.begin() + 8 * i);
    return radix_2_fft(line);
  };
  Spectrum sums(64);
  for (Index channel = 0; channel < x.type.shape[1]; ++channel) {
    const Spectrum data = spectrum(plane_of(x, channel, 6));
    const Spectrum weights = spectrum(plane_of(w, channel, 3));
    for (Index i = 0; i < 64; ++i) sums[i] += std::conj(data[i]) * weights[i];
  }
  sums = radix_2_fft(sums);
  return map_each(first_integers(16),
                  [&](Index i) { return static_cast<double>(sums[i / 4 * 8 + i % 4].real() / 64); });
}

Graph one_tile(const std::string& fill, Index seed) {
  return parse(fmt::format("x: f32[1,2,6,6] = input(fill={0}, seed={1})\nw: f32[1,2,3,3] = input(fill={0}, seed={2})\n"
                           "y = conv(x, w)\noutput y",
                           fill, 2 * seed, 2 * seed + 1))
      .graph;
}

Verdict verdict_under(const std::string& contract, const Graph& graph, const std::vector<double>& y) {
  return judge(graph, ops(), {tensor(graph.type(graph.outputs[0]), y)},
               planner().checker.identity().kernel_contracts.at(contract))
      .verdict;
}

}  // namespace

TEST_CASE("honest transforms keep their contracts, though not that of a direct sum", "[cudnn]") {
  for (const auto& [contract, convolve] : {std::pair("6x6 Winograd", &by_winograd), {"FFT or 4x4 Winograd", &by_fft}}) {
    int false_alarms_if_direct = 0;
    for (const std::string fill : {"small", "normal", "sparse", "wide", "positive"}) {
      for (Index seed = 0; seed < 20; ++seed) {
        const Graph graph = one_tile(fill, seed);
        const std::vector<Tensor> leaves = leaf_tensors(graph);
        const std::vector<double> y = convolve(leaves[0], leaves[1]);
        CHECK_FALSE(is_fault(verdict_under(contract, graph, y)));
        false_alarms_if_direct += is_fault(verdict_under("ordinary", graph, y)) ? 1 : 0;
      }
    }
    CHECK(false_alarms_if_direct > 30);
  }
}

TEST_CASE("a transform's bound shows a lost term, or else gives no pass", "[cudnn]") {
  const Graph graph = one_tile("small", 0);
  const std::vector<Tensor> leaves = leaf_tensors(graph);
  std::vector<double> y = by_winograd(leaves[0], leaves[1]);
  CHECK(verdict_under("FFT or 4x4 Winograd", graph, y) == Verdict::pass);
  CHECK(verdict_under("6x6 Winograd", graph, y) == Verdict::inconclusive);
  CHECK(verdict_under("unknown transform", graph, y) == Verdict::inconclusive);
  CHECK(verdict_under("16-bit transform", graph, y) == Verdict::inconclusive);
  y[0] -= leaves[0].real(0) * leaves[1].real(0);
  CHECK(verdict_under("FFT or 4x4 Winograd", graph, y) == Verdict::mismatch);
  CHECK(verdict_under("6x6 Winograd", graph, y) == Verdict::mismatch);
  y[0] = 1e4;
  CHECK(verdict_under("unknown transform", graph, y) == Verdict::mismatch);
}

TEST_CASE("a transform may spread a NaN over its whole tile", "[cudnn]") {
  const Graph graph =
      parse("x: f32[1,1,2] = input(data=[1,nan])\nw: f32[1,1,1] = input(data=1)\ny = conv(x, w)\noutput y").graph;
  CHECK(verdict_under("ordinary", graph, {not_a_number, not_a_number}) == Verdict::mismatch);
  CHECK(verdict_under("FFT or 4x4 Winograd", graph, {not_a_number, not_a_number}) == Verdict::inconclusive);
}

TEST_CASE("operands that pass through f16 lose range, and those in TF32 do not", "[cudnn]") {
  const auto times_one = [](const std::string& x) {
    return parse("x: f32[1,1] = input(data=" + x + ")\nw: f32[1,1] = input(data=1)\ny = matmul(x, w)\noutput y").graph;
  };
  CHECK(verdict_under("tensor cores", times_one("1e-9"), {0}) == Verdict::mismatch);
  CHECK(verdict_under("f16 operands", times_one("1e-9"), {0}) == Verdict::inconclusive);
  CHECK(verdict_under("tensor cores", times_one("1e5"), {infinity}) == Verdict::mismatch);
  CHECK(verdict_under("f16 operands", times_one("1e5"), {infinity}) == Verdict::inconclusive);
  CHECK(verdict_under("f16 operands", times_one("2049"), {2048}) == Verdict::pass);
  CHECK(verdict_under("f16 operands", times_one("2049"), {2046}) == Verdict::mismatch);
}

}  // namespace ulphound::test::cudnn
