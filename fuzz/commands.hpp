// The commands of the ulphound program. Each takes its parsed arguments and returns the exit status.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ulphound::cli {

enum Status : std::uint8_t { no_fault = 0, fault = 1, bad_input = 2, checked_nothing = 3, cannot_run_here = 77 };

/// What every command that starts a worker takes.
struct WorkerArguments {
  std::string case_timeout = "2s";
  std::int64_t memory_limit_mib = 4096;
  bool require = false;
  bool json = false;
};

struct FuzzArguments : WorkerArguments {
  std::string backend = "eigen";
  std::optional<std::uint64_t> seed;
  std::optional<std::int64_t> cases;
  std::string time;
  std::vector<std::string> ops;
  std::vector<std::string> dtypes;
  std::string nodes = "1..30";
  std::optional<std::int64_t> jobs;
  std::string shard = "0/1";
  std::string known;
  std::string out;
};

struct RunArguments : WorkerArguments {
  std::vector<std::string> files;
  std::vector<std::string> backends;
};

struct ShrinkArguments : WorkerArguments {
  std::string file;
  std::string backend = "eigen";
  std::string output;
  std::string time = "2m";
};

Status fuzz(const FuzzArguments& arguments);
Status run(const RunArguments& arguments);
Status shrink(const ShrinkArguments& arguments);
Status list_backends(bool json);
Status list_ops(bool json, bool markdown);

}  // namespace ulphound::cli
