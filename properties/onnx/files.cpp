// The commands that read and write models.
#include <nlohmann/json.hpp>

#include "support/support.hpp"
#include "ulphound/onnx/export.hpp"
#include "ulphound/onnx/recorded.hpp"

namespace ulphound::onnx {
namespace {

using test::command;
using test::misbehaving;

constexpr const char* network = R"(
  x: f32[1,2,6,6] = input(fill=normal)
  w: f32[3,2,3,3] = constant(fill=normal, seed=1)
  first = conv(x, w)
  second = relu(first)
  y = reduce_mean(second, axes=[2,3])
  output y
)";

Model model_of(const std::string& statements) { return export_model(test::parse(statements).graph, test::ops()); }

void write_tensor(const std::string& file, const Tensor& tensor) {
  detail::proto::TensorProto message;
  detail::to_proto(tensor, message);
  write_file(file, message.SerializeAsString());
}

}  // namespace

TEST_CASE("export writes a model that runs, and says what it drops or cannot write", "[onnx]") {
  const test::TemporaryFolder folder;
  const auto exported = [&](const std::string& statements) {
    write_file(folder / "case.ulp", "ulphound 1\n" + statements);
    return command({"export", folder / "case.ulp", "--to", "onnx", "-o", folder / "case.onnx"});
  };
  CHECK(exported(network).status == 0);
  CHECK_THAT(command({"run", folder / "case.onnx"}).out, mentions("pass in eigen"));
  CHECK_THAT(exported("x: f32[2][3] = input(data=1)\ny = relu(x)\noutput y").err, mentions("ONNX has no layouts"));
  const test::Output refused =
      exported("x: f32[1,1,2] = input(data=1)\ny = conv_grad_weight(x, x, kernel_shape=[1])\noutput y");
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, mentions("y = conv_grad_weight(...): ONNX has no such op"));
}

TEST_CASE("run names a model's first wrong node, and shrink keeps only that", "[onnx]") {
  const test::TemporaryFolder folder;
  write_file(folder / "net.onnx", encode_model(model_of(network)));
  const test::Output ran = command({"run", folder / "net.onnx", "--json", "--backend", misbehaving("wrong")});
  CHECK(ran.status == 1);
  const nlohmann::json result = nlohmann::json::parse(ran.out)["results"][0];
  CHECK(result["verdict"] == "mismatch");
  CHECK(result["node"] == "node 'second' (Relu)");

  const test::Output shrunk =
      command({"shrink", folder / "net.onnx", "--json", "--backend", misbehaving("wrong"), "-o", folder / "small.ulp"});
  CHECK(nlohmann::json::parse(shrunk.out)["ops"] == 1);
  CHECK(nlohmann::json::parse(shrunk.out)["elements"] == 5);
  CHECK(command({"run", folder / "small.ulp", "--backend", misbehaving("wrong")}).status == 1);
}

