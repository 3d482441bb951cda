// From an ONNX model to a case. The op table drives the mapping, so a new op needs no code here.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/onnx/draft.hpp"
#include "ulphound/onnx/feed.hpp"
#include "ulphound/onnx/folded.hpp"
#include "ulphound/onnx/spelling.hpp"

namespace ulphound::onnx {

struct Imported {
  Case which;
  /// By the name of a value, the node that made it: "node '/fc/Gemm' (Gemm)", or "node 7 (Gemm)" if it has no name.
  std::map<std::string, std::string> origins;
};

namespace detail {

inline std::string node_label(const ModelNode& node, std::size_t index) {
  return node.name.empty() ? fmt::format("node {} ({})", index, node.op)
                           : fmt::format("node '{}' ({})", node.name, node.op);
}

/// Ops of ONNX that are written with others.
inline bool is_rewritten(std::string_view op) { return op == "CastLike" || op == "Dropout"; }

/// Names every op that is lacking at once, each with its first node.
inline void require_ops(const Model& model, const OpTable& ops) {
  std::set<std::string> seen;
  std::vector<std::string> lacking;
  for (std::size_t index = 0; index < model.nodes.size(); ++index) {
    const std::string& op = model.nodes[index].op;
    const bool known =
        is_folded(op) || is_rewritten(op) || (ops.find(our_name(op)) != nullptr && onnx_name(our_name(op)) == op);
    if (!known && seen.insert(op).second) lacking.push_back(node_label(model.nodes[index], index));
  }
  if (!lacking.empty()) throw Lacking(fmt::format("ulphound lacks the op of {}", fmt::join(lacking, ", and of ")));
}

class NodeImporter {
 public:
  NodeImporter(ModelNode from, Index opset, const OpTable& ops, Draft& draft)
      : from_(std::move(from)), opset_(opset), ops_(ops), draft_(draft) {
    for (auto* names : {&from_.inputs, &from_.outputs}) {
      while (!names->empty() && names->back().empty()) names->pop_back();
    }
  }

  void run() {
    require(!from_.outputs.empty(), "it has no output");
    if (is_folded(from_.op)) return add_folded(from_, draft_);
    require(!from_.inputs.empty() && !from_.inputs[0].empty(), "it has no input");
    if (is_rewritten(from_.op)) rewrite();
    const Op& op = ops_.at(our_name(from_.op));
    node_.op = op.name;
    modernise();
    const std::optional<DType> dtype = result_dtype();
    read_inputs(op);
    if (op.name == "cast") saturate(*dtype);
    read_attributes(op);
    draft_.add_node(std::move(node_), from_.outputs, dtype);
  }

 private:
  const Type& input(std::size_t slot) const {
    require(slot < from_.inputs.size(), "input {} is missing", slot + 1);
    return draft_.type(draft_.find(from_.inputs[slot]));
  }

  Index take_integer(const std::string& name, Index fallback) {
    fallback = integer_attribute(from_, name, fallback);
    from_.attributes.erase(name);
    return fallback;
  }

  void rewrite() {
    if (from_.op == "CastLike") {
      from_.attributes["to"] = code_of(input(1).dtype);
      from_.op = "Cast";
    } else {
      const bool trains = from_.inputs.size() > 2 && folded_number(from_, 2, draft_) != 0;
      require(!trains, "ulphound has it only outside training");
      if (from_.outputs.size() > 1)
        draft_.add_leaf(from_.outputs[1], {boolean, Shape(input(0).shape)}, tensor_of(Index{1}, boolean));
      from_ = {"Identity", from_.name, from_.inputs, {from_.outputs[0]}};
    }
    from_.inputs.resize(1);
  }

  /// Brings a node of an older opset up to date.
  void modernise() {
    const std::string& op = node_.op;
    require(opset_ >= unchanged_since(op), "it changed in opset {}, and the model has opset {}", unchanged_since(op),
            opset_);
    if ((op == "softmax" || op == "log_softmax") && opset_ < 13) {
      const Shape& x = input(0).shape;
      const Index axis = resolve_axis(take_integer("axis", 1), std::ssize(x));
      require(element_count(std::span(x).subspan(axis + 1)) == 1,
              "before opset 13 it spanned several axes, and the model has opset {}", opset_);
      from_.attributes["axis"] = axis;
    } else if (op == "split" && from_.inputs.size() == 1 && !from_.attributes.contains("split")) {
      from_.attributes.try_emplace("num_outputs", std::ssize(from_.outputs));
    } else if (op == "pad" && from_.attributes.contains("value")) {
      from_.attributes["constant_value"] = from_.attributes.extract("value").mapped();
    } else if (op == "batch_norm" && opset_ < 14) {
      require(from_.outputs.size() == 1, "its training form changed in opset 14, and the model has opset {}", opset_);
    }
  }

