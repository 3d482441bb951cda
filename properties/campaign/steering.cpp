// Which cases a timed campaign runs, and in which order findings are listed.
#include "ulphound/campaign/steering.hpp"

#include "support/support.hpp"

using namespace ulphound;

namespace {

detail::Steering::Candidate candidate_of(const std::string& type) {
  return {test::parse("a: " + type + " = input(fill=normal)\ny = relu(a)\noutput y"), test::ops()};
}

/// How many of 1,000 draws of each case are chosen, after the first has run 300 times at 10 ms.
std::pair<int, int> chosen(const detail::Steering::Candidate& worn, const detail::Steering::Candidate& other,
                           const std::vector<Family>& families = {}) {
  detail::Steering steering;
  for (int run = 0; run < 300; ++run) steering.learn(worn, {}, false, {}, Seconds(0.01));
  std::pair<int, int> counts;
  for (Index turn = 1000; turn < 3000; turn += 2) {
    counts.first += steering.chooses(worn, turn, families, Seconds(1e-5)) ? 1 : 0;
    counts.second += steering.chooses(other, turn + 1, families, Seconds(1e-5)) ? 1 : 0;
  }
  return counts;
}

}  // namespace

TEST_CASE("steering prefers what has not run, and rules nothing out", "[campaign]") {
  const auto [worn, fresh] = chosen(candidate_of("f32[4,4]"), candidate_of("bf16[2,16,3][48,1,16]"));
  CHECK(worn > 0);
  CHECK(worn < 100);
  CHECK(fresh == 1000);
}

TEST_CASE("steering avoids the odd layout of a fault that has been met often", "[campaign]") {
  const detail::Steering::Candidate gapped = candidate_of("f32[4,4][8,1]");
  Family known{.hits = 5};
  known.explanation.features = gapped.conditions;
  std::ranges::copy_if(gapped.conditions, std::inserter(known.explanation.triggers, known.explanation.triggers.end()),
                       &Condition::is_odd_layout);
  CHECK(chosen(candidate_of("f32[4,4]"), gapped).second == 1000);
  CHECK(chosen(candidate_of("f32[4,4]"), gapped, {known}).second < 100);
}

TEST_CASE("a fused operand is counted by the axes that it varies along", "[campaign]") {
  const Case which = test::parse(R"(a: f32[2,3,4,5][60,1,15,3] = input(data=0)
t = relu(a)
b: f32[3,1,1] = input(data=0)
y: f32[2,3,4,5][60,1,15,3] = add(t, b)
output y)");
  Fusions fusions;
  fusions.add(which.graph, {"eltwise", "jit", {1, 3}}, test::ops());
  const Fusions::Counts& row = fusions.counts.at("eltwise").at("channels-last");
  CHECK(pattern_name(std::ranges::max_element(row) - row.begin()) == "1C11");
  CHECK(std::ranges::count(row, 0) == 15);
}

TEST_CASE("families are the same, and rank the same, in any order of arrival", "[campaign]") {
  const auto form = [](const char* id, const char* site, Reach reach, Verdict verdict) {
    Family family{.id = id, .hits = 1, .impact = {reach, verdict}};
    family.explanation.signature.site = site;
    return family;
  };
  const std::vector<Family> forms{
      form("a", "gaps", Reach::exotic, Verdict::mismatch), form("b", "crash", Reach::ordinary, Verdict::crash),
      form("c", "silent", Reach::exotic, Verdict::memory), form("d", "silent", Reach::ordinary, Verdict::mismatch),
      form("e", "tiny", Reach::unusual, Verdict::mismatch)};
  Ints order = first_integers(std::ssize(forms));
  do {
    Progress progress;
    for (const Index i : order) progress.admit(forms[i]);
    const auto site_of = [](const Family* family) { return family->explanation.signature.site; };
    REQUIRE(map_each(progress.ranked(), site_of) == std::vector<std::string>{"silent", "crash", "tiny", "gaps"});
  } while (std::ranges::next_permutation(order).found);
}
