// Runs a kernel without ulphound, on shapes and data that are given, beside a reference in f64.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels.hpp"

namespace planted {

enum class Mask : std::uint8_t {
  none,
  left_padding,  ///< Boolean. Hides the first `hidden` keys.
  window,        ///< Boolean. Query i sees `hidden` keys, from key i.
  per_head,      ///< Additive, and normal.
  lowest,        ///< Additive: -65504 for every key.
};

/// Data are normal. Each op reads the fields that it has a use for.
struct Problem {
  Format format = Format::f32;
  Index batch = 1;
  Index m = 1;  ///< Rows, or queries.
  Index n = 1;  ///< Columns, or new keys.
  Index k = 1;  ///< The inner extent, or the size of a head.
  Index heads = 1;
  Index key_heads = 1;
  Index past = 0;
  Index leading = 0;    ///< The first operand's leading dimension, if it has gaps.
  float mean = 0;       ///< Of the first operand.
  float deviation = 1;  ///< Of the first operand.
  float alpha = 1;
  float epsilon = 1e-5F;
  float softcap = 0;
  bool causal = false;
  Mask mask = Mask::none;
  Index hidden = 0;  ///< For softmax, how many elements at the start of each row are -inf.
};

struct Outcome {
  std::vector<double> got;
  std::vector<double> exact;
};

Outcome solve(Op op, const Problem& problem, const Variant& variant);

}  // namespace planted
