// Names the function in which a worker died, from its backtrace and the symbol tables of its libraries.
#pragma once

#include <cxxabi.h>
#include <elf.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/util/error.hpp"
#include "ulphound/util/strings.hpp"

namespace ulphound::detail {

/// The mangled name of the function at an offset into an ELF file. A library exports few of its functions, and the
/// backtrace names only those. Empty if the file is stripped, or is on another machine.
inline std::string symbol_at(const std::filesystem::path& module, std::uint64_t offset) {
  if (std::error_code absent; !std::filesystem::is_regular_file(module, absent)) return "";
  std::ifstream file(module, std::ios::binary);
  const auto read = [&](auto& into, std::uint64_t at) {
    return file.seekg(static_cast<std::streamoff>(at)).read(reinterpret_cast<char*>(&into), sizeof into).good();
  };
  Elf64_Ehdr header{};
  Elf64_Shdr table{};
  if (!read(header, 0) || header.e_ident[EI_CLASS] != ELFCLASS64) return "";
  for (std::size_t i = 0; table.sh_type != SHT_SYMTAB; ++i) {
    if (i == header.e_shnum || !read(table, header.e_shoff + i * sizeof table)) return "";
  }
  Elf64_Shdr names{};
  read(names, header.e_shoff + table.sh_link * sizeof table);
  file.seekg(static_cast<std::streamoff>(table.sh_offset));
  Elf64_Sym symbol{};
  for (auto left = table.sh_size / sizeof symbol;
       left > 0 && file.read(reinterpret_cast<char*>(&symbol), sizeof symbol); --left) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || offset - symbol.st_value >= symbol.st_size) continue;
    std::string name;
    std::getline(file.seekg(static_cast<std::streamoff>(names.sh_offset + symbol.st_name)), name, '\0');
    return name;
  }
  return "";
}

/// "simple_concat_t::execute": the last two parts of a name, without the arguments of templates or of the function.
inline std::string short_function_name(const std::string& mangled) {
  const std::unique_ptr<char, decltype(&std::free)> whole(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  std::string name = whole ? replaced(whole.get(), "(anonymous namespace)::", "") : mangled;
  // A std::function calls a lambda, which is named after the function that holds it.
  if (name.starts_with("std::_Function_handler<")) name.erase(0, name.find("), ") + 3);
  std::string plain;
  int depth = 0;
  for (const char c : name) {
    if (c == '(' && depth == 0) break;
    depth += c == '<' ? 1 : 0;
    if (depth == 0) plain = c == ' ' ? "" : plain + c;
    depth -= c == '>' && depth > 0 ? 1 : 0;
  }
  const std::size_t last = plain.rfind("::");
  std::size_t before = last == std::string::npos || last == 0 ? std::string::npos : plain.rfind("::", last - 1);
  // A short part, such as a nested type's, says little without the part before it.
  if (before != std::string::npos && before > 0 && last - before < 8) before = plain.rfind("::", before - 1);
  return before == std::string::npos ? plain : plain.substr(before + 2);
}

/// The innermost function of a backtrace that is not the crash handler's or the C or C++ runtime's. Each line is as
/// backtrace_symbols gives it: "MODULE(SYMBOL+0xOFFSET)[0xADDRESS]". Empty for generated code, which has no module.
inline std::string crash_frame(const std::vector<std::string>& backtrace) {
  constexpr std::array runtimes{"libc.", "libm.", "libpthread.", "libstdc++.", "libc++", "libgcc_s."};
  for (std::size_t i = 1; i < backtrace.size(); ++i) {
    const std::string& line = backtrace[i];
    const std::size_t open = line.rfind('(');
    const std::size_t plus = line.find('+', open);
    if (plus == std::string::npos) return "";
    const std::filesystem::path module = line.substr(0, open);
    const std::string file = module.filename();
    if (std::ranges::any_of(runtimes, [&](const char* name) { return file.starts_with(name); })) continue;
    const std::uint64_t offset = std::strtoull(line.c_str() + plus + 1, nullptr, 16);
    const std::string symbol = plus > open + 1 ? line.substr(open + 1, plus - open - 1) : symbol_at(module, offset);
    return symbol.empty() ? fmt::format("{}+{:#x}", file, offset) : short_function_name(symbol);
  }
  return "";
}

}  // namespace ulphound::detail
