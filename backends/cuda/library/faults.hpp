// Faults that can be planted in the kernels' text, to show what each mode catches.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ulphound::cuda::library {

struct Fault {
  std::string_view name;
  const char* pattern;
  const char* replacement;

  std::string planted_in(const std::string& text) const;
};

/// Throws InputError, with the choices, for any other name.
const Fault& fault_named(std::string_view name);

}  // namespace ulphound::cuda::library
