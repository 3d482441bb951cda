// Mistakes with the API, one for each value of MISTAKE. misuse.sh expects the comment's words in a short error.
#include "ulphound/backend/kernels.hpp"
#include "ulphound/ops/conv.hpp"

void misuse([[maybe_unused]] ulphound::Kernels& mine) {
  using ulphound::Conv;
  using ulphound::f32;
#if MISTAKE == 1  // on<> takes an op
  mine.on<float>({f32}, [](const auto&, auto, auto) {});
#elif MISTAKE == 2  // a kernel takes (attributes, each operand
  mine.on<Conv>({f32}, [](auto, auto, auto) {});
#elif MISTAKE == 3  // an operand is read-only
  mine.on<Conv>({f32}, [](const auto&, auto x, auto, auto) { [[maybe_unused]] float* data = x.data(); });
#elif MISTAKE == 4  // only_if takes (attributes)
  mine.on<Conv>({f32}, [](const auto&, auto, auto, auto) {}).only_if([](int groups) { return groups == 1; });
#endif
}
