// Backend `cudnn`: runs each plan on the device.
#include "backend.hpp"
#include "domains.hpp"
#include "ulphound/backend/worker.hpp"
#include "ulphound/cuda/device_memory.hpp"
#include "ulphound/cuda/device_timing.hpp"

namespace ulphound::cudnn {
namespace {

/// A kernel's first launch loads its module.
constexpr double loading_seconds = 10;

/// The device's copy of each buffer of a plan.
class Buffers {
 public:
  Buffers(const Plan& plan, cuda::DeviceMemory& memory) : memory_(memory) {
    for (const Scratch& each : plan.scratch()) {
      scratch_.push_back(memory.scratch(each.name, each.size()));
      if (each.contents.empty()) continue;
      Tensor host(each.type);
      for (Index i = 0; i < host.count(); ++i) host.set_real(i, each.contents[i % each.contents.size()]);
      cuda::check(cudaMemcpy(scratch_.back(), host.bytes.data(), each.size(), cudaMemcpyHostToDevice), "cudaMemcpy");
    }
  }

  void* address(const View& view) const {
    return view.storage.value == omitted ? scratch_[view.storage.scratch] : memory_.tensor(view.storage.value).data;
  }

  Tensor download(const View& view) const {
    const auto [first, last] = reach(view.shape, view.strides);
    Tensor span({view.dtype, {last - first + 1}});
    const std::byte* start = static_cast<std::byte*>(address(view)) + first * static_cast<Index>(size_of(view.dtype));
    cuda::check(cudaMemcpy(span.bytes.data(), start, span.bytes.size(), cudaMemcpyDeviceToHost), "cudaMemcpy");
    return take(span, strided_positions(view.shape, view.strides, -first), view.shape);
  }

 private:
  cuda::DeviceMemory& memory_;
  std::vector<void*> scratch_;
};

class DeviceBackend : public Planner {
 public:
  Identity start(const Options& /*options*/) override {
    std::string obstacle = cuda::device_obstacle();
    try {
      if (obstacle.empty()) library.emplace();
    } catch (const Stop& stop) {
      obstacle = stop.what();
    }
    Identity identity = identify("cudnn");
    identity.unavailable = obstacle;
    return identity;
  }

 private:
  struct Arguments {
    std::vector<void*> addresses;
    void* workspace = nullptr;
  };

  /// All memory is there before the first kernel, so that a lack of it is a refusal.
  static std::vector<Arguments> allocate(const Plan& plan, const Buffers& buffers, cuda::DeviceMemory& memory) {
    std::vector<Arguments> all;
    for (const Launch& launch : plan.launches()) {
      Arguments& arguments = all.emplace_back();
      for (const View& view : launch.views) arguments.addresses.push_back(buffers.address(view));
      arguments.workspace = memory.scratch("the workspace", launch.workspace_size);
    }
    return all;
  }

  void carry_out(const Plan& plan, Run& run) override {
    cuda::DeviceMemory memory(run);
    const Buffers buffers(plan, memory);
    const std::vector<Arguments> all = allocate(plan, buffers, memory);
    const auto start = [&](std::size_t i) { plan.launches()[i].start(all[i].addresses, all[i].workspace); };
    for (std::size_t i = 0; i < all.size(); ++i) {
      Step step = plan.launches()[i].step;
      step.allowance = loading_seconds;
      run.announce(step);
      start(i);
      cuda::await(step.label());
    }
    cuda::time_on_device(run, cuda::Streams::default_only, [&] {
      for (std::size_t i = 0; i < all.size(); ++i) start(i);
    });
    memory.collect();
    require_within_domains(plan, std::bind_front(&Buffers::download, &buffers));
  }
};

int describe_device() {
  if (const std::string obstacle = cuda::device_obstacle(); !obstacle.empty()) {
    fmt::print(stderr, "{}\n", obstacle);
    return 77;
  }
  fmt::print("{}\n", Library().description());
  return 0;
}

}  // namespace
}  // namespace ulphound::cudnn

int main(int count, char** words) try {
  if (count == 2 && std::string_view(words[1]) == "--describe") return ulphound::cudnn::describe_device();
  ulphound::require(count == 1, "usage: ulphound-cudnn [--describe]");
  ulphound::cudnn::DeviceBackend backend;
  return ulphound::serve(backend);
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  static_cast<void>(std::fputc('\n', stderr));
  return 2;
}
