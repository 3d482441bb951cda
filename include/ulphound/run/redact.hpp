// Keeps this machine's details out of what gets shared: the values of environment variables, and absolute paths.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ulphound/core/error.hpp"
#include "ulphound/io/lexer.hpp"

namespace ulphound::detail {

inline std::string replaced(std::string text, std::string_view old, std::string_view with) {
  for (std::size_t at = 0; !old.empty() && (at = text.find(old, at)) != std::string::npos; at += with.size())
    text.replace(at, old.size(), with);
  return text;
}

/// The words of a command line, with nothing expanded. The path of a file is one word, whatever it holds.
inline std::vector<std::string> words_of_command(const std::string& line) {
  if (std::error_code ignored; contains(line, '/') && std::filesystem::is_regular_file(line, ignored)) return {line};
  std::vector<std::string> words{""};
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '\\' && quote != '\'' && i + 1 < line.size()) {
      words.back() += line[++i];
    } else if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (quote != 0 || (c != ' ' && c != '\t')) {
      words.back() += c;
    } else if (!words.back().empty() && line.find_first_not_of(" \t", i) != std::string::npos) {
      words.emplace_back();
    }
  }
  return words;
}

/// Values by the names of their variables.
using Variables = std::multimap<std::string, std::string>;

/// Those that a command sets: after `env` or `export`, or by a name in capitals, also within the script of `sh -c`. A
/// worker's own options, such as optimizer=off, are none.
inline Variables variables_set_by(const std::vector<std::string>& words) {
  Variables variables;
  bool follows_env = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string name = word.substr(0, word.find('='));
    const bool assigns =
        !name.empty() && name != word && std::ranges::all_of(name, [](char c) { return is_letter(c) || is_digit(c); });
    if (i > 0 && words[i - 1] == "-c") {
      std::vector<std::string> script = words_of_command(replaced(word, ";", " "));
      script.insert(script.begin(), "env");
      variables.merge(variables_set_by(script));
    } else if (assigns && (follows_env || std::ranges::equal(name, name, {}, to_upper))) {
      variables.emplace(name, word.substr(name.size() + 1));
    }
    const bool is_env = word == "env" || word.ends_with("/env") || word == "export";
    follows_env = is_env || (follows_env && (assigns || word.starts_with('-') || words[i - 1].starts_with('-')));
  }
  return variables;
}

/// What a worker has said, with $NAME for the value of each variable that it was given. A short value could be any
/// word.
inline std::string without_environment(std::string text, const std::vector<std::string>& command) {
  constexpr std::size_t shortest = 6;
  Variables variables = variables_set_by(command);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view each = *entry;
    const std::size_t equals = std::min(each.find('='), each.size() - 1);
    if (const std::string_view value = each.substr(equals + 1); value.size() >= shortest + 2)
      variables.emplace(each.substr(0, equals), value);
  }
  for (const auto& [name, value] : variables) {
    if (value.size() >= shortest && !value.starts_with('/')) text = replaced(std::move(text), value, "$" + name);
  }
  return text;
}

/// A path under the current folder, or under `base`, becomes relative. Of any other, the last name is left.
inline std::string without_paths(std::string text, const std::filesystem::path& base = {}) {
  constexpr std::string_view openers = " \t\n\"'`=([{:,;>@";
  constexpr std::string_view closers = " \t\n\"'`()[]{}:,;<>&\\";
  std::error_code ignored;
  const std::array<std::pair<std::filesystem::path, const char*>, 2> folders{
      {{std::filesystem::current_path(ignored), "./"}, {base, ""}}};
  for (std::size_t at = 0; (at = text.find('/', at)) != std::string::npos; ++at) {
    const bool follows_flag = at >= 2 && text[at - 2] == '-' && is_letter(text[at - 1]);
    if (at > 0 && !contains(openers, text[at - 1]) && !follows_flag) continue;
    const std::string_view rest = std::string_view(text).substr(at);
    const auto* under = std::ranges::find_if(folders, [&](const auto& each) {
      return each.first.has_relative_path() && rest.starts_with(each.first.string() + "/");
    });
    const std::string_view path = rest.substr(0, rest.find_first_of(closers));
    const bool is_everyones = path.starts_with("/proc/") || path.starts_with("/dev/") || path.starts_with("/sys/");
    if (under != folders.end()) {
      text.replace(at, under->first.string().size() + 1, under->second);
    } else if (path.size() > 2 && (is_letter(path[1]) || is_digit(path[1]) || path[1] == '.') && !is_everyones) {
      const std::size_t last = path.rfind('/', path.size() - 2);
      if (last > 0) text.erase(at, last + 1);
    }
  }
  return text;
}

/// A text that may quote a command line, with "..." for the value of each variable that the command sets.
inline std::string without_assignments(std::string text, const std::string& command) {
  for (const auto& [name, value] : variables_set_by(words_of_command(command))) {
    for (const std::string quote : {"", "'", "\""})
      text = replaced(std::move(text), name + "=" + quote + value + quote, name + "=...");
  }
  return text;
}

/// The words of a `--backend` argument, as others may see them.
inline std::vector<std::string> shareable_words(const std::string& command) {
  std::vector<std::string> words = words_of_command(command);
  for (std::string& word : words) {
    // A whole word is one path, spaces and all.
    const std::string last = std::filesystem::path(word).filename();
    const std::string bare = without_paths(without_assignments(word, command));
    word = word.starts_with('/') && !bare.starts_with("./") ? last : bare;
  }
  return words;
}

inline std::string shareable_command(const std::string& command) {
  std::vector<std::string> words = shareable_words(command);
  if (words == words_of_command(command)) return command;
  std::ranges::transform(words, words.begin(), shell_word);
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace ulphound::detail