  /// A case states as the result's type what ONNX states in an attribute, or by a rule of the op's own.
  std::optional<DType> result_dtype() {
    const std::string& op = node_.op;
    if (op == "cast") return dtype_of(take_integer("to", 0), "its target");
    if (const Index code = take_integer("output_dtype", 0); code != 0) return dtype_of(code, "its result");
    if (op == "rms_norm") return input(1).dtype;
    if (op == "pow") return input(0).dtype;
    return std::nullopt;
  }

  void read_inputs(const Op& op) {
    for (std::size_t slot = 0; slot < from_.inputs.size(); ++slot) {
      const std::string& name = from_.inputs[slot];
      const std::string_view attribute = configuring_input(op.name, slot);
      if (attribute.empty()) {
        node_.operands.push_back(name.empty() ? omitted : draft_.find(name));
      } else if (!name.empty() && (attribute != "roi" || op.attribute("roi") != nullptr)) {
        configure(std::string(attribute), draft_.fold(draft_.find(name)));
      }
    }
  }

  void configure(const std::string& name, const Tensor& tensor) {
    Ints integers;
    std::vector<double> reals;
    for (Index i = 0; i < tensor.count(); ++i) {
      reals.push_back(tensor.real(i));
      integers.push_back(is_float(tensor.type.dtype) ? truncated(tensor.real(i)) : tensor.integer(i));
    }
    const bool real = is_float(tensor.type.dtype) && name != "depth";
    if (is_one_number(name)) {
      require(tensor.count() == 1, "{} must be one number, not {}", name, to_string(tensor.type));
      from_.attributes[name] = real ? Attribute(reals[0]) : Attribute(integers[0]);
    } else if (tensor.count() > 0 || node_.op != "resize") {  // Resize takes an empty tensor for an omitted one.
      from_.attributes[name] = real ? Attribute(reals) : Attribute(integers);
    }
  }

  /// ONNX's cast to an 8-bit float saturates unless told not to. In a case, that is a clip.
  void saturate(DType target) {
    if (take_integer("saturate", 1) == 0 || (target != f8e4m3 && target != f8e5m2)) return;
    const double max = format_of(target).max;
    const DType wide = input(0).dtype == f64 ? f64 : f32;
    node_.operands = {draft_.add_node({"clip", node_.operands, {}, {{"min", -max}, {"max", max}}, {}}, {""}, wide)};
  }

  void read_attributes(const Op& op) {
    for (const auto& [onnx_name, value] : from_.attributes) {
      const AttributeSpec* spec = op.attribute(snake_case(onnx_name));
      if (spec == nullptr) {
        require(is_idle(onnx_name, value), "{} lacks the attribute {}", op.name, onnx_name);
      } else if (value != spec->fallback) {
        node_.attributes[spec->name] = value;
      }
    }
  }

  ModelNode from_;
  Index opset_;
  const OpTable& ops_;
  Draft& draft_;
  Node node_;
};

}  // namespace detail

/// Throws Lacking for a node that cannot be imported, and InputError for a feed that does not fit.
inline Imported import_model(const Model& model, const OpTable& ops, const Feed& feed = {}) {
  detail::require_ops(model, ops);
  const detail::Feeder feeder(model, feed);
  detail::Draft draft(ops);
  Graph& graph = draft.graph();
  for (const Port& input : model.inputs) {
    auto [type, data] = feeder(input);
    draft.add_leaf(input.name, type, std::move(data), "input");
  }
  for (const auto& [name, tensor] : model.initializers) {
    if (!draft.has(name)) draft.add_leaf(name, tensor.type, tensor);
  }

  Imported imported;
  for (std::size_t index = 0; index < model.nodes.size(); ++index) {
    const std::string label = detail::node_label(model.nodes[index], index);
    const std::size_t first = graph.values.size();
    try {
      detail::NodeImporter(model.nodes[index], model.opset, ops, draft).run();
    } catch (const InputError& error) {
      throw Lacking(fmt::format("{}: {}", label, error.what()));
    }
    for (std::size_t id = first; id < graph.values.size(); ++id) imported.origins[graph.values[id].name] = label;
  }

  for (const Port& output : model.outputs) {
    require(draft.has(output.name), "nothing makes the output '{}'", output.name);
    const ValueId id = draft.find(output.name);
    if (!graph.is_output(id)) graph.outputs.push_back(id);
  }
  prune(graph);
  validate(graph, ops);
  imported.which.graph = std::move(graph);
  return imported;
}

}  // namespace ulphound::onnx
