// The list of kernels, right and wrong.
#pragma once

#include <string_view>
#include <vector>

#include "problem.hpp"

namespace planted {

struct Entry {
  std::string_view name;
  Op op;
  Variant variant;
  std::string_view description;
  Problem witness{};  ///< Of a bug: about the smallest problem that shows it.

  bool is_bug() const { return variant.bug != Bug::none; }
};

std::vector<Entry> catalogue();

}  // namespace planted
