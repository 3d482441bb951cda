// The names of the libraries' enumerators, as their headers spell them.
#pragma once

#include <cudnn_graph.h>

#include <string_view>
#include <typeinfo>

namespace ulphound::cudnn {

/// Throws std::logic_error for one that the build did not list.
std::string_view enumerator_name(const std::type_info& type, int value);

/// For a value of an attribute, whose enum is the one that `tag` stands for.
std::string_view enumerator_name(cudnnBackendAttributeType_t tag, int value);

template <class Enum>
std::string_view enumerator_name(Enum value) {
  return enumerator_name(typeid(Enum), static_cast<int>(value));
}

}  // namespace ulphound::cudnn
