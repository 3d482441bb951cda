// What a single launch computes: a finished operation graph, and what it must be given to run.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "api.hpp"
#include "view.hpp"

namespace ulphound::cudnn {

/// What kind of arithmetic a graph does, which decides the notes that bear on it.
enum class Work : std::uint8_t { plain, products, attention };

/// The 8-bit floats that cuDNN has.
inline constexpr DTypeSet fp8_dtypes{f8e4m3, f8e5m2};

/// What a graph computes in, and so what holds a value of it unrounded.
constexpr DType compute_dtype(DType operand) { return operand == f64 ? f64 : f32; }

/// The device that a graph is for: a real one by its handle, or a described one by its compute capability.
struct Target {
  cudnnHandle_t handle = nullptr;
  int sm_version = 0;  ///< Such as 90.
};

/// A number that is passed from the host.
struct Scalar {
  Index id = 0;
  std::variant<float, double, std::int32_t, std::int64_t> value;
};

struct Computation {
  std::string primitive;  ///< Its name in steps and messages.
  Work work = Work::plain;
  Descriptor graph;
  std::vector<View> views;  ///< The tensors in memory. Their identifiers count from 1.
  std::vector<Scalar> scalars{};
  /// How often the graph is executed. Each time, its tensors move on by their `Storage::step`.
  Index repeats = 1;
  /// False if only the engines that generate kernels are documented for the graph, though others accept it.
  bool allows_precompiled = true;

  /// The identifiers of the views, and then those of the scalars.
  Ints ids() const {
    Ints all;
    while (all.size() < views.size()) all.push_back(std::ssize(all) + 1);
    for (const Scalar& scalar : scalars) all.push_back(scalar.id);
    return all;
  }
};

}  // namespace ulphound::cudnn
