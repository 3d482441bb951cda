// What a nightly run does, from outside: ledgers, baselines, bisection, merging, history and old folders.
#include "cli/campaigns.hpp"

using namespace ulphound;
using test::json_from;
using test::misbehaving;
using test::night;
using test::relu_file;

namespace {

namespace fs = std::filesystem;

std::vector<std::string> each_of(const nlohmann::json& list, const char* field) {
  std::vector<std::string> values;
  for (const nlohmann::json& entry : list) values.push_back(entry[field].dump());
  return values;
}

}  // namespace

TEST_CASE("a ledger excuses its faults, without shrinking each hit, and no others", "[cli]") {
  const test::TemporaryFolder folder;
  const auto first = night("faulty inner-stride", folder / "first");
  REQUIRE(first["findings"].size() == 1);
  write_file(folder / "ledger/strides.ulp", read_file(first["findings"][0]["file"].get<std::string>()));

  const auto known = night("faulty inner-stride", folder / "known", {"--known", folder / "ledger"});
  CHECK(known["status"] == 0);
  CHECK(known["ledger"][0]["state"] == "fails");
  CHECK(known["known"][0]["hits"] == first["findings"][0]["hits"]);
  CHECK(known["shrinks"].get<int>() < known["known"][0]["hits"].get<int>());

  const auto more = night("faulty inner-stride,narrowed-operand", folder / "more", {"--known", folder / "ledger"});
  CHECK(more["status"] == 1);
  REQUIRE_FALSE(more["findings"].empty());
  for (const auto& finding : more["findings"])
    CHECK(test::command({"run", finding["file"], "--backend", "faulty inner-stride"}).status == 0);

  CHECK(night("faulty", folder / "mended", {"--known", folder / "ledger"})["ledger"][0]["state"] == "fixed");
}

TEST_CASE("a fault is fixed only if its kernel ran, often enough, and passed", "[cli]") {
  const test::TemporaryFolder folder;
  const auto state = [&](const std::string& fields, const std::string& deed) {
    fs::remove(folder / "ledger/case.ulp.fixed");
    write_file(folder / "ledger/case.ulp", relu_file("#: verdict mismatch\n" + fields));
    return json_from({"ledger", folder / "ledger", "--backend", misbehaving(deed)})["ledger"][0]["state"];
  };
  CHECK(state("#: kernel relu fancy\n", "second-kernel") == "fails");
  CHECK(state("#: kernel relu fancy\n", "nothing") == "fixed");
  CHECK(state("#: kernel relu absent\n", "nothing") == "not_run");
  CHECK(state("#: kernel relu plain\n", "refuse") == "not_run");
  CHECK(state("#: kernel relu plain\n#: isa imaginary\n", "nothing") == "not_run");
  CHECK(state("#: kernel relu plain\n#: rate 1/100000\n", "nothing") == "not_run");
  CHECK(state("#: kernel relu plain\n#: rate 4/12\n", "flaky") == "fails");
  // Neither a crash nor another kernel inherits the excuse of a wrong value.
  for (const char* deed : {"abort", "throw", "write-past", "second-kernel"})
    CHECK(state("#: kernel relu plain\n#: rate 4/12\n#: triggers unary operand 1 axis 0 > 1\n", deed) == "broken");
  CHECK(night(misbehaving("abort"), folder / "out", {"--known", folder / "ledger", "--dtypes", "f32"})["status"] == 1);
}

TEST_CASE("a ledger entry excuses its own fault, and nothing worse", "[cli]") {
  const test::TemporaryFolder folder;
  const auto first = night(misbehaving("slight"), folder / "first", {"--dtypes", "f32"});
  REQUIRE_FALSE(first["findings"].empty());
  for (const auto& finding : first["findings"]) {
    const std::string text = read_file(finding["file"].get<std::string>());
    const std::size_t field = text.find("#: max_error");
    REQUIRE(field != std::string::npos);
    const std::string name = finding["id"].get<std::string>() + ".ulp";
    write_file(folder / "ledger/" + name, text);
    // Files of earlier releases have the error only in their note.
    write_file(folder / "older/" + name, std::string(text).erase(field, text.find('\n', field) + 1 - field));
  }
  const std::string ledger = folder / GENERATE("ledger", "older");
  const auto campaign = [&](const std::string& deed) {
    return night(misbehaving(deed), folder / deed, {"--dtypes", "f32", "--known", ledger});
  };
  CHECK(campaign("slight")["status"] == 0);
  for (const char* deed : {"nan", "zeros", "garbage", "abort"}) {
    INFO(deed);
    const auto worse = campaign(deed);
    CHECK(worse["status"] == 1);
    CHECK_FALSE(worse["findings"].empty());
    CHECK(test::command({"ledger", ledger, "--backend", misbehaving(deed)}).status == 1);
  }
}

