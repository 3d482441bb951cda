// The names of the libraries' enumerators, as their headers spell them.
#pragma once

#include <string_view>
#include <typeinfo>

namespace ulphound::cudnn {

/// Throws std::logic_error for one that the build did not list.
std::string_view enumerator_name(const std::type_info& type, int value);

template <class Enum>
std::string_view enumerator_name(Enum value) {
  return enumerator_name(typeid(Enum), static_cast<int>(value));
}

}  // namespace ulphound::cudnn
