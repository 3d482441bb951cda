// The buffers and checks of exported programs, and the files beside them, on a backend that only copies.
#include "repro/export_support.hpp"

using namespace ulphound;

namespace {

/// Copies each operand's buffer to its result's, and then spoils some bytes.
class Copier : public Backend {
 public:
  std::string name = "copier";
  std::vector<std::pair<ValueId, Index>> spoiled;
  bool is_mended = false;  ///< It spoils nothing itself, but its programs still do.
  bool writes_programs = true;

  Identity start(const Options& /*options*/) override { return {.name = name}; }
  Support support() override { return {}; }

  void run(Run& run) override {
    Program program(run);
    program.command = "g++ -std=c++17 repro.cpp";
    for (const Node& node : run.graph().nodes) {
      if (node.is_leaf()) continue;
      const std::string from = program.buffer(node.operands[0]);
      const std::string to = program.buffer(node.result());
      const std::size_t size = std::min(run.buffer(node.operands[0]).size(), run.buffer(node.result()).size());
      program.say("std::memcpy({}, {}, {});", to, from, size);
      std::ranges::copy(run.buffer(node.operands[0]).first(size), run.buffer(node.result()).begin());
    }
    for (const auto& [victim, byte] : spoiled) {
      program.say("((char*){})[{}] = 0x40;", program.buffer(victim), byte);
      if (!is_mended) *(run.buffer(victim).data() + byte) = std::byte{0x40};
    }
    run.announce({"copy", name, {}, {}, {}});
    if (writes_programs && run.transcribes()) program.finish();
  }
};

/// Its values are a, then y.
Case copy_of(const std::string& type, const std::string& data) {
  return test::parse(fmt::format("a: {0} = input(data={1})\ny: {0} = identity(a)\noutput y", type, data));
}

Finding unshrunk_finding(const Case& which, const Checker& checker) {
  Finding finding;
  finding.backend = checker.identity().title();
  finding.original = finding.shrunk = which;
  finding.result = checker.check_one(which, Placement::end);
  finding.rate = {2, 2};
  return finding;
}

const std::string hostile_text = "x\\ \n#error */ ?\?/\n\"'`$(y)\r\n``` <b>@z | )ulp\" \xe2\x80\xae\\";

}  // namespace

TEST_CASE("a program passes in every dtype and layout, with every check", "[repro]") {
  const std::vector<std::pair<std::string, std::string>> tensors{
      {"f64[2]", "[0.1,5e-324]"},
      {"f32[2,3][1,4]+2", "[0.1,-0.0,inf,nan,1e-45,3e38]"},
      {"f16[6]", "[0.1,-65504,6e-8,-inf,nan,0]"},
      {"bf16[2,3][aB4b]", "[0.1,3e38,1e-40,inf,nan,-7]"},
      {"f8e4m3[4]", "[448,-0.002,nan,0.3]"},
      {"f8e5m2[4]", "[57344,-inf,nan,0.00002]"},
      {"i64[3]", "[-9223372036854775808,9223372036854775807,9007199254740993]"},
      {"i32[3,3][BA2a2b]", "[1,2,3,4,5,6,7,8,-2147483648]"},
      {"i8[]", "-128"},
      {"u8[0,2]", "0"},
      {"bool[2]", "[1,0]"}};
  std::string text;
  std::vector<std::string> outputs;
  for (const auto& [type, data] : tensors) {
    outputs.push_back(fmt::format("y{}", outputs.size()));
    text += fmt::format("a{0}: {1} = input(data={2})\n{0}: {1} = identity(a{0})\n", outputs.back(), type, data);
  }
  const Case which = test::parse(fmt::format("{}output {}", text, fmt::join(outputs, ", ")));
  Copier backend;
  InProcess executor(backend);
  const Checker checker(executor, test::ops());
  const Result result = checker.check_one(which, Placement::front);
  REQUIRE(!result.is_fault());
  const test::Output ran = test::outcome_of(cpp_program({}, which, result, checker).text);
  CHECK(ran.out.empty());
  CHECK(ran.status == 0);
}

TEST_CASE("a program shows each kind of harm, whether or not its case had it", "[repro]") {
  const Case which = test::parse(R"(a: bf16[2] = input(data=1)
b = identity(a)
c: i32[2][2] = input(data=1)
d: i32[2][2] = identity(c)
e: f32[1,2][aB4b] = input(data=1)
f: f32[1,2][aB4b] = identity(e)
output b, d, f)");
  const auto [victim, byte, words] =
      GENERATE(table<ValueId, Index, std::string>({{1, 3, "b[1]: actual 4, expected 1 to 1"},
                                                   {2, 0, "c[0]: actual 64, expected 1 to 1"},
                                                   {3, -1, "byte -1 of d was written"},
                                                   {3, 4, "d[1]: actual "},
                                                   {5, 15, "f[3]: actual 2, expected 0 to 0"}}));
  Copier backend;
  backend.spoiled = {{victim, byte}};
  backend.is_mended = GENERATE(true, false);
  InProcess executor(backend);
  const Checker checker(executor, test::ops());
  const test::Output ran =
      test::outcome_of(cpp_program({}, which, checker.check_one(which, Placement::end), checker).text);
  CHECK_THAT(ran.out, mentions(words));
  CHECK(ran.status == 1);
}

