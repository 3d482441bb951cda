// One call into CUDA source text: a kernel with its grid, or a host function that launches kernels itself.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ulphound/backend/run.hpp"

namespace ulphound::cuda {

struct Source {
  std::string name;  ///< As diagnostics show it, such as "matmul.cu".
  std::string text;
  std::vector<std::string> flags{};  ///< For nvcc. The other compilers get those that are -D, -U, -I or -std.
  /// It holds only device code, and includes only CUDA's own headers. So NVRTC takes it, and builds it for a device.
  bool stands_alone = false;
};

struct Grid {
  std::array<Index, 3> blocks{1, 1, 1};
  std::array<Index, 3> threads{1, 1, 1};
  Index shared_bytes = 0;

  /// One thread for each of `count` things, in blocks of `size`.
  static Grid covering(Index count, Index size = 256) { return {{(count + size - 1) / size, 1, 1}, {size, 1, 1}}; }
};

/// The type that holds a dtype in CUDA C++. One that it has no type for is held as bytes.
constexpr std::string_view type_name(DType dtype) {
  constexpr std::array<std::string_view, 15> names{"double",         "float",         "__half",
                                                   "__nv_bfloat16",  "__nv_fp8_e4m3", "__nv_fp8_e5m2",
                                                   "long long",      "int",           "signed char",
                                                   "unsigned char",  "bool",          "short",
                                                   "unsigned short", "unsigned",      "unsigned long long"};
  const auto code = static_cast<std::size_t>(dtype);
  return code < names.size() ? names[code] : "unsigned char";
}

/// A value, and its type as the source text knows it. The compiler then checks the call, and deduces from it.
struct Argument {
  std::string type;
  std::vector<std::byte> bytes;
  /// Writes a struct for an exported program, if its namespace has a `std::string initializer_of(const T&)` that gives
  /// the braces and what is between them. Any other struct is exported as bytes.
  std::string (*initializer)(const std::byte*) = nullptr;

  template <class T>
    requires std::is_trivially_copyable_v<T>
  Argument(std::string type_in_source, const T& value)
      : type(std::move(type_in_source)),
        bytes(reinterpret_cast<const std::byte*>(&value), reinterpret_cast<const std::byte*>(&value + 1)) {
    if constexpr (requires { initializer_of(value); }) {
      initializer = [](const std::byte* data) -> std::string {
        std::array<std::byte, sizeof(T)> copy{};
        std::copy_n(data, copy.size(), copy.begin());
        return initializer_of(std::bit_cast<T>(copy));
      };
    }
  }

  // NOLINTBEGIN(*-explicit-constructor): a call lists its arguments as it would in C++.
  Argument(const TensorView& tensor) : Argument(pointer_type(tensor.type.dtype), tensor.data) {}
  Argument(void* scratch) : Argument("void*", scratch) {}
  Argument(bool value) : Argument("bool", value) {}
  Argument(int value) : Argument("int", value) {}
  Argument(Index value) : Argument("long", value) {}
  Argument(std::size_t value) : Argument("unsigned long", value) {}
  Argument(float value) : Argument("float", value) {}
  Argument(double value) : Argument("double", value) {}
  // NOLINTEND(*-explicit-constructor)

  static std::string pointer_type(DType dtype) { return std::string(type_name(dtype)) + "*"; }
};

struct Launch {
  Step step;
  std::shared_ptr<const Source> source;
  std::string function;      ///< With any template arguments that cannot be deduced.
  std::optional<Grid> grid;  ///< None for a host function.
  std::vector<Argument> arguments;

  /// A kernel gets over 48 KiB of shared memory only if that is asked for beforehand. For that, `function` must have
  /// all its template arguments.
  bool asks_for_shared() const { return grid && grid->shared_bytes > Index{48} << 10; }
};

}  // namespace ulphound::cuda
