// A seeded generator that gives the same draws with every compiler and standard library.
//
// Callers keep that promise too: two draws never stand in one expression whose order C++ leaves open,
// such as the arguments of a call or the two sides of a sum.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

namespace ulphound {

/// The SplitMix64 finaliser: a bijection that spreads every bit over the word.
[[gnu::always_inline]] constexpr std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

constexpr std::uint64_t mix(std::uint64_t a, std::uint64_t b) { return scramble(scramble(a + 0x9e3779b97f4a7c15) + b); }

constexpr std::uint64_t hash_text(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return scramble(hash);
}

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  [[gnu::always_inline]] std::uint64_t next() { return scramble(state_ += 0x9e3779b97f4a7c15); }

  /// In [0, 1).
  [[gnu::always_inline]] double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  [[gnu::always_inline]] bool chance(double probability) { return fraction() < probability; }

  /// From low to high, both included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(next() % (static_cast<std::uint64_t>(high - low) + 1));
  }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[next() % choices.size()];
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[next() % choices.size()];
  }

  /// An index drawn in proportion to its weight. Some weight must be positive.
  std::size_t weighted(const std::vector<int>& weights) {
    std::int64_t total = 0;
    for (const int weight : weights) total += weight;
    std::int64_t left = between(0, total - 1);
    std::size_t index = 0;
    while (left >= weights[index]) left -= weights[index++];
    return index;
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[next() % i]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace ulphound
