// Backend `cudnn-plan`: what it plans, what it refuses, and what it checks.
#include "ulphound/util/files.hpp"
#include "workers.hpp"

namespace ulphound::test::cudnn {

TEST_CASE("an f32 dilated convolution is planned, and is never a pass", "[cudnn]") {
  const Result result = planner().first_choice(dilated_convolution);
  CHECK(result.verdict == Verdict::unchecked);
  CHECK(primitives_of(result) == std::vector<std::string>{"convolution"});
}

TEST_CASE("each engine can be asked for by name, and its notes choose its contract", "[cudnn]") {
  std::set<std::string> contracts;
  for (const std::string& engine : planner().first_choice(dilated_convolution).alternatives()) {
    const Result result = planner().first_choice("option kernel=" + engine + "\n" + dilated_convolution);
    REQUIRE(result.verdict == Verdict::unchecked);
    CHECK(result.steps.back().kernel == engine);
    contracts.insert(result.steps.back().contract);
  }
  CHECK(contracts == std::set<std::string>{"f16 operands", "ordinary", "strict NaN", "tensor cores"});
  CHECK(planner().first_choice("option kernel=eng999\n" + dilated_convolution).verdict == Verdict::unsupported);
}

TEST_CASE("hidden values join a convolution's epilogue, and outputs do not", "[cudnn]") {
  const std::string graph = R"(x: f32[2,8,5,5] = input(fill=small)
w: f32[8,8,3,3] = input(fill=small)
b: f32[8,1,1] = input(fill=small)
t = conv(x, w)
u = add(t, b)
y = relu(u)
)";
  CHECK(main_steps(planner().first_choice(graph + "output y")).at(0).nodes == Ints{3, 4, 5});
  if (emulator() == nullptr) return;
  CHECK(main_steps(planner().first_choice(graph + "output y, u")).at(0).nodes == Ints{3, 4});
  CHECK(main_steps(planner().first_choice(graph + "output y, t")).at(1).nodes == Ints{4, 5});
}

TEST_CASE("what cuDNN lacks is unsupported, with the cause", "[cudnn]") {
  const auto refuses = [](const std::string& a, const std::string& b, const std::string& op, const std::string& cause) {
    const Result result =
        planner().first_choice(fmt::format("a: {} = input(data=1)\nb: {} = input(data=1)\ny = {}\noutput y", a, b, op));
    CHECK(result.verdict == Verdict::unsupported);
    CHECK_THAT(result.message, mentions(cause));
  };
  refuses("u8[1,1,2,2]", "f32[1,1,1,1]", "conv(a, b)", "no engine for this convolution on u8[1,1,2,2][4,4,2,1], f32");
  refuses("f32[1,1,4]", "f32[2,1,2][8,8,2]", "conv(a, b)", "CUDNN_STATUS_BAD_PARAM");
  refuses("f32[1,1,2][2,2,-1]+1", "f32[1,1,1]", "conv(a, b)", "f32[1,1,2][2,2,-1]");
  refuses("f32[1,8,2][aBc8b]", "f32[1,8,1]", "conv(a, b)", "blocked layout of a");
  refuses("f32[0]", "f32[0]", "add(a, b)", "no empty tensor");
  refuses("i32[2]", "i32[2]", "add(a, b)", "no i32 in add");
  refuses("f32[2]", "f32[2]", "pow(a, b)", "has no pow");
  refuses("f32[1]", "f32[2,2000]", "div(a, b)", "broadcasts only the second operand");
  refuses("f32[2,3]", "f32[2,3][1,2]", "add(a, b)", "not documented for");
  refuses("f16[1,4,1,8]", "f16[1,2,3,8]", "attention(a, b, b, is_causal=1)", "one query with grouped heads");
  refuses("f16[1,2,3,8]", "f16[1,2,1,8]", "attention(a, b, b)", "a single key");
  refuses("f16[1,2,8]", "f16[1,2,8]", "varlen_attention(a, b, b, k_lengths=[1])", "a single key");
  refuses("f16[1,4,8]", "f16[3,2,8]", "varlen_attention(a, b, b, k_lengths=[3], is_causal=1, window=2)",
          "one query with grouped heads");
  refuses("f16[1,2,3,8]", "f16[1,2,3,8][96,48,16,2]", "attention(a, b, b)", "front end refuses this attention");
  refuses("f16[1,2,8,16][256,128,16,1]+1", "f16[1,2,8,16]", "attention(a, b, b)", "aligned to 16 bytes");
  refuses("f16[1,2,8,16]", "bf16[1,2,8,16]", "attention(a, b, b)", "of one dtype");
  refuses("f16[3,2,8]", "f32[2]", "varlen_attention(a, a, a, b, k_lengths=[3], q_lengths=[3])", "no sinks");
  refuses("f32[2]", "f32[]", "leaky_relu(a, alpha=2)", "wrong for a slope over 1");
  refuses("f32[2,3,4]", "f32[]", "reduce_sum(a, axes=[0,2])", "only rows, columns or all");
  refuses("f8e4m3[2,32]", "f32[2,2]", "scaled_matmul(a, a, b, b, block_size=16)", "at most one scale for each row");
  refuses("f32[1,1,5]", "f32[]", "max_pool(a, kernel_shape=[2], dilations=[2])", "no dilated pooling");
}

