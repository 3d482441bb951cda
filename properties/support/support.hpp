// What the tests share.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "ulphound/graph/op.hpp"
#include "ulphound/graph/verdict.hpp"

namespace ulphound {

struct Result;
class Checker;

namespace cli {
const OpTable& ops();
}  // namespace cli

namespace test {

using cli::ops;

/// A case from its statements.
Case parse(const std::string& statements);
std::string text_of(const Case& which);

Tensor tensor(Type type, const std::vector<double>& values);
std::vector<double> values_of(const Tensor& tensor);

/// The reference's values for the first output.
std::vector<double> evaluate(const std::string& statements);

/// The eigen backend, in this process.
const Checker& eigen_checker();

/// The path of a program that was built beside the tests.
std::string program(const std::string& name);

/// Ends the whole test program with ctest's status for a skip. Catch2 2 has no way to skip one test.
[[noreturn]] void skip_suite(const std::string& reason);

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

struct Output {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs the ulphound program.
Output command(const std::vector<std::string>& arguments);

/// The `--backend` line of a worker that runs eigen, and then does one of the deeds of misbehaving_worker.cpp.
std::string misbehaving(const std::string& deed);

/// The contents of each file in and under a folder, by its path.
std::map<std::string, std::string> contents_under(const std::string& folder);

}  // namespace test
}  // namespace ulphound

template <>
struct Catch::StringMaker<ulphound::Verdict> {
  static std::string convert(ulphound::Verdict verdict) { return std::string(name_of(verdict)); }
};