TEST_CASE("a ledger entry that does not say how it fails is held to its first failure", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "ledger/case.ulp", relu_file(GENERATE("", "#: verdict mismatch\n")));
  const auto status = [&](const std::string& deed) {
    return test::command({"ledger", folder / "ledger", "--backend", misbehaving(deed)}).status;
  };
  CHECK(status("slight") == 0);
  CHECK(status("garbage") == 1);
  CHECK(status("abort") == 1);
  CHECK(status("slight") == 0);
}

TEST_CASE("a fault that was fixed fails the run when it comes back", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "ledger/case.ulp", relu_file());
  const auto replay = [&](const std::string& deed) {
    return json_from({"ledger", folder / "ledger", "--backend", misbehaving(deed)});
  };
  REQUIRE(test::command({"ledger", folder / "ledger", "--backend", misbehaving("wrong"), "--record"}).status == 0);
  CHECK(replay("wrong")["ledger"][0]["state"] == "fails");
  CHECK(replay("nothing")["ledger"][0]["state"] == "fixed");
  const auto again = replay("wrong");
  CHECK(again["status"] == 1);
  CHECK_THAT(again["ledger"][0]["detail"].get<std::string>(), mentions("is back"));
  CHECK(night(misbehaving("wrong"), folder / "out", {"--known", folder / "ledger", "--dtypes", "f32"})["status"] == 1);
}

TEST_CASE("a fault that only a new worker shows is not taken for fixed", "[cli]") {
  const test::TemporaryFolder folder;
  for (const char* name : {"ledger/a.ulp", "ledger/b.ulp"}) write_file(folder / name, relu_file());
  REQUIRE(test::command({"ledger", folder / "ledger", "--backend", misbehaving("wrong"), "--record"}).status == 0);
  const auto replayed = json_from({"ledger", folder / "ledger", "--backend", misbehaving("wrong-at-first")});
  CHECK(replayed["ledger"][0]["state"] == "fails");
  CHECK(replayed["ledger"][1]["state"] == "fails");
}

TEST_CASE("recording again does not tie an entry for any machine to this one", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "ledger/new.ulp", relu_file());
  write_file(folder / "ledger/anywhere.ulp", relu_file("#: verdict mismatch\n"));
  REQUIRE(test::command({"ledger", folder / "ledger", "--backend", misbehaving("wrong"), "--record"}).status == 0);
  CHECK_THAT(read_file(folder / "ledger/new.ulp"), mentions("#: isa "));
  CHECK_THAT(read_file(folder / "ledger/anywhere.ulp"), !mentions("#: isa "));
}

TEST_CASE("a slip in an entry's triggers is pointed out, and the fault stays known", "[cli]") {
  const test::TemporaryFolder folder;
  const auto first = night("faulty inner-stride", folder / "first");
  const std::string text = read_file(first["findings"][0]["file"].get<std::string>());
  REQUIRE_THAT(text, mentions(" with gaps\n"));
  write_file(folder / "ledger/strides.ulp", replaced(text, " with gaps\n", " with gapz\n"));
  const auto known = night("faulty inner-stride", folder / "known", {"--known", folder / "ledger"});
  CHECK(known["status"] == 0);
  CHECK(known["ledger"][0]["state"] == "fails");
  CHECK_THAT(known["ledger"][0]["detail"].get<std::string>(), mentions("gapz"));
}

TEST_CASE("a known fault of a cache is known in every op", "[cli]") {
  const test::TemporaryFolder folder;
  const auto campaign = [&](const std::string& op, const std::vector<std::string>& more) {
    std::vector<std::string> arguments{"fuzz",     "--backend", "faulty key-without-strides",
                                       "--ops",    op,          "--nodes",
                                       "1",        "--cases",   "1000",
                                       "--seed",   "3",         "--out",
                                       folder / op};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return json_from(arguments);
  };
  REQUIRE(campaign("matmul", {})["status"] == 1);
  const auto known = campaign("conv", {"--known", folder / "matmul"});
  for (const auto& finding : known["findings"]) CHECK(finding["signature"]["site"] != "a cache");
  CHECK(known["verdicts"]["mismatch"].get<int>() + known["verdicts"]["memory"].get<int>() > 0);
}

