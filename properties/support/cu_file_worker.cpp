// A worker for the .cu file that its first argument names. That has `void run(const float* x, float* y, int n)`, which
// serves as relu.
#include "ulphound/cuda/kernels.hpp"
#include "ulphound/ops/unary.hpp"

int main(int argc, char** argv) {
  using namespace ulphound;
  if (argc < 2) return 2;
  cuda::Kernels mine(argv[1]);
  mine.on<Relu>({f32}, [](const Relu&, const cuda::Call& call) {
    call.launcher("run", {call.operand(0), call.result(), element_count(call.shape(0))});
  });
  return mine.serve(argc - 1, argv + 1);
}
