// The three storage formats, and pointers that convert them to and from float.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace planted {

using Index = std::int64_t;

inline constexpr float infinity = std::numeric_limits<float>::infinity();

enum class Format : std::uint8_t { f32, f16, bf16 };

constexpr Index size_of(Format format) { return format == Format::f32 ? 4 : 2; }
constexpr Index tiles_of(Index extent, Index tile) { return (extent + tile - 1) / tile; }

inline float from_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

inline std::uint16_t to_bf16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return std::isnan(x) ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

inline float from_f16(std::uint16_t bits) {
  const std::uint32_t rest = bits & 0x7fffU;
  const float size = rest < 0x400 ? static_cast<float>(rest) * 0x1p-24F
                                  : std::bit_cast<float>((rest << 13) + (rest < 0x7c00 ? 0x38000000U : 0x70000000U));
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(size) | ((bits & 0x8000U) << 16));
}

inline std::uint16_t to_f16(float x) {
  if (std::isnan(x)) return 0x7e00;
  const std::uint32_t sign = (std::bit_cast<std::uint32_t>(x) >> 16) & 0x8000;
  const float size = std::fabs(x);
  if (size >= 65520) return sign | 0x7c00;
  // Floats just over 1/2 are as far apart as f16's subnormals, so the addition rounds.
  if (size < 0x1p-14F) return sign | (std::bit_cast<std::uint32_t>(size + 0.5F) - 0x3f000000);
  const auto bits = std::bit_cast<std::uint32_t>(size);
  return sign | ((bits - 0x38000000 + 0xfff + ((bits >> 13) & 1)) >> 13);
}

inline float rounded(float x, Format format) {
  if (format == Format::f32) return x;
  return format == Format::f16 ? from_f16(to_f16(x)) : from_bf16(to_bf16(x));
}

/// An operand's elements.
struct Source {
  const void* data = nullptr;
  Format format = Format::f32;

  explicit operator bool() const { return data != nullptr; }

  float operator[](Index at) const {
    if (format == Format::f32) return static_cast<const float*>(data)[at];
    const std::uint16_t bits = static_cast<const std::uint16_t*>(data)[at];
    return format == Format::f16 ? from_f16(bits) : from_bf16(bits);
  }

  void load(Index first, Index count, float* to, Index stride = 1) const {
    for (Index i = 0; i < count; ++i) to[i] = (*this)[first + i * stride];
  }
};

/// A result's elements.
struct Sink {
  void* data = nullptr;
  Format format = Format::f32;

  void set(Index at, float x) const {
    if (format == Format::f32) {
      static_cast<float*>(data)[at] = x;
    } else {
      static_cast<std::uint16_t*>(data)[at] = format == Format::f16 ? to_f16(x) : to_bf16(x);
    }
  }
};

/// Where an offset lands if it is counted in bytes, in 32 bits.
constexpr Index wrapped_offset(Index at, Format format) {
  return static_cast<std::uint32_t>(at * size_of(format)) / size_of(format);
}

}  // namespace planted
