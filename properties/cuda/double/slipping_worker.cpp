// A backend in the device mode that computes identity on f32 vectors. The option `slip` makes it go wrong, in its
// kernel or in its use of the runtime.
#include "ulphound/cuda/backend.hpp"

namespace ulphound::cuda {
namespace {

const std::vector<std::string> slips{"none",        "after",          "before",     "copy",      "copy_result",
                                     "gap",         "input",          "skip",       "poison",    "read_after",
                                     "read_before", "misaligned",     "trap",       "barrier",   "host_pointer",
                                     "host_read",   "big_block",      "big_shared", "no_blocks", "long_copy",
                                     "odd_mapping", "narrow_argument"};

const std::string kernel_text = fmt::format("enum {{ {} }};\n", fmt::join(slips, ", ")) + R"(
__global__ void identity(float* x, float* y, float* workspace, long count, long from, long to, long slip) {
  if (slip == barrier && threadIdx.x == 0) __syncwarp(3);
  if (slip == barrier) __syncthreads();
  if (threadIdx.x > 0) return;
  for (long i = slip == skip ? 1 : 0; i < count; ++i) y[i * to] = x[i * from];
  float* past = y + (count - 1) * to + 1;
  if (slip == after) *past = 0;
  if (slip == before) workspace[-1] = 0;
  if (slip == copy) *past = x[1];
  if (slip == copy_result) workspace[1] = *past;
  if (slip == gap) y[1] = 0;
  if (slip == input) x[0] = 0;
  if (slip == poison) y[0] += *workspace;
  if (slip == read_after) *workspace = x[64];
  if (slip == read_before) *workspace = x[-64];
  if (slip == misaligned) *workspace = reinterpret_cast<float2*>(y + 1)->y;
  if (slip == trap) __trap();
}
)";

class Slipping : public CudaBackend {
  Identity describe() override { return {.name = "slipping", .options = {slip_option_}}; }
  Support support() override { return {}; }

  void plan(Plan& plan) override {
    const auto number = static_cast<Index>(plan.run().choice(slip_option_));
    const std::string& slip = slips[number];
    const Node& node = plan.graph().nodes.back();
    const TensorView x = plan.tensor(node.operands[0]);
    const TensorView y = plan.tensor(node.result());
    void* workspace = plan.scratch("workspace", sizeof(float));

    if (slip == "host_pointer") workspace = host_.data();
    if (slip == "host_read") host_[0] = *static_cast<volatile float*>(x.data);
    if (slip == "long_copy") check(cudaMemset(workspace, 0, std::size_t{4} << 20), "cudaMemset");
    if (CUdeviceptr start = 0; slip == "odd_mapping") {
      const CUresult status = detail::VirtualMemory::of_device().value().reserve(&start, 4096, 0, 0, 0);
      check(static_cast<cudaError_t>(status), "cuMemAddressReserve");
    }
    // 64 KiB of shared memory is more than a kernel gets unasked.
    const Grid grid{{slip == "no_blocks" ? 0 : 1, 1, 1},
                    {slip == "big_block" ? 1025 : 2, 1, 1},
                    slip == "big_shared" ? 1 << 20 : 1 << 16};
    Launch launch{{.primitive = "identity", .nodes = {std::ssize(plan.graph().nodes) - 1}},
                  source_,
                  "identity",
                  grid,
                  {x, y, {"float*", workspace}, y.type.count(), x.layout.strides[0], y.layout.strides[0], number}};
    // An int where the kernel has a long. What follows it in memory is not the sign of the stride.
    if (slip == "narrow_argument") launch.arguments[4] = {"int", std::array{static_cast<int>(x.layout.strides[0]), 0}};
    plan.add(std::move(launch));
  }

  OptionSpec slip_option_{"slip", slips};
  std::shared_ptr<const Source> source_ = std::make_shared<const Source>(Source{"identity.cu", kernel_text, {}, true});
  std::array<float, 1> host_{};
};

}  // namespace
}  // namespace ulphound::cuda

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  return ulphound::cuda::Slipping().serve(argc, argv);
}
