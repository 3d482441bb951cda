// The default check reaches real sizes and every result of a kernel, and says what it covered.
#include <cmath>

#include "kernels.hpp"

namespace ulphound::test {

TEST_CASE("a fault past 65,535 elements is found, and shrunk to that size", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32}, [](const Neg&, InputView x,
                         OutputView y) { negate_some(x.data(), y.data(), std::min<Index>(y.count(), 65535)); })
      .dense();
  const Conformance result = check(mine);
  REQUIRE(result.faults.size() == 1);
  CHECK(elements_of(result.faults[0], mine) >= 65536);
  CHECK(elements_of(result.faults[0], mine) < 70000);
  CHECK(check(mine, {.cases = 20, .effort = 0}).faults.empty());
}

TEST_CASE("a green check says what it covered", "[testing]") {
  Kernels mine;
  mine.on<Neg>({f32}, right_neg).dense();
  CHECK_THAT(check(mine, briefly()).text,
             mentions("largest: neg(f32[") && mentions("values: ") && mentions("worst error"));
}

TEST_CASE("a result that few callers ask for is checked too", "[testing]") {
  const auto with_mean_times = [](float factor) {
    Kernels mine;
    mine.on<LayerNorm>(
            {f32},
            [factor](const LayerNorm& op, InputView x, InputView scale, InputView bias, OutputView y, OutputView mean) {
              const float* in = x.data();
              const Index n = x.extent(0);
              double sum = 0;
              double squares = 0;
              for (Index i = 0; i < n; ++i) sum += in[i];
              const double middle = sum / static_cast<double>(n);
              for (Index i = 0; i < n; ++i) squares += (in[i] - middle) * (in[i] - middle);
              const double deviation = std::sqrt(squares / static_cast<double>(n) + op.epsilon);
              const float* weights = scale.data();
              const float* shifts = bias.data();
              float* out = y.data();
              for (Index i = 0; i < n; ++i)
                out[i] = static_cast<float>((in[i] - middle) / deviation * weights[i] + (bias ? shifts[i] : 0));
              if (float* first = mean.data(); mean) *first = factor * static_cast<float>(middle);
            })
        .dense()
        .only_if([](const auto&, InputView x) { return x.rank() == 1 && x.count() > 0; });
    return check(mine, {.cases = 40}).status;
  };
  CHECK(with_mean_times(1) == Conformance::passed);
  CHECK(with_mean_times(2) == Conformance::faulty);
}

}  // namespace ulphound::test
