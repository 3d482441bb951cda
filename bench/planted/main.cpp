// Lists the planted kernels, or tests one: by ulphound's default check, by tolerances, or at its witness.
#include <algorithm>
#include <array>
#include <exception>
#include <iostream>
#include <string_view>
#include <vector>

#include "catalogue.hpp"
#include "check.hpp"
#include "tolerances.hpp"

namespace {

using planted::Entry;

constexpr int usage_status = 2;

void print_list(const std::vector<Entry>& all) {
  constexpr std::array ops{"gemm",     "matmul", "attention", "softmax", "layer_norm",
                           "rms_norm", "gelu",   "swish",     "softplus"};
  for (const Entry& entry : all) {
    std::cout << entry.name << '\t' << (entry.is_bug() ? "bug" : "correct") << '\t'
              << ops.at(static_cast<std::size_t>(entry.op)) << '\t' << entry.description << '\n';
  }
}

int print_tolerances(const Entry& entry) {
  const auto word = [](bool is_flagged) { return is_flagged ? "flagged" : "passed"; };
  const planted::Flags flags = flags_by_tolerance(entry);
  std::cout << "allclose " << word(flags.allclose) << " nmse " << word(flags.nmse) << '\n';
  return 0;
}

int print_witness(const Entry& entry) {
  const planted::WitnessErrors errors = errors_at_witness(entry);
  std::cout << entry.name << (errors.differ() ? " shows" : " does not show") << ": the RMS error is " << errors.with_bug
            << ", and " << errors.without << " without the bug\n";
  return errors.differ() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  const std::vector<Entry> all = planted::catalogue();
  if (words.size() == 1 && words[0] == "--list") {
    print_list(all);
    return 0;
  }
  const auto entry = words.empty() ? all.end() : std::ranges::find(all, words.back(), &Entry::name);
  if (entry != all.end()) {
    if (words.size() == 1) return planted::check(entry->name, entry->op, entry->variant);
    if (words.size() == 2 && words[0] == "--tolerances") return print_tolerances(*entry);
    if (words.size() == 2 && words[0] == "--witness") return print_witness(*entry);
  }
  std::cerr << "usage: ulphound-planted --list | [--tolerances | --witness] NAME, with a name from the list\n";
  return usage_status;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return usage_status;
}
