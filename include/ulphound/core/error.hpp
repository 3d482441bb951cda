// The errors that users see, and the helpers that word them.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ulphound {

/// A case, a file or a setting is wrong. The message names the cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A backend cannot run on this machine.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> cause, Args&&... args) {
  throw InputError(fmt::format(cause, std::forward<Args>(args)...));
}

template <class... Args>
void require(bool holds, fmt::format_string<Args...> cause, Args&&... args) {
  if (!holds) reject(cause, std::forward<Args>(args)...);
}

namespace detail {

template <class Range, class T>
bool contains(const Range& range, const T& wanted) {
  return std::find(std::begin(range), std::end(range), wanted) != std::end(range);
}

inline std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// "unknown op 'cnov'; did you mean 'conv'?", or a short list of choices where none is near.
inline std::string unknown_name(std::string_view what, std::string_view name, const std::vector<std::string>& known) {
  std::string opening = fmt::format("unknown {} '{}'", what, name);
  if (known.empty()) return opening;
  const auto distance = [&](const std::string& other) { return edit_distance(name.substr(0, 64), other); };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::min<std::size_t>(2, name.size() - 1) + name.size() / 8) {
    return fmt::format("{}; did you mean '{}'?", opening, nearest);
  }
  return known.size() > 12 ? opening : fmt::format("{}; the choices are {}", opening, fmt::join(known, ", "));
}

/// Text from a backend or a file, with the control characters that would steer a terminal made visible.
inline std::string printable(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool control = (byte < 0x20 && c != '\n' && c != '\t') || byte == 0x7f;
    out += control ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return out;
}

/// A word that a shell passes on as it is.
inline std::string shell_word(std::string_view word) {
  const auto is_safe = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || contains(std::string_view("0123456789+,-./:=_"), c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_safe)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + "'";
}

}  // namespace detail
}  // namespace ulphound
