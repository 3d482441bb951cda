// Finding workers, reading durations and catching interrupts.
#include "setup.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <wordexp.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <map>

#include "ulphound/io/literals.hpp"

namespace ulphound::cli {
namespace {

std::atomic<bool> interrupted = false;

std::vector<std::string> split_words(const std::string& line) {
  if (std::error_code ignored; line.find('/') != std::string::npos && std::filesystem::is_regular_file(line, ignored))
    return {line};
  wordexp_t words{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs yet.
  require(::wordexp(line.c_str(), &words, WRDE_NOCMD) == 0,
          "--backend {}: a quote is open, or it needs a shell; for that, write sh -c '...'", line);
  std::vector<std::string> command(words.we_wordv, words.we_wordv + words.we_wordc);
  ::wordfree(&words);
  require(!command.empty(), "--backend is empty");
  return command;
}

bool is_on_path(const std::string& program) {
  const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe)
  std::istringstream folders(path == nullptr ? "" : path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (::access((std::filesystem::path(folder) / program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

}  // namespace

WorkerSettings worker_settings(const std::string& backend, const WorkerArguments& arguments) {
  WorkerSettings settings{split_words(backend), static_cast<std::size_t>(arguments.memory_limit_mib) << 20};
  std::string& program = settings.command.front();
  std::vector<std::string> names;
  for (const auto& [name, needs] : built_in_backends) {
    names.emplace_back(name);
    if (program != name) continue;
    program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("ulphound-" + program);
    if (std::filesystem::exists(program)) return settings;
    throw Unavailable(fmt::format("the {} backend was not built; it needs {}", name, needs));
  }
  if (program.find('/') == std::string::npos && !is_on_path(program)) {
    throw InputError(detail::unknown_name("backend", program, names));
  }
  return settings;
}

Seconds parse_duration(std::string_view flag, std::string_view text) {
  const std::map<std::string_view, double> units{{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  const std::size_t split = text.find_last_of("0123456789.") + 1;
  const std::optional<double> number = detail::read_number<double>(text.substr(0, split));
  const auto unit = units.find(text.substr(split));
  if (!number || !(*number > 0 && *number < 1e6 * 3600) || unit == units.end()) {
    reject("{} {}: give a time such as 500ms, 90s, 10m or 8h", flag, text);
  }
  return Seconds(std::min(*number * unit->second, 1e9));
}

Index usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

double cpu_seconds(int who) {
  rusage usage{};
  ::getrusage(who, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int signal) {
    // `timeout` signals a process and then its group, which is one request and not two.
    static std::atomic<std::time_t> first = 0;
    if (!interrupted.exchange(true)) first = std::time(nullptr);
    if (first != 0 && std::time(nullptr) > first + 1) std::_Exit(128 + signal);
  };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

bool was_interrupted() { return interrupted; }

}  // namespace ulphound::cli
