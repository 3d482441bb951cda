// Importing models: folding, old opsets, open extents and refusals.
#include "ulphound/onnx/import.hpp"

#include "support/support.hpp"

using namespace ulphound;
using namespace ulphound::onnx;

namespace {

using Extents = std::vector<Extent>;

Model model_of(Index opset, Extents x, std::vector<ModelNode> nodes) {
  return {opset, {{"x", f32, std::move(x)}}, {{"y"}}, {}, std::move(nodes)};
}

ModelNode constant(const std::string& name, const Attribute& value) {
  return {"Constant", "", {}, {name}, {{"value_ints", value}}};
}

Case imported(const Model& model, const Feed& feed = {}) { return import_model(model, test::ops(), feed).which; }

std::vector<double> result_of(const Case& which) {
  return test::values_of(reference_values(which.graph, test::ops())[which.graph.outputs[0]]);
}

}  // namespace

TEST_CASE("an exporter's arithmetic on shapes is folded away", "[onnx]") {
  const Model model = model_of(17, {"batch", 3, 4},
                               {{"Shape", "", {"x"}, {"shape"}},
                                constant("zero", Index{0}),
                                constant("front", Ints{0}),
                                constant("rest", Ints{-1}),
                                {"Gather", "", {"shape", "zero"}, {"n"}},
                                {"Unsqueeze", "", {"n", "front"}, {"ns"}},
                                {"Concat", "", {"ns", "rest"}, {"flat"}, {{"axis", Index{0}}}},
                                {"Reshape", "", {"x", "flat"}, {"y"}}});
  const Case which = imported(model, {{{"batch", {5}}}});
  CHECK(which.graph.op_count() == 1);
  CHECK_THAT(test::text_of(which), mentions("y = reshape(x, shape=[5,-1])"));
}

TEST_CASE("ranges, sizes and constants of a shape become constants", "[onnx]") {
  ModelNode tens{"ConstantOfShape", "", {"shape"}, {"tens"}, {}, test::tensor({i64, {1}}, {10})};
  const Case which = imported(model_of(13, {3},
                                       {{"Shape", "", {"x"}, {"shape"}},
                                        {"Size", "", {"x"}, {"size"}},
                                        constant("zero", Index{0}),
                                        constant("down", Index{-1}),
                                        {"Range", "", {"size", "zero", "down"}, {"range"}},
                                        tens,
                                        {"Add", "", {"range", "tens"}, {"y"}}}));
  CHECK(result_of(which) == std::vector<double>{13, 12, 11});
}

TEST_CASE("open extents come from the feed, and a missing one is named", "[onnx]") {
  const Model model = model_of(13, {"n", "n", 2}, {{"Relu", "", {"x"}, {"y"}}});
  CHECK(imported(model, {{{"n", {4}}}}).graph.shape(0) == Shape{4, 4, 2});
  CHECK(imported(model, {{{"x", {3, 3, 2}}}}).graph.shape(0) == Shape{3, 3, 2});
  CHECK(result_of(imported(model, {{}, {{"x", test::tensor({f32, {1, 1, 2}}, {-1, 7})}}})) ==
        std::vector<double>{0, 7});
  CHECK_THROWS_WITH(imported(model), mentions("input 'x' is f32[n,n,2]: give --shape n=N"));
  CHECK_THROWS_WITH(imported(model, {{{"m", {4}}}}), mentions("unknown symbolic extent 'm'"));
  CHECK_THROWS_WITH(imported(model, {{{"x", {3, 4, 2}}}}), mentions("n is 3 already"));
  CHECK_THROWS_WITH(imported(model, {{}, {{"x", Tensor({f64, {1, 1, 2}})}}}), mentions("not f64[1,1,2]"));
}

TEST_CASE("a fill never stands for a shape", "[onnx]") {
  Model model = model_of(13, {6}, {{"Reshape", "", {"x", "to"}, {"y"}}});
  model.inputs.push_back({"to", i64, Extents{2}});
  CHECK_THROWS_WITH(imported(model), mentions("give --input to=FILE.npy"));
  CHECK_THAT(test::text_of(imported(model, {{}, {{"to", test::tensor({i64, {2}}, {3, 2})}}})), mentions("shape=[3,2]"));
}

