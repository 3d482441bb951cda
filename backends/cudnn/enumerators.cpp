// CMake lists the enumerators, and the compiler gives each its type and value.
#include "enumerators.hpp"

#include <cublasLt.h>
#include <cudnn_graph.h>
#include <fmt/format.h>

#include <initializer_list>
#include <stdexcept>

namespace ulphound::cudnn {
namespace {

struct Enumerator {
  template <class Enum>
  constexpr Enumerator(Enum given, const char* spelling) : type(&typeid(Enum)), value(given), name(spelling) {}

  const std::type_info* type;
  int value;
  const char* name;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
constexpr std::initializer_list<Enumerator> enumerators{
#include "enumerators.inc"
};
#pragma GCC diagnostic pop

}  // namespace

std::string_view enumerator_name(const std::type_info& type, int value) {
  for (const Enumerator& each : enumerators) {
    if (each.value == value && *each.type == type) return each.name;
  }
  throw std::logic_error(fmt::format("no enumerator of {} is {}", type.name(), value));
}

}  // namespace ulphound::cudnn
