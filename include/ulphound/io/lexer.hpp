// Splits the text of a case file into tokens, each of which knows its line and column.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "ulphound/core/error.hpp"

namespace ulphound {

/// An error in a file. It reads FILE:LINE:COLUMN: cause.
class ParseError : public InputError {
 public:
  using InputError::InputError;
};

namespace detail {

struct Token {
  enum class Kind : std::uint8_t { word, string, symbol, line_end, file_end };

  Kind kind = Kind::file_end;
  std::string text;  ///< A word is a name or a number. A string has its escapes undone.
  int line = 1;
  int column = 1;

  bool is(std::string_view wanted) const { return kind != Kind::string && text == wanted; }
  bool ends_line() const { return kind == Kind::line_end || kind == Kind::file_end; }

  std::string shown() const {
    if (ends_line()) return kind == Kind::line_end ? "the end of the line" : "the end of the file";
    return fmt::format("'{}'", printable(text.substr(0, 40)));
  }
};

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
constexpr bool is_word_part(char c) { return is_letter(c) || is_digit(c) || c == '.' || c == '-' || c == '+'; }

class Lexer {
 public:
  Lexer(std::string_view text, std::string file) : text_(text), file_(std::move(file)) {
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF"))
      fail({}, "the file is UTF-16; save it as UTF-8");
    if (text_.starts_with("\xEF\xBB\xBF")) text_.remove_prefix(3);
    next_ = scan();
  }

  const Token& peek() const { return next_; }
  Token take() { return std::exchange(next_, scan()); }

  bool accept(std::string_view text) {
    if (!next_.is(text)) return false;
    take();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) unexpected(fmt::format("'{}'", text));
  }

  Token word(std::string_view what) {
    if (next_.kind != Token::Kind::word) unexpected(what);
    return take();
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    fail(next_, fmt::format("expected {}, found {}", wanted, next_.shown()));
  }

  [[noreturn]] void fail(const Token& at, std::string_view cause) const {
    throw ParseError(fmt::format("{}:{}:{}: {}", file_, at.line, at.column, printable(cause)));
  }

  /// Runs `action`, and places any InputError from it at a token.
  template <class Action>
  auto at(const Token& token, const Action& action) const {
    try {
      return action();
    } catch (const ParseError&) {
      throw;
    } catch (const InputError& error) {
      fail(token, error.what());
    }
  }

 private:
  bool at_line_break() const { return text_.starts_with('\n') || text_.starts_with('\r'); }

  char advance() {
    const char c = text_.front();
    text_.remove_prefix(c == '\r' && text_.starts_with("\r\n") ? 2 : 1);
    if (c == '\n' || c == '\r') {
      ++line_;
      column_ = 1;
    } else if ((c & 0xC0) != 0x80) {
      ++column_;
    }
    return c;
  }

  /// Inside brackets, a line break is only a space.
  void skip_space() {
    while (!text_.empty()) {
      if (text_.starts_with('#')) {
        while (!text_.empty() && !at_line_break()) advance();
      } else if (text_.starts_with("\xC2\xA0")) {
        advance();
        advance();
      } else if (text_.starts_with(' ') || text_.starts_with('\t') || (depth_ > 0 && at_line_break())) {
        advance();
      } else {
        return;
      }
    }
  }

  void scan_string(Token& token) {
    advance();
    while (!text_.starts_with('"')) {
      const bool escaped = text_.starts_with('\\');
      if (escaped) advance();
      if (text_.empty() || at_line_break()) fail(token, "the string has no closing quote");
      const char c = advance();
      token.text += escaped && c == 'n' ? '\n' : escaped && c == 'r' ? '\r' : c;
    }
    advance();
  }

  Token scan() {
    skip_space();
    Token token{Token::Kind::file_end, {}, line_, column_};
    if (text_.empty()) return token;
    if (at_line_break()) {
      token.kind = Token::Kind::line_end;
      advance();
    } else if (text_.starts_with('"')) {
      token.kind = Token::Kind::string;
      scan_string(token);
    } else if (is_word_part(text_.front())) {
      token.kind = Token::Kind::word;
      while (!text_.empty() && is_word_part(text_.front())) token.text += advance();
    } else {
      token.kind = Token::Kind::symbol;
      token.text = advance();
      while (!text_.empty() && (text_.front() & 0xC0) == 0x80) token.text += advance();
      if (token.is("[") || token.is("(")) ++depth_;
      if (token.is("]") || token.is(")")) --depth_;
    }
    return token;
  }

  std::string_view text_;
  std::string file_;
  Token next_;
  int line_ = 1;
  int column_ = 1;
  int depth_ = 0;
};

}  // namespace detail
}  // namespace ulphound
