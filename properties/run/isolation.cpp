// Workers that crash, hang, overrun, chatter or never start.
#include <thread>

#include "support/support.hpp"
#include "ulphound/run/checker.hpp"
#include "ulphound/run/isolated.hpp"
#include "ulphound/util/files.hpp"

using namespace ulphound;
using enum Verdict;

namespace {

const std::string large = "x: f32[5] = input(data=1)\ny = relu(x)\noutput y";
const std::string tiny = "x: f32[4] = input(data=1)\ny = relu(x)\noutput y";

/// Also checks that the next case is not harmed.
Result result_of(const std::string& deed, const std::string& statements = large, const std::string& file = "") {
  const bool waits = deed == "hang" || deed == "stall-once";
  Isolated executor(
      {{test::program("misbehaving-worker"), deed, file}, std::size_t{deed == "hog" ? 128U : 4096U} << 20});
  const Checker checker(executor, test::ops(), Seconds(waits ? 0.2 : 60));
  Result result = checker.replay(test::parse(statements));
  if (deed != "idle") CHECK(checker.replay(test::parse(tiny)).verdict == pass);
  return result;
}

}  // namespace

TEST_CASE("a crash keeps its signal, stderr and backtrace", "[run]") {
  const Result result = result_of("abort");
  CHECK(result.verdict == crash);
  CHECK(result.evidence.signal == "SIGABRT");
  CHECK(result.evidence.standard_error == "an assertion failed");
  CHECK_THAT(fmt::to_string(fmt::join(result.evidence.backtrace, "\n")), mentions("abort"));
  REQUIRE(result.suspects.size() == 1);
  CHECK(result.suspects[0].kernel == "plain");
  CHECK(result_of("exit").message == "the worker exited with status 3");
  CHECK(result_of("throw").verdict == error);
}

TEST_CASE("a kernel may trap where an integer is divided by zero, and nowhere else", "[run]") {
  const auto verdict_for = [](const std::string& deed, const std::string& dtype, int divisor) {
    const std::string division =
        fmt::format("a: {}[2] = input(data=[7,{}])\nb = neg(a)\nq = div(a, b)\n", dtype, divisor);
    return result_of(deed, division + large + ", q").verdict;
  };
  CHECK(verdict_for("trap-in-div", "i32", 0) == Verdict::unsupported);
  CHECK(verdict_for("trap-in-div", "i32", 1) == crash);
  CHECK(verdict_for("trap-in-div", "f32", 0) == crash);
  // These are in the relu.
  CHECK(verdict_for("abort", "i32", 0) == crash);
  CHECK(verdict_for("throw", "i32", 0) == Verdict::error);
}

TEST_CASE("an access outside a buffer names the buffer", "[run]") {
  const auto expect = [](const std::string& deed, const std::string& buffer, const std::string& message,
                         const std::string& statements = large) {
    const Result result = result_of(deed, statements);
    CHECK(result.verdict == memory);
    CHECK(result.buffer == buffer);
    CHECK_THAT(result.message, mentions(message));
  };
  expect("read-past", "x", "at byte 1 past the end of x");
  expect("write-past", "y", "at byte 1 past the end of y");
  expect("read-before", "x", "at byte 1 before the start of x");
  expect("overrun-scratch", "workspace", "at byte 3 past the end of workspace");
  expect("change-input", "x", "the input x was changed");
  expect("write-gap", "y", "write to a gap of y", "x: f32[5] = input(data=1)\ny: f32[5][2] = relu(x)\noutput y");
}

TEST_CASE("a write into the slack is seen where no guard page lies", "[run]") {
  Isolated executor({{test::program("misbehaving-worker"), "write-past"}});
  const Result result = Checker(executor, test::ops()).check_one(test::parse(large), Placement::front);
  CHECK(result.message == "write at byte 1 past the end of y");
  CHECK(result.evidence.signal.empty());
}

TEST_CASE("an output that is never written is a mismatch, whatever it should hold", "[run]") {
  CHECK(result_of("idle").verdict == mismatch);
  for (const char* poison : {"165", "90", "255", "0"}) {
    CHECK(result_of("idle", fmt::format("x: u8[] = input(data={})\ny = relu(x)\noutput y", poison)).verdict ==
          mismatch);
  }
}

TEST_CASE("a hang counts only if it happens again", "[run]") {
  const Result result = result_of("hang");
  CHECK(result.verdict == hang);
  CHECK_FALSE(result.evidence.backtrace.empty());
  const test::TemporaryFolder folder;
  CHECK(result_of("stall-once", large, folder / "stalled").verdict == pass);
  CHECK(std::filesystem::exists(folder / "stalled"));
}

TEST_CASE("a worker that takes too much memory is stopped", "[run]") {
  CHECK(result_of("hog").message == "the worker went over its memory limit of 128 MiB");
}

