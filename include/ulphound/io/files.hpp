// Reading whole files, and replacing them so that a reader never sees half of one.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "ulphound/core/descriptor.hpp"
#include "ulphound/io/parse.hpp"

namespace ulphound {

/// As much as protobuf allows a model.
inline constexpr std::size_t max_file_bytes = std::size_t{1} << 31;
/// A pipe or a device has no size, so only reading shows that it is endless.
inline constexpr std::size_t max_stream_bytes = std::size_t{1} << 27;

inline std::string read_file(const std::filesystem::path& path) {
  const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat facts{};
  if (!file || ::fstat(file.get(), &facts) != 0) reject("{}: {}", path.string(), detail::last_error());
  const bool is_stream = !S_ISREG(facts.st_mode);
  const std::size_t limit = is_stream ? max_stream_bytes : max_file_bytes;
  const std::size_t size = is_stream ? 0 : static_cast<std::size_t>(facts.st_size);
  std::string text;
  if (size <= limit) text.reserve(size);
  while (std::max(size, text.size()) <= limit) {
    const ssize_t count = file.read_into(text);
    if (count == 0) return text;
    if (count < 0) reject("{}: {}", path.string(), detail::last_error());
  }
  reject("{}: the {} is over the limit of {} MiB", path.string(), is_stream ? "stream" : "file", limit >> 20);
}

namespace detail {

/// In any capitals. `extension` has its dot.
inline bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  return std::ranges::equal(path.extension().string(), extension, {}, to_lower);
}

/// What macOS and Emacs leave beside a file, under nearly its name.
inline bool is_litter(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name.starts_with("._") || name.starts_with(".#");
}

inline bool is_written_directly(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(path, ignored) && !is_regular_file(symlink_status(path, ignored));
}

inline std::filesystem::path draft_of(const std::filesystem::path& path) {
  return fmt::format("{}.{}.part", path.string(), ::getpid());
}

/// Why `write_file` would fail, short of a full disk. Empty if it would not. It leaves nothing behind.
inline std::string obstacle_to_writing(std::filesystem::path path) {
  std::error_code ignored;
  if (path.empty()) return "the name is empty";
  if (!path.has_filename() || is_directory(path, ignored)) return std::generic_category().message(EISDIR);
  if (is_written_directly(path)) return ::access(path.c_str(), W_OK) == 0 ? "" : last_error();
  while (path.parent_path().has_relative_path() && !exists(path.parent_path(), ignored)) path = path.parent_path();
  // Permissions say too little: root has them all, even in /proc.
  const std::filesystem::path probe = draft_of(path);
  if (!Descriptor(::open(probe.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666))) return last_error();
  std::filesystem::remove(probe, ignored);
  return "";
}

}  // namespace detail

/// Call it before the work whose result the file is to hold.
inline void require_writable(const std::filesystem::path& path) {
  const std::string obstacle = detail::obstacle_to_writing(path);
  require(obstacle.empty(), "cannot write {}: {}", path.string(), obstacle);
}

/// The same, for a folder that is made if need be.
inline void require_writable_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  const std::string obstacle = detail::obstacle_to_writing(folder / "probe");
  require(obstacle.empty(), "cannot {} the folder {}: {}", is_directory(folder, ignored) ? "write in" : "make",
          folder.string(), obstacle);
}

/// Writes beside the target and renames, so the old contents survive a failure. A device or pipe is written directly.
inline void write_file(const std::filesystem::path& path, std::string_view contents) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), ignored);
  const bool direct = detail::is_written_directly(path);
  const fs::path draft = direct ? path : detail::draft_of(path);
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
