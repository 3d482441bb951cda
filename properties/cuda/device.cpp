// The device mode, on the double of the runtime. This is no run on a GPU.
#include "workers.hpp"

namespace ulphound::test::cuda {
namespace {

Result with_slip(const Running& worker, const std::string& slip, Placement placement = Placement::end) {
  return worker.checker().check_one(
      parse("option slip=" + slip + "\nx: f32[3][-1]+4 = input(data=[1,2,3])\ny: f32[3][2] = identity(x)\noutput y"),
      placement);
}

}  // namespace

TEST_CASE("red zones and poison catch each slip of a kernel, whether or not the device maps memory", "[cuda-double]") {
  const Running mapping({"slipping-worker"});
  const Running plain({"slipping-worker"}, {"DOUBLE_WITHOUT_MAPPING=1"});
  for (const Running* worker : {&mapping, &plain}) {
    const auto with = [&](const std::string& slip) { return with_slip(*worker, slip); };
    CHECK(with("none").verdict == Verdict::pass);
    CHECK(with("after").message == "write at byte 1 past the end of y");
    // These copy one red zone into another, as a kernel with no guard for its tail does.
    CHECK(with("copy").message == "write at byte 1 past the end of y");
    CHECK(with("copy_result").buffer == "workspace");
    CHECK(with("before").buffer == "workspace");
    CHECK(with("gap").verdict == Verdict::memory);
    CHECK(with("input").message == "the input x was changed");
    CHECK(with("skip").verdict == Verdict::mismatch);
    CHECK(with("poison").verdict == Verdict::mismatch);
  }
  CHECK(with_slip(plain, "read_after").verdict == Verdict::pass);
}

TEST_CASE("a stray read meets the guard page at one end or the other", "[cuda-double]") {
  const Running worker({"slipping-worker"});
  CHECK(with_slip(worker, "read_after", Placement::end).verdict == Verdict::memory);
  CHECK(with_slip(worker, "read_after", Placement::front).verdict == Verdict::pass);
  CHECK(with_slip(worker, "read_before", Placement::front).verdict == Verdict::memory);
  CHECK(with_slip(worker, "read_before", Placement::end).verdict == Verdict::pass);
}

TEST_CASE("the double catches each misuse, and the next case passes though the context was lost", "[cuda-double]") {
  const Running worker({"slipping-worker"});
  const std::vector<std::tuple<std::string, Verdict, std::string>> misuses{
      {"host_pointer", Verdict::memory, "cudaErrorIllegalAddress"},
      {"narrow_argument", Verdict::memory, "cudaErrorIllegalAddress"},
      {"misaligned", Verdict::memory, "cudaErrorIllegalAddress"},
      {"trap", Verdict::crash, "cudaErrorLaunchFailure"},
      {"host_read", Verdict::crash, "SIGSEGV"},
      {"big_block", Verdict::error, "cudaErrorInvalidConfiguration"},
      {"no_blocks", Verdict::error, "cudaErrorInvalidConfiguration"},
      {"big_shared", Verdict::error, "cudaErrorInvalidValue"},
      {"long_copy", Verdict::error, "cudaMemset: invalid argument"},
      {"odd_mapping", Verdict::error, "cuMemAddressReserve: invalid argument"}};
  for (const auto& [slip, verdict, words] : misuses) {
    INFO(slip);
    const Result result = with_slip(worker, slip);
    CHECK(result.verdict == verdict);
    CHECK_THAT(result.message, mentions(words));
    CHECK(with_slip(worker, "none").verdict == Verdict::pass);
  }
}

TEST_CASE("backend cuda loads and launches every family of kernels, and a campaign raises no alarm", "[cuda-double]") {
  Running device({"cuda-on-double"});
  for (const std::string& statements : one_of_each_family) {
    const Result result = device.replay(statements);
    INFO(statements << "\n" << result.message);
    CHECK(result.verdict == Verdict::pass);
  }
  const Generator generate(ops(), settings_for(device.executor(), {.max_nodes = 2}));
  VerdictCounts counts;
  for (Index index = 0; index < 20; ++index) {
    const Result result =
        device.checker().check_one(generate(1, index), index % 2 == 0 ? Placement::end : Placement::front);
    INFO(text_of(generate(1, index)) << result.message);
    CHECK_FALSE(result.is_fault());
    ++counts[result.verdict];
  }
  CHECK(counts[Verdict::pass] >= 17);
}

TEST_CASE("an overrun and a trap in a kernel on a device are found and shrunk", "[cuda-double]") {
  for (const auto& [fault, verdict] :
       {std::pair{"missing-tail-guard", Verdict::memory}, {"trap-in-tail", Verdict::crash}}) {
    INFO(fault);
    const std::optional<Finding> finding = first_finding({"cuda-on-double", fault}, {{"relu"}, {f32}, 1, 1}, 50);
    REQUIRE(finding);
    CHECK(finding->result.verdict == verdict);
    // The trap needs 4n + 3 elements, and the strided kernel two long axes, which makes [3,5].
    CHECK(finding->shrunk.graph.leaf_elements() <= (verdict == Verdict::crash ? 15 : 4));
  }
}

TEST_CASE("a kernel that never ends is a hang, and the next case runs", "[cuda-double]") {
  Running device({"cuda-on-double", "endless-tail"});
  const Checker impatient(device.executor(), ops(), Seconds(0.5));
  const auto verdict_for = [&](int count) {
    return impatient
        .check_one(parse(fmt::format("x: f32[{}] = input(data=1)\ny = relu(x)\noutput y", count)), Placement::end)
        .verdict;
  };
  CHECK(verdict_for(3) == Verdict::hang);
  CHECK(verdict_for(2) == Verdict::pass);
}

}  // namespace ulphound::test::cuda
