// A whole backend. It is given a graph, and not one node, so that it can fuse: here, a relu into the op before it.
#include <ulphound/backend/worker.hpp>

namespace {

using ulphound::f32;
using ulphound::Graph;
using ulphound::Index;
using ulphound::Node;

class Fusing : public ulphound::Backend {
 public:
  ulphound::Identity start(const ulphound::Options& /*options*/) override {
    return {.name = "fusing", .version = "1.0", .options = {fuse_}};
  }

  ulphound::Support support() override { return {signatures_}; }

  void run(ulphound::Run& run) override {
    const Graph& graph = run.graph();
    for (const Node& node : graph.nodes) refuse_if_unknown(graph, node);
    for (Index index = 0; index < std::ssize(graph.nodes); ++index) {
      if (graph.nodes[index].is_leaf()) continue;
      const bool fuses = run.choice(fuse_) == 0 && feeds_only_a_relu(graph, index);
      run.announce({graph.nodes[index].op, fuses ? "with_relu" : "plain",
                    fuses ? ulphound::Ints{index, index + 1} : ulphound::Ints{index}});
      compute(run, graph.nodes[index], fuses ? &graph.nodes[index + 1] : nullptr);
      if (fuses) ++index;
    }
  }

 private:
  /// A few cases lie outside what `support` lists.
  void refuse_if_unknown(const Graph& graph, const Node& node) const {
    const auto admits = [&](const auto& signature) {
      return signature.admits(graph, node, graph.type(node.result()).dtype);
    };
    if (!node.is_leaf() && std::ranges::none_of(signatures_, admits)) ulphound::unsupported("no such {}", node.op);
    if (graph.values[node.result()].layout.is_blocked()) ulphound::unsupported("no blocked layouts");
  }

  static bool feeds_only_a_relu(const Graph& graph, Index index) {
    const ulphound::ValueId result = graph.nodes[index].result();
    return index + 1 < std::ssize(graph.nodes) && graph.nodes[index + 1].op == "relu" &&
           graph.nodes[index + 1].operands[0] == result && graph.is_hidden(result) && graph.use_count(result) == 1;
  }

  /// The element of a tensor, by its own strides, that broadcasts to element `index` of `shape`.
  static float& element(const ulphound::TensorView& tensor, const ulphound::Shape& shape, Index index) {
    Index offset = 0;
    for (Index back = 1; back <= tensor.type.rank(); index /= shape.end()[-back++]) {
      if (tensor.type.shape.end()[-back] > 1) offset += index % shape.end()[-back] * tensor.layout.strides.end()[-back];
    }
    return static_cast<float*>(tensor.data)[offset];
  }

  static void compute(ulphound::Run& run, const Node& node, const Node* relu) {
    const ulphound::TensorView a = run.tensor(node.operands.front());
    const ulphound::TensorView b = run.tensor(node.operands.back());
    const ulphound::TensorView y = run.tensor(relu == nullptr ? node.result() : relu->result());
    const bool adds = node.op == "add";
    const bool multiplies = node.op == "mul";
    const bool rectifies = node.op == "relu" || relu != nullptr;
    for (Index i = 0; i < y.type.count(); ++i) {
      float value = element(a, y.type.shape, i);
      if (adds) value += element(b, y.type.shape, i);
      if (multiplies) value *= element(b, y.type.shape, i);
      element(y, y.type.shape, i) = rectifies && value < 0 ? 0 : value;
    }
  }

  const ulphound::OptionSpec fuse_{"fuse", {"1", "0"}};
  const std::vector<ulphound::Signature> signatures_{
      {"add", {{f32}}, {f32}}, {"mul", {{f32}}, {f32}}, {"relu", {{f32}}, {f32}}};
};

}  // namespace

ULPHOUND_WORKER(Fusing)
