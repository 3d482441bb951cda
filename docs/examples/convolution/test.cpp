// The README's test.
#include <ulphound/catch2.hpp>

#include "my_conv.hpp"

TEST_CASE("my convolution is right") {
  ulphound::Kernels mine;
  mine.on<ulphound::Conv>({ulphound::f32}, [](const auto& conv, auto x, auto w, auto y) { my_conv(conv, x, w, y); });
  CHECK_THAT(mine, ulphound::Conforms());
}