TEST_CASE("a program places elements that lie too far apart to list", "[repro]") {
  const Case which = copy_of("f32[2,2][100000,1]", "[1,2,3,4]");
  Copier backend;
  backend.spoiled = {{1, 400006}};
  InProcess executor(backend);
  const Checker checker(executor, test::ops());
  const std::string text = cpp_program({}, which, checker.check_one(which, Placement::end), checker).text;
  CHECK(text.size() < 4000);
  CHECK_THAT(test::outcome_of(text).out, mentions("y + 100001[0]: actual 3, expected 4 to 4"));
}

TEST_CASE("a program shows a fault that only the outputs before it reveal", "[repro]") {
  // The input's low byte is 0x43, so the spoiled result is three steps away, and inside the bounds of tanh.
  const Case which = test::parse("a: f32[] = input(data=7.629455467e-06)\nt = tanh(a)\ny = identity(t)\noutput t, y");
  Copier backend;
  backend.spoiled = {{2, 0}};
  InProcess executor(backend);
  const Checker checker(executor, test::ops());
  const std::string text = cpp_program({}, which, checker.check_one(which, Placement::end), checker).text;
  CHECK_THAT(text, mentions("if (host::holds(t, "));
  CHECK_THAT(test::outcome_of(text).out, mentions("y[0]: actual"));
}

TEST_CASE("a program makes the trial that its case asks for", "[repro]") {
  Copier backend;
  InProcess executor(backend);
  const Checker checker(executor, test::ops());
  Case which = test::parse("a: f32[3] = input(data=1)\nb: f32[3] = input(data=0)\ny = add(a, b)\noutput y");
  const auto program_with = [&](const Options& options) {
    which.options = options;
    return cpp_program({}, which, checker.check_one(which, Placement::end), checker).text;
  };
  CHECK_THAT(program_with({{"after", "data"}}), mentions("earlier_1();"));
  const test::Output ran = test::outcome_of(program_with({{"invalid", "extents"}}));
  CHECK(ran.out == "expected a refusal, but the call was accepted\n");
  CHECK(ran.status == 1);
}

TEST_CASE("a program has only the helpers that it calls", "[repro]") {
  Copier backend;
  backend.spoiled = {{1, 0}};
  InProcess executor(backend);
  const Checker checker(executor, test::ops());
  const std::string text = repro_files(unshrunk_finding(copy_of("f32[2]", "1"), checker), checker, "x").at("repro.cpp");
  for (const char* helper : {"Narrow", "bf16", "expect_untouched", "holds(", "refused", "INFINITY"})
    CHECK_THAT(text, !mentions(helper));
}

TEST_CASE("text from a backend or a case stays text in every file", "[repro]") {
  Copier backend;
  backend.name = hostile_text;
  backend.spoiled = {{1, 0}};
  InProcess executor(backend);
  const Checker checker(executor, test::ops());
  Case which = copy_of("u8[1]", "1");
  which.graph.values[0].name = "int";
  which.graph.values[1].name = hostile_text;
  const Attachments files = repro_files(unshrunk_finding(which, checker), checker, "w 'a b' $(c);");

  const test::Output ran = test::outcome_of(files.at("repro.cpp"));
  CHECK(ran.out == hostile_text + "[0]: actual 64, expected 1 to 1\n");

  CHECK_THAT(files.at("test.cpp"), !mentions("\n#error"));
  CHECK_THAT(files.at("test.cpp"), mentions(R"({"w", "a b", "$(c);"})"));
  CHECK(detail::cpp_lines("a)ulp\"\n") == "R\"ulp1(a)ulp\"\n)ulp1\"");

  std::string fence;
  std::string prose;
  std::istringstream lines(files.at("report.md"));
  for (std::string line; std::getline(lines, line);) {
    const std::string ticks = line.substr(0, line.find_first_not_of('`'));
    if (fence.empty()) prose += line + "\n";
    if (ticks.size() >= std::max<std::size_t>(fence.size(), 3)) fence = fence.empty() ? ticks : "";
  }
  CHECK(fence.empty());
  CHECK_THAT(prose, mentions(R"(\<b\>@&#8203;z \|)") && !mentions("<b>") && !mentions("\n#error"));
  CHECK_THAT(files.at("report.md"), mentions(R"(--backend 'w '\''a b'\'' $(c);')"));
}

TEST_CASE("a backend that writes no programs still gets a test and a report", "[repro]") {
  Copier backend;
  backend.spoiled = {{1, 0}};
  backend.writes_programs = false;
  InProcess executor(backend);
  const Checker checker(executor, test::ops());
  const Finding finding = unshrunk_finding(copy_of("u8[1]", "1"), checker);
  CHECK_THROWS_WITH(cpp_program({}, finding.shrunk, finding.result, checker), "copier writes no programs");
  const Attachments files = repro_files(finding, checker, "copier");
  CHECK(files.size() == 2);
  CHECK_THAT(files.at("test.cpp"), mentions("y = identity(a)"));
  CHECK_THAT(files.at("report.md"),
             mentions("y[0] is 64, must be exactly 1") && mentions("| Fails in | 2 of 2 replays |"));
}
