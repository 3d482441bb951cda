// The tensors of one execution, as arrays of f64.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "operations.hpp"

namespace ulphound::emulator {

inline void for_each_place(const Shape& shape, const std::function<void(const Ints&)>& visit) {
  for (Index i = 0; i < element_count(shape); ++i) visit(coordinates_of(i, shape));
}

struct Array {
  Shape shape;
  std::vector<double> values = std::vector<double>(element_count(shape));

  /// An axis of size 1 broadcasts.
  double& operator[](const Ints& place) {
    Index position = 0;
    for (std::size_t i = 0; i < shape.size(); ++i) position = position * shape[i] + (shape[i] == 1 ? 0 : place.at(i));
    return values.at(position);
  }
};

inline bool is_virtual(const Record& tensor) { return tensor.one<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0; }

class Tensors {
 public:
  explicit Tensors(const Record& pack) {
    const auto addresses = pack.list<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    for (std::size_t i = 0; const Index id : pack.list(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS))
      addresses_[id] = addresses.at(i++);
  }

  Array& operator[](Index id) { return arrays_[id]; }

  /// The padding of a ragged tensor reads as 0.
  Array& input(const Record& tensor) {
    if (arrays_.contains(id_of(tensor))) return arrays_.at(id_of(tensor));
    if (is_virtual(tensor)) throw NotYetComputed();
    Array& array = arrays_[id_of(tensor)] = {tensor.list(CUDNN_ATTR_TENSOR_DIMENSIONS)};
    for (std::size_t i = 0; const std::optional<Index> offset : offsets_of(tensor))
      array.values[i++] = offset ? read_element(dtype_of(tensor), address_of(tensor), *offset) : 0;
    return array;
  }

  /// It starts at 0, unless it `accumulates` onto what memory holds.
  Array& output(const Record& tensor, bool accumulates = false) {
    if (!is_virtual(tensor)) outputs_.insert(&tensor);
    unfinished_.push_back(id_of(tensor));
    if (accumulates) return input(tensor);
    return arrays_[id_of(tensor)] = {tensor.list(CUDNN_ATTR_TENSOR_DIMENSIONS)};
  }

  /// False, with nothing changed, if the operation reads a virtual tensor that no other has written yet.
  bool attempt(const std::function<void()>& operation) {
    unfinished_.clear();
    try {
      operation();
      return true;
    } catch (const NotYetComputed&) {
      for (const Index id : unfinished_) arrays_.erase(id);
      return false;
    }
  }

  void store() {
    for (const Record* tensor : outputs_) {
      for (std::size_t i = 0; const std::optional<Index> offset : offsets_of(*tensor)) {
        const double element = input(*tensor).values[i++];
        if (offset) write_element(dtype_of(*tensor), address_of(*tensor), *offset, element);
      }
    }
  }

 private:
  struct NotYetComputed : std::exception {};

  static Index id_of(const Record& tensor) { return tensor.one<Index>(CUDNN_ATTR_TENSOR_UNIQUE_ID); }

  /// A ragged tensor has no element past the start of its next batch.
  std::vector<std::optional<Index>> offsets_of(const Record& tensor) {
    const Shape shape = tensor.list(CUDNN_ATTR_TENSOR_DIMENSIONS);
    const Ints strides = tensor.list(CUDNN_ATTR_TENSOR_STRIDES);
    const Ints plain = strided_positions(shape, strides);
    std::vector<std::optional<Index>> offsets(plain.begin(), plain.end());
    if (!tensor.has(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC)) return offsets;
    const std::vector<double>& starts = input(tensor[CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC]).values;
    for (Index i = 0; i < std::ssize(plain); ++i) {
      const Index batch = i / (std::ssize(plain) / shape[0]);
      offsets[i] = plain[i] - batch * strides[0] + std::lround(starts.at(batch));
      if (*offsets[i] >= std::lround(starts.at(batch + 1))) offsets[i].reset();
    }
    return offsets;
  }

  static DType dtype_of(const Record& tensor) {
    static const std::map<cudnnDataType_t, DType> dtypes{{CUDNN_DATA_DOUBLE, f64},      {CUDNN_DATA_FLOAT, f32},
                                                         {CUDNN_DATA_HALF, f16},        {CUDNN_DATA_BFLOAT16, bf16},
                                                         {CUDNN_DATA_INT64, i64},       {CUDNN_DATA_INT32, i32},
                                                         {CUDNN_DATA_INT8, i8},         {CUDNN_DATA_UINT8, u8},
                                                         {CUDNN_DATA_FP8_E4M3, f8e4m3}, {CUDNN_DATA_FP8_E5M2, f8e5m2}};
    return dtypes.at(tensor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE));
  }

  void* address_of(const Record& tensor) const {
    void* address = addresses_.at(id_of(tensor));
    const bool aligned = reinterpret_cast<Index>(address) % tensor.one<Index>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) == 0;
    require(aligned || tensor.one<char>(CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0,
            "a tensor is less aligned than was declared");
    return address;
  }

  std::map<Index, void*> addresses_;
  std::map<Index, Array> arrays_;
  std::set<const Record*> outputs_;
  Ints unfinished_;
};

/// Adds a b to y. Groups of heads share one head of b.
void multiply(Array& a, Array& b, Array& y);

/// Performs the operations of a graph, each once its operands are there.
void perform_all(const Record& graph, Tensors& all);

/// False if the operation is none of those that only attention uses.
bool perform_for_attention(const Record& op, Tensors& all);

}  // namespace ulphound::emulator