TEST_CASE("a campaign draws attention again until its shapes suit cuDNN", "[cudnn]") {
  if (emulator() == nullptr) return;
  const TemporaryFolder folder;
  const Output output = command({"fuzz", "--backend", built("ulphound-cudnn-plan"), "--ops", "attention", "--nodes",
                                 "1", "--effort", "0", "--cases", "12", "--seed", "1", "--out", folder / "out"});
  INFO(output.out << output.err);
  CHECK(output.status == 0);
  CHECK_THAT(read_file(folder / "out/campaign.json"), !mentions("multiple of N") && !mentions("past keys"));
}

TEST_CASE("a result of another shape than cuDNN's is a mismatch", "[cudnn]") {
  // As if our own inference were off by one.
  const auto with_one_more = [](const std::string& op) {
    Job job{parse("x: f32[1,1,9,9] = input(data=1)\nw: f32[1,1,3,3] = input(data=1)\ny = " + op + "\noutput y").graph};
    job.leaves = leaf_tensors(job.graph);
    CHECK(planner().executor.execute(job, {}).verdict == Verdict::unchecked);
    ++job.graph.values[job.graph.outputs[0]].type.shape[3];
    const Reply reply = planner().executor.execute(job, {});
    CHECK(reply.verdict == Verdict::mismatch);
    return reply.message;
  };
  CHECK_THAT(with_one_more("conv(x, w, dilations=[1,2])"), mentions("7x5 places in cuDNN, and 7x6 in the case"));
  CHECK_THAT(with_one_more("conv_transpose(x, w)"), mentions("9x10 places in cuDNN, and 9x9 in the case"));
  CHECK_THAT(with_one_more("conv_grad_input(x, w, input_shape=[1,1,11,11])"), mentions("9x10 places in cuDNN"));
  CHECK_THAT(with_one_more("conv_grad_weight(x, w, kernel_shape=[7,7])"), mentions("3x2 places in cuDNN"));
  CHECK_THAT(with_one_more("max_pool(x, kernel_shape=[2,2], strides=[2,2], ceil_mode=1)"),
             mentions("5x5 places in cuDNN, and 5x6 in the case"));
}

TEST_CASE("a window that ceil_mode drops is dropped for cuDNN too", "[cudnn]") {
  const std::string pool =
      "x: f32[1,2,4] = input(fill=ramp)\ny = max_pool(x, kernel_shape=[2], strides=[2], pads=[0,2], "
      "ceil_mode=1)\noutput y";
  CHECK(planner().first_choice(pool).verdict == Verdict::unchecked);
}

TEST_CASE("a device description comes from a file, and one that plans nothing is an error", "[cudnn]") {
  const TemporaryFolder folder;
  const std::vector<std::string> with_file{built("ulphound-cudnn-plan"), "--device", folder / "device.json"};
  const auto complaint = [&] {
    const Output output = command(
        {"fuzz", "--cases", "1", "--out", folder / "out", "--backend", fmt::format("{}", fmt::join(with_file, " "))});
    CHECK(output.status == 2);
    return output.err;
  };
  CHECK_THAT(complaint(), mentions("cannot read a device description"));

  std::string description = read_file(ULPHOUND_SOURCE_DIR "/backends/cudnn/h100.json");
  write_file(folder / "device.json", description);
  CHECK(Worker(with_file).first_choice(dilated_convolution).verdict == Verdict::unchecked);

  for (const std::string& bad :
       {description.replace(description.find("900,"), 3, "100"), std::string("{}"), std::string("H100")}) {
    write_file(folder / "device.json", bad);
    CHECK_THAT(complaint(), mentions("plans nothing for a plain f32 convolution"));
  }
}

TEST_CASE("generated kernels can be compiled with no device", "[cudnn]") {
  if (emulator() == nullptr) return;
  const Worker compiling({built("ulphound-cudnn-plan"), "--compile"});
  const Result result = compiling.first_choice("x: f32[8] = input(data=1)\ny = exp(x)\noutput y");
  CHECK(result.verdict == Verdict::unchecked);
  CHECK_THAT(result.message, mentions("compiled"));
}

TEST_CASE("the saved faults of cuDNN 9.19.0 still show", "[cudnn]") {
  if (emulator() == nullptr || planner().checker.identity().version != "9.19.0") return;
  for (const auto& file : std::filesystem::directory_iterator(ULPHOUND_SOURCE_DIR "/fuzz/ledgers/cudnn-plan")) {
    const Output output = command({"run", file.path(), "--backend", built("ulphound-cudnn-plan") + " --compile"});
    INFO(output.out << output.err);
    CHECK(output.status == 1);
  }
}

}  // namespace ulphound::test::cudnn
