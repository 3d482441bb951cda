// What a model leaves open: its symbolic extents, and the values of its inputs.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ulphound/onnx/model.hpp"

namespace ulphound::onnx {

struct Feed {
  /// By name: the one extent of a symbol, or the whole shape of an input.
  std::map<std::string, Shape> shapes;
  std::map<std::string, Tensor> tensors;
  /// For the other inputs, unless the model has a default.
  Fill fill{Fill::Kind::normal};
};

namespace detail {

inline std::string type_text(const Port& port) {
  std::vector<std::string> extents;
  for (const Extent& extent : port.shape.value_or(std::vector<Extent>{"..."})) {
    const auto* symbol = std::get_if<std::string>(&extent);
    extents.push_back(symbol == nullptr ? std::to_string(std::get<Index>(extent)) : symbol->empty() ? "?" : *symbol);
  }
  return fmt::format("{}[{}]", name_of(port.dtype), fmt::join(extents, ","));
}

/// Gives each input of a model its type and its data.
class Feeder {
 public:
  Feeder(const Model& model, const Feed& feed) : model_(model), feed_(feed) {
    std::vector<std::string> inputs;
    std::vector<std::string> symbols;
    for (const Port& input : model.inputs) {
      inputs.push_back(input.name);
      for (const Extent& extent : input.shape.value_or(std::vector<Extent>())) {
        const auto* symbol = std::get_if<std::string>(&extent);
        if (symbol != nullptr && !symbol->empty() && !contains(symbols, *symbol)) symbols.push_back(*symbol);
      }
    }
    for (const auto& [name, tensor] : feed.tensors) {
      if (!contains(inputs, name)) throw InputError(unknown_name("input", name, inputs));
    }
    for (const auto& [name, shape] : feed.shapes) {
      if (contains(inputs, name)) continue;
      if (!contains(symbols, name)) throw InputError(unknown_name("symbolic extent", name, symbols));
      require(shape.size() == 1, "the extent '{}' is one number, not {}", name, to_string(shape));
      extents_[name] = shape[0];
    }
    for (const Port& input : model.inputs) {
      const Tensor* tensor = given(input);
      if (tensor != nullptr) match(input, tensor->type);
      if (feed.shapes.contains(input.name)) match(input, {input.dtype, feed.shapes.at(input.name)});
    }
  }

  std::pair<Type, Data> operator()(const Port& input) const {
    if (const Tensor* tensor = given(input)) return {tensor->type, *tensor};
    Fill fill = feed_.fill;
    // Wide integers are nearly always indices or masks, for which 0 and 1 are valid.
    if (input.dtype == i64 || input.dtype == i32) fill = {Fill::Kind::unit, fill.seed, 0.5, 0.5};
    fill.seed = mix(fill.seed, hash_text(input.name));
    return {{input.dtype, shape_of(input)}, fill};
  }

 private:
  const Tensor* given(const Port& input) const {
    for (const auto* tensors : {&feed_.tensors, &model_.initializers}) {
      if (const auto found = tensors->find(input.name); found != tensors->end()) return &found->second;
    }
    return nullptr;
  }

  /// Checks a type against an input's, and binds the symbols that it settles.
  void match(const Port& input, const Type& type) {
    const std::string clash = fmt::format("input '{}' is {}, not {}", input.name, type_text(input), to_string(type));
    require(type.dtype == input.dtype && (!input.shape || input.shape->size() == type.shape.size()), "{}", clash);
    for (std::size_t axis = 0; input.shape && axis < type.shape.size(); ++axis) {
      const Extent& extent = (*input.shape)[axis];
      if (const auto* fixed = std::get_if<Index>(&extent)) {
        require(*fixed == type.shape[axis], "{}", clash);
      } else if (const auto& symbol = std::get<std::string>(extent); !symbol.empty()) {
        const Index bound = extents_.try_emplace(symbol, type.shape[axis]).first->second;
        require(bound == type.shape[axis], "{}: {} is {} already", clash, symbol, bound);
      }
    }
  }

  Shape shape_of(const Port& input) const {
    if (feed_.shapes.contains(input.name)) return feed_.shapes.at(input.name);
    Shape shape;
    std::vector<std::string> wanted;
    for (const Extent& extent : input.shape.value_or(std::vector<Extent>{""})) {
      if (const auto* fixed = std::get_if<Index>(&extent)) {
        shape.push_back(*fixed);
      } else if (const auto& symbol = std::get<std::string>(extent); extents_.contains(symbol)) {
        shape.push_back(extents_.at(symbol));
      } else {
        require(!symbol.empty(), "input '{0}' is {1}: give its shape, as in --shape {0}=2x3", input.name,
                type_text(input));
        wanted.push_back(symbol + "=N");
      }
    }
    require(wanted.empty(), "input '{}' is {}: give --shape {}", input.name, type_text(input), fmt::join(wanted, ","));
    return shape;
  }

  const Model& model_;
  const Feed& feed_;
  std::map<std::string, Index> extents_;
};

}  // namespace detail
}  // namespace ulphound::onnx