TEST_CASE("findings are listed worst first, and the ordinary case is saved", "[cli]") {
  const test::TemporaryFolder folder;
  const auto json = night("faulty inner-stride,zero-stride,truncating-store", folder / "out");
  CHECK(each_of(json["findings"], "reach") == std::vector<std::string>{"\"ordinary\"", "\"exotic\"", "\"exotic\""});
  CHECK(json["findings"][1]["impact"]["verdict"] == "mismatch");
  const fs::path ordinary = fs::path(json["findings"][0]["file"].get<std::string>()).replace_filename("ordinary.ulp");
  CHECK(test::command({"run", ordinary, "--backend", "faulty truncating-store"}).status == 1);
  CHECK(json_from({"ledger", folder / "out", "--backend", "faulty inner-stride,zero-stride,truncating-store"})["ledger"]
            .size() == 3);
}

TEST_CASE("a saved passing case that turns unsupported fails the run", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "ledger/conv.ulp", "ulphound 1\nx: f32[1,1,2] = input(data=1)\ny = conv(x, x)\noutput y\n");
  CHECK(test::command({"ledger", folder / "ledger", "--record"}).status == 0);
  CHECK_THAT(read_file(folder / "ledger/conv.ulp"), mentions("#: verdict pass\nx:"));
  CHECK(night(misbehaving("nothing"), folder / "before", {"--known", folder / "ledger"})["status"] == 0);
  const auto after = night(misbehaving("refuse-conv"), folder / "after", {"--known", folder / "ledger"});
  CHECK(after["status"] == 1);
  CHECK(after["ledger"][0]["state"] == "broken");
}

TEST_CASE("--bisect gives 1 only for the recorded fault, 0 on a pass, and else 125", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "case.ulp", relu_file("#: verdict mismatch\n#: kernel relu plain\n#: rate 4/12\n"));
  const auto status = [&](const std::string& backend) {
    return test::command({"run", "--bisect", folder / "case.ulp", "--backend", backend}).status;
  };
  CHECK(status(misbehaving("wrong")) == 1);
  CHECK(status(misbehaving("flaky")) == 1);
  CHECK(status(misbehaving("nothing")) == 0);
  CHECK(status(misbehaving("second-kernel")) == 0);
  for (const char* deed : {"abort", "throw", "refuse", "unavailable"}) CHECK(status(misbehaving(deed)) == 125);
  CHECK(status(folder / "not-built") == 125);
  CHECK(test::command({"run", "--bisect", "--nope"}).status == 125);
  write_file(folder / "case.ulp", relu_file(""));
  CHECK(status(misbehaving("second-kernel")) == 1);
  write_file(folder / "case.ulp", relu_file("") + "---\nx: f32[1] = input(data=1)\ny = relu(x)\noutput y\n");
  CHECK(status(misbehaving("wrong")) == 1);
  write_file(folder / "case.ulp", relu_file("", "option same=backend\n"));
  CHECK(status("eigen") == 125);
}

TEST_CASE("a wrong value that is a stray read at the other guard page is still the recorded fault", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "case.ulp",
             "ulphound 1\n#: verdict mismatch\n#: kernel relu\na: f32[2][0] = input(data=0)\ny = relu(a)\noutput y\n");
  CHECK(json_from({"run", folder / "case.ulp", "--backend", "faulty zero-stride"})["results"][0]["verdict"] ==
        "memory");
  CHECK(test::command({"run", "--bisect", folder / "case.ulp", "--backend", "faulty zero-stride"}).status == 1);
}

TEST_CASE("--baseline tells a regression from a fault that was there before", "[cli]") {
  const test::TemporaryFolder folder;
  const auto json = night("faulty inner-stride,zero-stride", folder / "out", {"--baseline", "faulty inner-stride"});
  std::map<std::string, std::string> labels;
  for (const auto& finding : json["findings"])
    labels[finding["headline"].get<std::string>().ends_with("relu") ? "relu" : "add"] = finding["baseline"];
  CHECK(labels == std::map<std::string, std::string>{{"add", "old"}, {"relu", "new"}});
}

TEST_CASE("shards merge to what one process finds, in any order and any number of times", "[cli]") {
  const test::TemporaryFolder folder;
  const std::string backend = "faulty inner-stride,zero-stride,over-read";
  const auto whole = night(backend, folder / "whole");
  REQUIRE(whole["findings"].size() == 3);
  for (const std::string shard : {"0", "1", "2"}) night(backend, folder / shard, {"--shard", shard + "/3"});

  CHECK_THAT(test::command({"merge", folder / "2", "--out", folder / "all"}).out,
             mentions("shard 0/3, 1/3 of seed 5 are missing"));
  const auto merged = json_from({"merge", folder / "1", folder / "0", "--out", folder / "all"});
  for (const char* field : {"status", "cases", "verdicts", "bounds"}) CHECK(merged[field] == whole[field]);
  for (const char* field : {"id", "hits", "first_case"})
    CHECK(each_of(merged["findings"], field) == each_of(whole["findings"], field));
  CHECK(std::distance(fs::directory_iterator(folder / "all/findings"), {}) == 3);

  const auto before = test::contents_under(folder / "all");
  test::command({"merge", folder / "all", folder / "0", folder / "2", folder / "0", "--out", folder / "all"});
  CHECK(test::contents_under(folder / "all") == before);

  CHECK_THAT(test::command({"merge", folder / "0", folder / "whole", "--out", folder / "x"}).err,
             mentions("the same cases"));
  CHECK_THAT(test::command({"merge", folder / "0", "--out", folder / "whole"}).err, mentions("is no merge"));
}

