// Tests a paged attention kernel from a bare main.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <ulphound/check.hpp>

#include "paged_attention.hpp"

namespace {

using ulphound::Index;
using ulphound::InputView;

/// One pass over the pages, with a running maximum and sum.
void my_attention(const PagedAttention& op, const InputView& q, const InputView& keys, const InputView& values,
                  const InputView& table, const ulphound::OutputView& y) {
  const float* queries = q.data();
  const float* key_cache = keys.data();
  const float* value_cache = values.data();
  const std::int32_t* pages = table.data();
  float* results = y.data();
  const Index heads = q.extent(1);
  const Index size = q.extent(2);
  const Index page_size = keys.extent(1);
  const Index tokens = table.extent(1) * page_size - op.unused;

  for (Index row = 0; row < q.extent(0) * heads; ++row) {
    const float* query = queries + row * size;
    const std::span out(results + row * size, size);
    std::ranges::fill(out, 0.0F);
    float most = -INFINITY;
    float sum = 0;
    for (Index token = 0; token < tokens; ++token) {
      const Index page = pages[row / heads * table.extent(1) + token / page_size];
      const Index at = ((page * page_size + token % page_size) * heads + row % heads) * size;
      const float score =
          std::inner_product(query, query + size, key_cache + at, 0.0F) / std::sqrt(static_cast<float>(size));
      const float new_most = std::max(most, score);
      const float fade = std::exp(most - new_most);
      const float weight = std::exp(score - new_most);
      for (Index i = 0; i < size; ++i) out[i] = out[i] * fade + weight * value_cache[at + i];
      sum = sum * fade + weight;
      most = new_most;
    }
    for (float& each : out) each /= sum;
  }
}

}  // namespace

int main() try {
  using ulphound::f32, ulphound::i32;
  ulphound::Kernels mine;
  mine.contract.special_values = false;
  mine.on<PagedAttention>({{f32}, {f32}, {f32}, {i32}}, {f32}, my_attention).dense().no_negative_indices();
  const ulphound::Conformance result = ulphound::check(mine);
  std::cout << result.text;
  return result.status;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