TEST_CASE("an older opset is read only where the op is unchanged", "[onnx]") {
  const auto softmax = [](Index opset, Attributes attributes) {
    return imported(model_of(opset, {2, 3, 4}, {{"Softmax", "s", {"x"}, {"y"}, std::move(attributes)}}));
  };
  CHECK_THAT(test::text_of(softmax(11, {{"axis", Index{2}}})), mentions("softmax(x, axis=2)"));
  CHECK_THAT(test::text_of(softmax(13, {})), mentions("softmax(x)"));
  CHECK_THROWS_WITH(softmax(11, {}), mentions("node 's' (Softmax): before opset 13"));
  const Case squeezed = imported(model_of(11, {1, 3}, {{"Squeeze", "", {"x"}, {"y"}, {{"axes", Ints{0}}}}}));
  CHECK(squeezed.graph.shape(squeezed.graph.outputs[0]) == Shape{3});
}

TEST_CASE("a cast to an 8-bit float saturates unless told not to", "[onnx]") {
  const auto cast = [](Index saturate) {
    const Model model = model_of(19, {1}, {{"Cast", "", {"x"}, {"y"}, {{"to", Index{19}}, {"saturate", saturate}}}});
    return result_of(imported(model, {{}, {{"x", test::tensor({f32, {1}}, {1e6})}}}))[0];
  };
  CHECK(cast(1) == 57344);
  CHECK(cast(0) == infinity);
}

TEST_CASE("sums, triangles and idle casts are written with other ops", "[onnx]") {
  const auto result = [](std::vector<ModelNode> nodes) {
    const Feed feed{{}, {{"x", test::tensor({f32, {2, 3}}, {1, 2, 3, 4, 5, 6})}}};
    return result_of(imported(model_of(14, {2, 3}, std::move(nodes)), feed));
  };
  CHECK(result({{"Sum", "", {"x", "x", "x"}, {"y"}}}) == std::vector<double>{3, 6, 9, 12, 15, 18});
  CHECK(result({constant("k", Index{1}), {"Trilu", "", {"x", "k"}, {"y"}}}) == std::vector<double>{0, 2, 3, 0, 0, 6});
  CHECK(result({{"Trilu", "", {"x"}, {"y"}, {{"upper", Index{0}}}}}) == std::vector<double>{1, 0, 0, 4, 5, 0});
  CHECK_THAT(test::text_of(imported(model_of(15, {2}, {{"CastLike", "", {"x", "x"}, {"y"}}}))),
             mentions("identity(x)"));
}

TEST_CASE("a resize that keeps the aspect ratio gets plain sizes", "[onnx]") {
  const auto shape = [](const std::string& policy, const Ints& sizes) {
    const ModelNode resize{"Resize", "", {"x", "", "", "sizes"}, {"y"}, {{"keep_aspect_ratio_policy", policy}}};
    const Graph graph = imported(model_of(18, {2, 4}, {constant("sizes", sizes), resize})).graph;
    return graph.shape(graph.outputs[0]);
  };
  CHECK(shape("not_larger", {3, 12}) == Shape{3, 6});
  CHECK(shape("not_smaller", {3, 12}) == Shape{6, 12});
  CHECK_THROWS_WITH(shape("not_smaller", {1, 3}), mentions("rounds a size"));
}

TEST_CASE("what ulphound lacks is named, with its node", "[onnx]") {
  const Model model =
      model_of(13, {2, 2}, {{"Det", "/head/Det", {"x"}, {"t"}}, {"com.example.Relu", "", {"t"}, {"y"}}});
  CHECK_THROWS_WITH(imported(model),
                    "ulphound lacks the op of node '/head/Det' (Det), and of node 1 (com.example.Relu)");
  CHECK_THROWS_WITH(imported(model_of(6, {2}, {{"Add", "sum", {"x", "x"}, {"y"}, {{"axis", Index{0}}}}})),
                    "node 'sum' (Add): add lacks the attribute axis");
  CHECK_THROWS_WITH(imported(model_of(13, {2}, {{"Relu", "", {"z"}, {"y"}}})), mentions("nothing before it makes 'z'"));
}

TEST_CASE("any names give a case that reads back", "[onnx]") {
  const Case which = imported(model_of(13, {2},
                                       {{"Relu", "", {"x"}, {"/a/b:0"}},
                                        {"Relu", "", {"/a/b:0"}, {"a.b.0"}},
                                        {"Relu", "", {"a.b.0"}, {"12"}},
                                        {"Relu", "", {"12"}, {"_"}},
                                        {"Dropout", "", {"_"}, {"y"}}}));
  const std::string text = test::text_of(which);
  CHECK_THAT(text, mentions("a.b.0.2 = relu(a.b.0)"));
  CHECK(test::parse(text) == which);
}