TEST_CASE("the other extents of an empty tensor cost eigen nothing", "[run]") {
  Isolated executor({{test::program("ulphound-eigen")}, std::size_t{512} << 20});
  const Checker checker(executor, test::ops(), Seconds(60));
  for (const std::string call : {"reduce_sum(x)", "reduce_prod(x, axes=[0,2,3])", "reduce_max(x, axes=[2,3])",
                                 "normalize(x, axes=[0,2,3])", "cum_sum(x, axis=3)"}) {
    INFO(call);
    const Case which = test::parse("x: f64[64,2,2097152,0] = input(data=0)\ny = " + call + "\noutput y");
    CHECK(checker.replay(which).verdict == pass);
  }
}

TEST_CASE("a library may print to stdout", "[run]") { CHECK(result_of("chatter").verdict == pass); }

TEST_CASE("each of a library's kernels is tried, unless the case pins one", "[run]") {
  const Result result = result_of("second-kernel");
  CHECK(result.verdict == mismatch);
  CHECK(result.pinned_kernel == "fancy");
  CHECK(result_of("second-kernel", "option kernel=plain\n" + large).verdict == pass);
}

TEST_CASE("a command that is no worker is refused with the cause", "[run]") {
  CHECK_THROWS_WITH(Isolated({{"/no/such/program"}}), mentions("cannot start '/no/such/program': No such file"));
  CHECK_THROWS_WITH(Isolated({{"sh", "-c", "echo oops >&2; exit 4"}}), mentions("exited with status 4\noops"));
  CHECK_THROWS_WITH(Isolated({{"cat"}}), mentions("a message that the protocol does not allow"));
  CHECK_THROWS_WITH(Isolated({{"yes"}, 1 << 30, Seconds(0.1)}), mentions("no answer within 0.1 s"));
  CHECK_THROWS_AS(Isolated({{test::program("misbehaving-worker"), "unavailable"}}), Unavailable);
}

TEST_CASE("a worker that is slow to start is waited for, unless it only prints", "[run]") {
  int notes = 0;
  const auto noting = [&](std::vector<std::string> command) {
    return WorkerSettings{
        .command = std::move(command), .start_limit = Seconds(600), .on_slow_start = [&] { ++notes; }};
  };
  std::string complaint;
  std::thread other([&] {
    try {
      const Isolated executor({{"yes"}, 1 << 30, Seconds(600)});
    } catch (const InputError& error) {
      complaint = error.what();
    }
  });
  CHECK_NOTHROW(Isolated(noting({"sh", "-c", R"(sleep 3.5; exec "$0")", test::program("misbehaving-worker")})));
  other.join();
  CHECK(notes >= 1);
  CHECK_THAT(complaint, mentions("it prints text without end"));
  CHECK(complaint.size() < 200);
}

TEST_CASE("a message that breaks the protocol is named, and not waited for", "[run]") {
  const test::TemporaryFolder folder;
  // The worker says its piece, and then stays.
  const auto saying = [&](const std::string& bytes) {
    write_file(folder / "bytes", bytes);
    return WorkerSettings{{"sh", "-c", R"(cat "$0"; exec cat 3>&1 >/dev/null)", folder / "bytes"}};
  };
  const auto header = [](std::uint64_t kind, std::uint64_t size) {
    protocol::Encoder encoder;
    encoder.bytes = protocol::frame_mark;
    encoder(kind, size);
    return encoder.bytes;
  };
  CHECK_THROWS_WITH(Isolated(saying(header(1, 1U << 30))), mentions("claims a size of 1073741824 bytes"));
  CHECK_THROWS_WITH(Isolated(saying(header(99, 0))), mentions("an unknown kind of value"));

  const std::string welcome = protocol::frame_of(protocol::Welcome{});
  const std::vector<std::pair<std::string, std::string>> answers{
      {header(6, std::uint64_t{1} << 35), "claims a size of 34359738368 bytes"}, {welcome, "it is no answer to a job"}};
  for (const auto& [answer, cause] : answers) {
    Isolated executor(saying(welcome + answer));
    const Result result = Checker(executor, test::ops(), Seconds(60)).replay(test::parse(tiny));
    CHECK(result.verdict == crash);
    CHECK_THAT(result.message, mentions(cause));
  }
}

TEST_CASE("no worker outlives a harness that is killed, even behind a wrapper", "[run]") {
  const test::TemporaryFolder folder;
  write_file(folder / "case.ulp", "ulphound 1\n" + large);
  const std::string backend =
      fmt::format(R"(sh -c '"{}" hang-and-tell "{}"; true')", test::program("misbehaving-worker"), folder / "pid");
  const auto eventually = [](const auto& holds) {
    for (int i = 0; i < 6000 && !holds(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return holds();
  };
  ChildProcess harness(
      {test::program("ulphound"), "run", folder / "case.ulp", "--case-timeout", "1h", "--backend", backend});
  int pid = 0;
  REQUIRE(eventually([&] { return static_cast<bool>(std::ifstream(folder / "pid") >> pid); }));
  // A zombie has no command line.
  const auto is_running = [&] { return std::ifstream(fmt::format("/proc/{}/cmdline", pid)).get() != EOF; };
  REQUIRE(is_running());
  harness.finish();
  CHECK(eventually([&] { return !is_running(); }));
}