TEST_CASE("a fault that needs fusion shows in a model", "[onnx]") {
  const test::TemporaryFolder folder;
  write_file(folder / "block.onnx", encode_model(model_of(R"(
    x: f32[1,2,4,4] = input(fill=normal)
    w: f32[2,2,1,1] = constant(fill=normal, seed=1)
    product = conv(x, w)
    sum = add(product, x)
    y = relu(sum)
    output y
  )")));
  const std::string faulty = fmt::format("'{}' post-op-order", test::program("ulphound-faulty"));
  CHECK_THAT(command({"run", folder / "block.onnx", "--backend", faulty}).out,
             mentions("node 'y' (Relu), when run with node 'product' (Conv) and node 'sum' (Add)"));
}

TEST_CASE("a read before a buffer of whole pages shrinks to a small one", "[onnx]") {
  const test::TemporaryFolder folder;
  write_file(folder / "net.onnx", encode_model(model_of("x: f32[16384] = input(data=1)\ny = relu(x)\noutput y")));
  const test::Output shrunk =
      command({"shrink", folder / "net.onnx", "--json", "--backend", misbehaving("read-before")});
  CHECK(nlohmann::json::parse(shrunk.out)["elements"] == 5);
}

TEST_CASE("a mask that the contract leaves undefined is tried again with finite numbers", "[onnx]") {
  const test::TemporaryFolder folder;
  write_file(folder / "net.onnx", encode_model(model_of(R"(
    scores: f32[2] = input(data=[1,-1])
    mask: f32[2] = constant(data=[0,-3.4028235e38])
    y = add(scores, mask)
    output y
  )")));
  CHECK_THAT(command({"run", folder / "net.onnx"}).out, mentions("pass in eigen"));
}

TEST_CASE("nodes that a backend lacks are left to the reference", "[onnx]") {
  const test::TemporaryFolder folder;
  Model model = model_of(network);
  model.nodes[1].op = "Abs";  // The worker has no deed for a relu.
  write_file(folder / "net.onnx", encode_model(model));
  const auto run = [&](const std::string& deed) {
    return nlohmann::json::parse(
        command({"run", folder / "net.onnx", "--json", "--backend", misbehaving(deed)}).out)["results"][0];
  };
  const nlohmann::json partly = run("refuse-conv");
  CHECK(partly["verdict"] == "pass");
  CHECK(partly["nodes_run"] == 2);
  CHECK(partly["left_to_reference"] == nlohmann::json{{"conv", 1}});
  CHECK(run("refuse")["verdict"] == "unsupported");
  for (const char* deed : {"refuse-conv", "refuse"})
    CHECK(command({"run", folder / "net.onnx", "--backend", misbehaving(deed)}).status == 3);
}

TEST_CASE("shrink does not replace a model, and a campaign around one holds none of its weights", "[onnx]") {
  const test::TemporaryFolder folder;
  const std::string model = encode_model(model_of(R"(
    x: f32[6] = input(fill=normal)
    w: f32[6] = constant(data=[0.7654321, 1.7654321, 2.7654321, 3.7654321, 0.7654321, 1.7654321])
    t = mul(x, w)
    y = relu(t)
    output y
  )"));
  write_file(folder / "net.onnx", model);
  CHECK(command({"shrink", folder / "net.onnx", "--backend", misbehaving("wrong"), "-o", folder / "net.onnx"}).status ==
        2);
  CHECK(read_file(folder / "net.onnx") == model);

  CHECK(command({"fuzz", "--around", folder / "net.onnx", "--backend", misbehaving("wrong"), "--cases", "50", "--seed",
                 "1", "--out", folder / "out"})
            .status == 1);
  for (const auto& [file, text] : test::contents_under(folder / "out")) {
    INFO(file);
    CHECK(text.find(".76543") == std::string::npos);
  }
}

TEST_CASE("export keeps the dtypes in which an op picks, and names each cast that it must add", "[onnx]") {
  const auto ops_of = [](const std::string& statements) {
    return map_each(model_of(statements + "\noutput y").nodes, std::mem_fn(&ModelNode::op));
  };
  CHECK(ops_of("a: i8[] = input(data=0)\nt = relu(a)\ny: f32[] = clip(t, min=0.0)") ==
        std::vector<std::string>{"Relu", "Clip", "Cast"});
  CHECK(ops_of("a: i64[2] = input(data=1)\ny: f32[2] = max(a, a)") == std::vector<std::string>{"Max", "Cast"});

  const test::TemporaryFolder folder;
  write_file(folder / "mixed.ulp",
             "ulphound 1\na: f16[2] = input(data=1)\nb: f32[2] = input(data=1)\ny = add(a, b)\noutput y");
  CHECK_THAT(command({"export", folder / "mixed.ulp", "--to", "onnx", "-o", folder / "mixed.onnx"}).err,
             mentions("the model casts a to"));
}

TEST_CASE("a model's extents and inputs come from the command line", "[onnx]") {
  const test::TemporaryFolder folder;
  const std::string file = folder / "open.onnx";
  write_file(file, encode_model({13, {{"x", f32, {{"rows", "columns"}}}}, {{"y"}}, {}, {{"Relu", "", {"x"}, {"y"}}}}));
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2), }\n";
  write_file(folder / "x.npy",
             fmt::format("\x93NUMPY\x01{0}{1}{0}{2}12345678", '\0', static_cast<char>(header.size()), header));
  CHECK_THAT(command({"run", "--shape", "rows=2,columns=3", file}).out, mentions("(6 exact"));
  CHECK_THAT(command({"run", file, "--shape", "x=4x2", "--fill", "ramp"}).out, mentions("(8 exact"));
  CHECK_THAT(command({"run", file, "--input", "x=" + folder / "x.npy"}).out, mentions("(2 exact"));
  CHECK_THAT(command({"run", file, "--shape", "rows=2"}).err, mentions("give --shape columns=N"));
  CHECK_THAT(command({"run", file, "--shape", "rows=two"}).err, mentions("--shape rows=two: write batch=2"));
  CHECK_THAT(command({"run", file, "--input", "x=" + file}).err, mentions("this is not a .npy file"));
  write_file(file, read_file(file).substr(0, 40));
  const test::Output cut = command({"run", file});
  CHECK(cut.status == 2);
  CHECK_THAT(cut.err, mentions("open.onnx: this is not an ONNX model, or it is cut short"));
}

TEST_CASE("a model that is cut short anywhere is refused as such", "[onnx]") {
  const std::string whole = encode_model(model_of(network));
  CHECK_NOTHROW(import_model(decode_model(whole), test::ops()));
  for (std::size_t size = 0; size < whole.size(); ++size)
    REQUIRE_THROWS_WITH(import_model(decode_model(whole.substr(0, size)), test::ops()), mentions("cut short"));
  CHECK_THROWS_WITH(decode_model("version https://git-lfs.github.com/spec/v1\n"), mentions("git lfs pull"));
}

TEST_CASE("a model that names huge tensors is refused before they are made", "[onnx]") {
  detail::proto::ModelProto message;
  const auto add_weight = [&] {
    auto& tensor = *message.mutable_graph()->add_initializer();
    detail::to_proto(Tensor({f64, {1}}), tensor);
    tensor.set_dims(0, Index{1} << 28);
    return message.SerializeAsString();
  };
  CHECK_THROWS_WITH(decode_model(add_weight()), mentions("it has 8 bytes of data, but f64[268435456] takes"));
  for (int i = 0; i < 7; ++i) add_weight();
  CHECK_THROWS_WITH(decode_model(add_weight()), mentions("its weights have 2415919104 elements, over the limit"));

  const auto imported = [](Index side, const std::string& op) {
    return import_model({13, {{"x", f32, {{side, side}}}}, {{"y"}}, {}, {{op, "", {"x", "x"}, {"y"}}}}, test::ops());
  };
  CHECK_THROWS_WITH(imported(100000, "Add"), mentions("input 'x': [100000,100000] is over the limit"));
  CHECK_THROWS_WITH(imported(16384, "MatMul"), mentions("node 0 (MatMul): the model takes 4.4e+12 arithmetic steps"));
  CHECK_THROWS_WITH(imported(16384, "Reshape"), mentions("f32[16384,16384] is too large to configure it"));
}

TEST_CASE("external data is read from the model's folder, and from nowhere else", "[onnx]") {
  const test::TemporaryFolder folder;
  write_file(folder / "weights.bin", "..\x05\x06");
  const auto read = [&](const std::string& location, const std::string& offset) {
    detail::proto::ModelProto message;
    auto& tensor = *message.mutable_graph()->add_initializer();
    detail::to_proto(Tensor({u8, {2}}), tensor);
    tensor.set_data_location(detail::proto::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair{"location", location}, std::pair{"offset", offset}}) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return test::values_of(decode_model(message.SerializeAsString(), folder / ".").initializers.at(""));
  };
  CHECK(read("weights.bin", "2") == std::vector<double>{5, 6});
  CHECK_THROWS_WITH(read("weights.bin", "3"), mentions("cannot read 2 bytes at 3"));
  CHECK_THROWS_WITH(read("absent.bin", "0"), mentions("absent.bin, which is missing"));
  CHECK_THROWS_WITH(read("sub/../weights.bin", "0"), mentions("must lie in the model's folder"));
  CHECK_THROWS_WITH(read(folder / "weights.bin", "0"), mentions("must lie in the model's folder"));
}

TEST_CASE("check-onnx fails on a corrupted output, and passes nothing that it cannot judge", "[onnx]") {
  const test::TemporaryFolder folder;
  const std::string output = folder / "test/test_data_set_0/output_0.pb";
  const auto check = [&](const std::string& op, const std::vector<double>& y) {
    write_file(folder / "test/model.onnx",
               encode_model({13, {{"x", f32, {{2}}}}, {{"y"}}, {}, {{op, "", {"x"}, {"y"}}}}));
    write_tensor(folder / "test/test_data_set_0/input_0.pb", test::tensor({f32, {2}}, {4, 9}));
    write_tensor(output, test::tensor({f32, {std::ssize(y)}}, y));
    const test::Output checked = command({"check-onnx", folder / ".", "--json"});
    const nlohmann::json json = nlohmann::json::parse(checked.out);
    return std::vector<int>{checked.status, json["passed"], json["failed"], json["unsupported"]};
  };
  CHECK(check("Sqrt", {2, 3}) == std::vector{0, 1, 0, 0});
  CHECK(check("Sqrt", {2, 3.00001}) == std::vector{1, 0, 1, 0});
  CHECK(check("Sqrt", {2}) == std::vector{1, 0, 1, 0});
  CHECK(check("Det", {2, 3}) == std::vector{3, 0, 0, 1});

  check("Sqrt", {2, 3});
  write_file(output, "damaged");
  CHECK(command({"check-onnx", folder / "test"}).status == 1);
  std::filesystem::remove(output);
  CHECK_THAT(command({"check-onnx", folder / "test"}).out, mentions("error: output_0.pb is missing"));
  CHECK(command({"check-onnx", folder / "test/test_data_set_0"}).status == 2);
}

TEST_CASE("only a test that was copied from a printout is judged to four decimals", "[onnx]") {
  const test::TemporaryFolder folder;
  write_file(folder / "model.onnx", encode_model({13, {{"x", f32, {{1}}}}, {{"y"}}, {}, {{"Sqrt", "", {"x"}, {"y"}}}}));
  const auto verdict = [&](double x, double y) {
    write_tensor(folder / "test_data_set_0/input_0.pb", test::tensor({f32, {1}}, {x}));
    write_tensor(folder / "test_data_set_0/output_0.pb", test::tensor({f32, {1}}, {y}));
    return judge_test(folder / ".", test::ops()).verdict;
  };
  CHECK(verdict(2.0001, 1.4142) == Verdict::pass);
  CHECK(verdict(2.0001, 1.4144) == Verdict::mismatch);
  CHECK(verdict(2.0001, 1.41421) == Verdict::mismatch);
  CHECK(verdict(2, 1.4142) == Verdict::mismatch);
}

}  // namespace ulphound::onnx