TEST_CASE("a shard that was stopped in a shrink fails the merge and the report", "[cli]") {
  const test::TemporaryFolder folder;
  REQUIRE(night("faulty", folder / "shard")["status"] == 0);
  auto state = nlohmann::json::parse(read_file(folder / "shard/campaign.json"));
  state["unfinished"] = {500};
  write_file(folder / "shard/campaign.json", state.dump());
  CHECK(test::command({"merge", folder / "shard", "--out", folder / "all"}).status == 1);
  test::command({"report", folder / "all"});
  CHECK_THAT(read_file(folder / "all/junit.xml"), mentions("case 500"));
}

TEST_CASE("a failure that needs its worker's history is filed with the one case that matters", "[cli]") {
  const test::TemporaryFolder folder;
  const auto json =
      night(misbehaving("spoilt"), folder / "out", {"--dtypes", "f32", "--jobs", "1", "--no-stale-caches"});
  // A case that spoils the worker and has a relu of its own is filed too, as flaky.
  const auto& findings = json["findings"];
  const auto traced = std::find_if(findings.begin(), findings.end(), [](const nlohmann::json& each) {
    return read_file(each["file"].get<std::string>()).find("\n---\n") != std::string::npos;
  });
  REQUIRE(traced != findings.end());
  const std::string file = (*traced)["file"];
  const std::vector<Case> cases = load_cases(file, test::ops());
  REQUIRE(cases.size() == 2);
  CHECK(cases[0].graph.nodes.back().op == "add");
  CHECK(cases[0].graph.leaf_elements() <= 2);
  CHECK(test::command({"run", file, "--backend", misbehaving("spoilt")}).status == 1);
}

TEST_CASE("--around finds the fault beside a passing seed", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "mine.ulp", relu_file(""));
  const auto json = json_from({"fuzz", "--backend", "faulty over-read", "--around", folder / "mine.ulp", "--seed", "1",
                               "--cases", "400", "--out", folder / "out"});
  REQUIRE(json["findings"].size() == 1);
  CHECK(json["findings"][0]["elements"] == 7);
}

TEST_CASE("a campaign folder of an earlier release merges, reports, serves as a ledger and is kept whole", "[cli]") {
  const test::TemporaryFolder folder;
  const std::string backend = "faulty inner-stride,zero-stride";
  fs::copy(ULPHOUND_SOURCE_DIR "/properties/cases/campaign-format-2", folder / "old", fs::copy_options::recursive);
  const auto before = test::contents_under(folder / "old");
  const auto state = nlohmann::json::parse(before.at("campaign.json"));

  CHECK(json_from({"merge", folder / "old", "--out", folder / "merged"})["cases"] == state["cases"]);
  CHECK(test::has_red_junit(folder / "merged"));
  CHECK(night(backend, folder / "excused", {"--known", folder / "old"})["status"] == 0);

  // It does not say which build it tested, so its cases run again.
  const std::vector<std::string> as_stored{"--seed", "3", "--effort", "1"};
  const auto resumed = night(backend, folder / "old", as_stored);
  CHECK(resumed["verdicts"] == night(backend, folder / "fresh", as_stored)["verdicts"]);
  CHECK(each_of(resumed["findings"], "id") == each_of(state["findings"], "id"));
  CHECK(test::contents_under(folder / "old/earlier/1") == before);
}

TEST_CASE("the manual lists each fault of the ledgers", "[cli]") {
  const std::string page = read_file(ULPHOUND_SOURCE_DIR "/docs/bugs-found.md");
  Index listed = 0;
  for (const fs::path& file : fs::recursive_directory_iterator(ULPHOUND_SOURCE_DIR "/fuzz/ledgers")) {
    if (file.extension() != ".ulp") continue;
    INFO(file);
    CHECK(page.find(fmt::format("(../{})", fs::relative(file, ULPHOUND_SOURCE_DIR).string())) != std::string::npos);
    ++listed;
  }
  CHECK(listed > 0);
}
