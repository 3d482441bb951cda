// Reading whole files, and replacing them so that a reader never sees half of one.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "ulphound/core/descriptor.hpp"
#include "ulphound/io/parse.hpp"

namespace ulphound {

inline constexpr std::size_t max_file_bytes = std::size_t{1} << 30;

inline std::string read_file(const std::filesystem::path& path) {
  const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) reject("{}: {}", path.string(), detail::last_error());
  std::string text;
  while (text.size() <= max_file_bytes) {
    const ssize_t count = file.read_into(text);
    if (count == 0) return text;
    if (count < 0) reject("{}: {}", path.string(), detail::last_error());
  }
  reject("{}: the file is over the limit of {} bytes", path.string(), max_file_bytes);
}

/// Writes beside the target and renames, so the old contents survive a failure. A device or pipe is written directly.
inline void write_file(const std::filesystem::path& path, std::string_view contents) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), ignored);
  const bool direct = fs::exists(path, ignored) && !fs::is_regular_file(fs::symlink_status(path, ignored));
  const fs::path draft = direct ? path : fs::path(fmt::format("{}.{}.part", path.string(), ::getpid()));
  const detail::Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  // A network file system may report a full disk only when it is made to write.
  const auto is_in_place = [&] { return ::fdatasync(file.get()) == 0 && ::rename(draft.c_str(), path.c_str()) == 0; };
  if (file && file.write_all(contents) && (direct || is_in_place())) return;
  const std::string cause = detail::last_error();
  if (!direct) fs::remove(draft, ignored);
  reject("cannot write {}: {}", path.string(), cause);
}

inline std::vector<Case> load_cases(const std::filesystem::path& path, const OpTable& ops) {
  return parse_cases(read_file(path), ops, path.string());
}

}  // namespace ulphound
