// The helpers that an exported C++ program may need. It gets only those that it calls.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "ulphound/backend/job.hpp"
#include "ulphound/util/strings.hpp"

namespace ulphound::detail {

struct CppHelper {
  std::string_view mark;  ///< The helper is needed by any text that holds this.
  std::string_view text;
};

/// A helper may use only the helpers before it.
inline constexpr auto cpp_helpers = std::to_array<CppHelper>({
    {"Narrow<", R"(// A float of 8 or 16 bits.
template <class Bits, int mantissa, int bias, bool has_infinity = true>
struct Narrow {
  static constexpr int sign = 1 << (8 * sizeof(Bits) - 1), one = 1 << mantissa;
  static constexpr int top = has_infinity ? sign - one : sign - 1;  // The first pattern that is not finite.
  Bits bits = 0;

  Narrow(double x) {
    for (int bit = sign / 2; bit > 0; bit /= 2) {
      bits |= bit;
      if (!(double(*this) <= std::fabs(x))) bits ^= bit;
    }
    bits |= std::isnan(x) ? top | one / 2 : std::signbit(x) ? sign : 0;
  }
  operator double() const {
    const int rest = bits % sign, exponent = rest / one;
    double size = std::ldexp(exponent ? rest % one + one : 2 * rest, exponent - bias - mantissa);
    if (rest >= top) size = has_infinity && rest == top ? INFINITY : NAN;
    return bits & sign ? -size : size;
  }
};
)"},
    {"host::f16", "using f16 = Narrow<uint16_t, 10, 15>;\n"},
    {"host::f8e4m3", "using f8e4m3 = Narrow<uint8_t, 3, 7, false>;\n"},
    {"host::f8e5m2", "using f8e5m2 = Narrow<uint8_t, 2, 15>;\n"},
    {"host::bf16", R"(struct bf16 {  // The upper half of a float.
  uint16_t bits;
  bf16(float x) { std::memcpy(&bits, (char*)&x + 2, 2); }
  operator float() const { float x = 0; return std::memcpy((char*)&x + 2, &bits, 2), x; }
};
)"},
    {"host::refused(",
     R"([[noreturn]] void refused(const char* what) { std::printf("the library refuses this %s\n", what), std::exit(@refusal@); }
)"},
    {"host::guarded<",
     R"(// Elements that @side@ at an inaccessible page. The values repeat; without any, each byte is `poison`.
template <class T> T* guarded(size_t count, const std::vector<T>& values = {}, int poison = 0xff) {
  const size_t guard = 1 << 20, size = (count * sizeof(T) + 0xffff) & ~size_t(0xffff);
  char* pages = (char*)mmap(nullptr, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + guard;
  if (mprotect(pages, size, PROT_READ | PROT_WRITE) != 0) std::perror("no memory"), std::exit(77);
  T* data = @buffer@;
  for (size_t i = 0; i < count && !values.empty(); ++i) data[i] = values[i % values.size()];
  return data;
}
)"},
    {"Range", "struct Range { long double low, high = low; };  // What an element may be, allowing for rounding.\n"},
    {"host::holds(", R"(template <class T> bool holds(const T* data, size_t count, const std::vector<Range>& ranges) {
  for (size_t i = 0; i < count; ++i) {
    const long double x = data[i], low = ranges[i % ranges.size()].low, high = ranges[i % ranges.size()].high;
    if (!(@admits@)) return false;
  }
  return true;
}
)"},
    {"host::expect(",
     R"(template <class T> void expect(const char* name, const T* data, size_t count, const std::vector<Range>& ranges) {
  for (size_t i = 0; i < count; ++i) {
    const long double x = data[i], low = ranges[i % ranges.size()].low, high = ranges[i % ranges.size()].high;
    if (@admits@) continue;
    std::printf("%s[%zu]: actual %.19Lg, expected %.19Lg to %.19Lg\n", name, i, x, low, high), std::exit(1);
  }
}
)"},
    {"host::expect_untouched(", R"(// The rest of a buffer's pages must still be poison.
void expect_untouched(const char* name, const void* data, long size, int poison = 0xff) {
  for (long slack = -size & 0xffff, at = @first@; at < @last@; ++at) {
    if (((const unsigned char*)data)[at] != poison) std::printf("byte %ld of %s was written\n", at, name), std::exit(1);
  }
}
)"},
});

/// The helpers that some statements need. A refusal passes an invalid job, and leaves any other unchecked.
inline std::string cpp_helpers_for(const std::string& statements, Placement placement, bool is_invalid) {
  std::string text;
  for (auto helper = cpp_helpers.rbegin(); helper != cpp_helpers.rend(); ++helper) {
    if (statements.find(helper->mark) != std::string::npos || text.find(helper->mark) != std::string::npos)
      text.insert(0, helper->text);
  }
  const bool at_end = placement == Placement::end;
  const bool has_infinity = statements.find("INFINITY") != std::string::npos;
  const std::array<std::pair<const char*, const char*>, 6> blanks{{
      {"@side@", at_end ? "end" : "begin"},
      {"@buffer@", at_end ? "(T*)((char*)std::memset(pages, poison, size) + size) - count"
                          : "(T*)std::memset(pages, poison, size)"},
      {"@first@", at_end ? "-slack" : "size"},
      {"@last@", at_end ? "0" : "size + slack"},
      {"@refusal@", is_invalid ? "0" : "77"},
      // The whole line includes NaN, and a range that runs backwards is an infinity of either sign.
      {"@admits@", has_infinity ? "low > high ? std::isinf(x) : !std::isnan(x) ? low <= x && x <= high : "
                                  "std::isnan(low) || (low == -INFINITY && high == INFINITY)"
                                : "std::isnan(x) ? std::isnan(low) : low <= x && x <= high"},
  }};
  for (const auto& [blank, choice] : blanks) text = replaced(text, blank, choice);
  return text;
}

}  // namespace ulphound::detail
