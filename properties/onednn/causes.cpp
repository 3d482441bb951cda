// Grouping and ranking, against the labelled causes of the ledger's entries.
#include <fstream>

#include "onednn/checker.hpp"
#include "ulphound/repro/cpp.hpp"
#include "ulphound/run/case_file.hpp"

using namespace ulphound;

namespace {

struct LabelledFinding {
  std::string entry;
  std::string reach;
  std::string cause;
  Finding finding;
};

/// An entry that passes here is tried again with AVX2, where some were found.
std::vector<LabelledFinding> labelled_findings(const Checker& checker) {
  const std::string root = ULPHOUND_SOURCE_DIR;
  std::vector<LabelledFinding> all;
  std::ifstream labels(root + "/properties/onednn/causes.txt");
  for (std::string line; std::getline(labels, line);) {
    LabelledFinding each;
    if (line.starts_with('#') || !(std::istringstream(line) >> each.entry >> each.reach >> each.cause)) continue;
    Case which = CaseFile(root + "/fuzz/ledgers/onednn/" + each.entry + ".ulp", test::ops()).cases.back();
    Result result = checker.replay(which);
    if (!result.is_fault() && which.options.emplace("isa", "avx2").second) result = checker.replay(which);
    if (!result.is_fault()) continue;
    each.finding = investigate(which, result, checker, {Seconds(600)});
    checker.start_afresh();
    all.push_back(std::move(each));
  }
  return all;
}

}  // namespace

TEST_CASE("the ledger's entries give about one finding for each cause, ranked as labelled", "[onednn-causes]") {
  const Checker& checker = test::onednn::checker();
  if (checker.identity().version != "3.13.4" || !processor_features().contains("avx512_bf16"))
    test::skip_suite("the labels are for oneDNN 3.13.4 on a processor with AVX-512 and bf16");
  const std::vector<LabelledFinding> all = labelled_findings(checker);
  REQUIRE(all.size() >= 75);

  std::map<FaultSignature, std::string> families;
  std::set<std::string> causes;
  std::map<std::string, int> called_ordinary;
  Ints lines;
  for (const auto& [entry, reach, cause, finding] : all) {
    INFO(entry);
    CHECK(families.try_emplace(finding.explanation.signature, cause).first->second == cause);
    causes.insert(cause);
    called_ordinary[reach] += finding.reach() == Reach::ordinary ? 1 : 0;
    lines.push_back(std::ranges::count(cpp_program({}, finding.shrunk, finding.result, checker).text, '\n'));
  }
  CHECK(100 * families.size() <= 115 * causes.size());
  CHECK(called_ordinary["ordinary"] >= 12);
  CHECK(called_ordinary["exotic"] <= 2);
  std::ranges::sort(lines);
  CHECK(lines[lines.size() / 2] < 60);
}
