// The names of dtypes, sets of them, and promotion.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/core/block_format.hpp"
#include "ulphound/util/error.hpp"
#include "ulphound/util/strings.hpp"
#include "ulphound/util/suggest.hpp"

namespace ulphound {

/// Whether a number, as from a worker, names a dtype.
inline bool is_known(DType dtype) {
  const auto code = static_cast<std::size_t>(dtype);
  return code < detail::dtype_facts.size() ||
         (is_block(dtype) && code < detail::dtype_codes && block_format(dtype).decode != nullptr);
}

inline std::string_view name_of(DType dtype) {
  return is_block(dtype) ? block_format(dtype).name : detail::facts(dtype).name;
}

struct DTypeSet {
  std::uint64_t mask = 0;

  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> members) {
    for (const DType dtype : members) mask |= std::uint64_t{1} << static_cast<unsigned>(dtype);
  }
  /// With the block formats that are yet to be added.
  static constexpr DTypeSet all() { return of((std::uint64_t{1} << detail::dtype_facts.size()) - 1) | blocks(); }
  static constexpr DTypeSet blocks() { return of(~std::uint64_t{0} << detail::first_block_code); }

  constexpr bool has(DType dtype) const { return !(*this & DTypeSet{dtype}).empty(); }
  constexpr bool empty() const { return mask == 0; }
  std::vector<DType> members() const {
    std::vector<DType> found;
    for (std::uint64_t left = mask; left != 0; left &= left - 1) {
      if (const auto dtype = static_cast<DType>(std::countr_zero(left)); is_known(dtype)) found.push_back(dtype);
    }
    return found;
  }

  friend constexpr DTypeSet operator|(DTypeSet a, DTypeSet b) { return of(a.mask | b.mask); }
  friend constexpr DTypeSet operator&(DTypeSet a, DTypeSet b) { return of(a.mask & b.mask); }
  friend constexpr DTypeSet operator-(DTypeSet a, DTypeSet b) { return of(a.mask & ~b.mask); }
  auto operator<=>(const DTypeSet&) const = default;

 private:
  static constexpr DTypeSet of(std::uint64_t bits) {
    DTypeSet set;
    set.mask = bits;
    return set;
  }
};

/// Any backend may be sent these, and must refuse what it lacks. It gets another dtype only if a signature names it.
inline constexpr DTypeSet common_dtypes{f64, f32, f16, bf16, f8e4m3, f8e5m2, i64, i32, i8, u8, boolean};

/// These hold weights and their scales, and nobody computes in them. They are drawn only where an op asks for them.
inline constexpr DTypeSet storage_dtypes = DTypeSet{i4, u4, f4e2m1, f8e8m0} | DTypeSet::blocks();

/// Reads "f32", and how other libraries spell it: "F32", "float32", "fp32", "float", "torch.float32".
inline DType parse_dtype(std::string_view text) {
  std::string_view bare = text;
  for (const std::string_view library : {"torch.", "numpy.", "np.", "jnp.", "tf."}) {
    if (text.starts_with(library)) bare.remove_prefix(library.size());
  }
  const std::string given = folded_name(bare);
  std::vector<std::string> names;
  for (const DType dtype : DTypeSet::all().members()) {
    if (given == folded_name(names.emplace_back(name_of(dtype)))) return dtype;
  }
  std::vector<std::string> spellings = names;
  for (const DType dtype : (DTypeSet::all() - DTypeSet::blocks()).members()) {
    if (given == spellings.emplace_back(folded_name(detail::facts(dtype).numpy_name))) return dtype;
    for (const std::string_view alias : split_at(detail::facts(dtype).aliases, ' ')) {
      if (given == spellings.emplace_back(alias)) return dtype;
    }
  }
  // Suggest nothing for a name such as int2 or q5_k: it is close to one of ours, but it is another dtype, not a typo.
  const std::string kind = given.substr(0, given.find_first_of("12345678"));
  const bool is_lacking =
      kind != given && (kind == "i" || kind == "u" || kind == "int" || kind == "uint" || kind == "q");
  if (is_lacking || nearest_name(bare, spellings).empty())
    reject("unknown dtype '{}'; the choices are {}", text, fmt::join(names, ", "));
  throw InputError(unknown_name("dtype", bare, spellings));
}

/// The dtype of a result whose operands differ: a float beats an integer, and wider beats narrower.
constexpr DType promote(DType left, DType right) {
  const DType a = read_as(left);
  const DType b = read_as(right);
  if (a == b || b == boolean) return a;
  if (a == boolean) return b;
  if (a == f8e8m0 || b == f8e8m0) return a == f64 || b == f64 ? f64 : f32;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (bits_of(a) != bits_of(b)) return bits_of(a) > bits_of(b) ? a : b;
  if (!is_float(a)) return bits_of(a) < 32 ? i32 : i64;
  return is_fp8(a) ? f16 : f32;
}

}  // namespace ulphound
