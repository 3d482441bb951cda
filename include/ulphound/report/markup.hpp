// HTML, SVG and XML, built so that text stays text: a string becomes Markup only by being escaped.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ulphound::detail::reporting {

/// The code point that opens `text`, and its length. The length is 0 if the bytes there are not UTF-8.
inline std::pair<std::uint32_t, std::size_t> first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return {lead, 1};
  if (length == 1 || length > std::min<std::size_t>(4, text.size())) return {};
  std::uint32_t code = lead & (0x7fU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (next >> 6 != 2) return {};
    code = code << 6 | (next & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return {};
  return {code, length};
}

/// Beyond ASCII: the controls, what XML forbids, and the overrides that would show text in another order.
constexpr bool is_unsafe_to_show(std::uint32_t code) {
  return (code >= 0x80 && code <= 0x9f) || code == 0xfffe || code == 0xffff || (code >= 0x202a && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

/// XML has no way to write most controls, or a stray byte, so those are spelt out as a terminal is shown them.
/// A parser turns a line break or a tab in an attribute into a space, unless it is a reference.
inline std::string escaped(std::string_view text, bool in_attribute = false) {
  std::string out;
  while (!text.empty()) {
    const auto [code, length] = first_code_point(text);
    const bool spacing = code == '\n' || code == '\t';
    if (length == 0 || (code < 0x20 && !spacing) || code == 0x7f) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    } else if (is_unsafe_to_show(code)) {
      out += fmt::format("\\u{:04x}", code);
    } else if (code == '<' || code == '>' || code == '&' || (in_attribute && (spacing || code == '"'))) {
      out += fmt::format("&#{};", code);
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

class Markup {
 public:
  Markup() = default;
  Markup(const char* text) : source_(escaped(text)) {}
  Markup(const std::string& text) : source_(escaped(text)) {}

  /// For markup that this program wrote.
  static Markup trusted(std::string source) {
    Markup markup;
    markup.source_ = std::move(source);
    return markup;
  }

  const std::string& source() const { return source_; }
  bool empty() const { return source_.empty(); }

  Markup& operator+=(const Markup& more) {
    source_ += more.source_;
    return *this;
  }
  friend Markup operator+(Markup first, const Markup& second) {
    first += second;
    return first;
  }

 private:
  std::string source_;
};

struct TagAttribute {
  const char* name;
  std::string value;
};

/// `selector` is the element's name, then its classes as in CSS: "td.number.muted".
inline Markup tag(std::string_view selector, const Markup& content = {}, std::vector<TagAttribute> attributes = {}) {
  const std::string_view name = selector.substr(0, selector.find('.'));
  if (name != selector) {
    attributes.push_back({"class", std::string(selector.substr(name.size() + 1))});
    std::ranges::replace(attributes.back().value, '.', ' ');
  }
  std::string opening(name);
  for (const auto& [key, value] : attributes) opening += fmt::format(" {}=\"{}\"", key, escaped(value, true));
  return Markup::trusted(fmt::format("<{}>{}</{}>", opening, content.source(), name));
}

}  // namespace ulphound::detail::reporting
