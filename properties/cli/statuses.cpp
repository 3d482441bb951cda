// A command ends with 0 only if it checked what it was asked to.
#include "cli/campaigns.hpp"

using namespace ulphound;
using test::command;
using test::json_from;
using test::misbehaving;
using test::night;

namespace {

namespace fs = std::filesystem;

/// A chain of one op. Every value is hidden but the last.
std::string chain_of(const std::string& call, Index length) {
  std::string text = "ulphound 1\nw: f32[4] = input(fill=small, seed=1)\nx0: f32[4] = input(fill=small)\n";
  for (Index i = 1; i <= length; ++i) text += fmt::format("x{} = {}\n", i, fmt::format(fmt::runtime(call), i - 1));
  return text + fmt::format("output x{}\n", length);
}

}  // namespace

TEST_CASE("a campaign that checks nothing does not pass", "[cli]") {
  const test::TemporaryFolder folder;
  CHECK(night(misbehaving("refuse"), folder / "out")["status"] == 3);
  CHECK(test::has_red_junit(folder / "out"));
  CHECK(command({"fuzz", "--backend", misbehaving("unavailable")}).status == 77);
  CHECK(command({"fuzz", "--backend", misbehaving("unavailable"), "--require"}).status == 3);
}

TEST_CASE("a campaign does not pass on a backend that mostly refuses an op that it declares", "[cli]") {
  const test::TemporaryFolder folder;
  const std::string deed = GENERATE("refuse-products", "refuse-real-products");
  const test::Output output =
      command({"fuzz", "--backend", misbehaving(deed), "--seed", "1", "--cases", "1500", "--out", folder / "out"});
  CHECK(output.status == 3);
  CHECK_THAT(output.out, mentions("matmul was checked in"));
  CHECK_THAT(output.out, mentions("have it declare only what it takes"));
  CHECK(test::has_red_junit(folder / "out"));
}

TEST_CASE("a campaign does not pass without an op or a dtype that was asked for", "[onednn]") {
  const auto campaign = [](const std::string& ops, const std::string& dtypes) {
    return command({"fuzz", "--backend", "onednn", "--seed", "1", "--cases", "5", "--nodes", "1..1", "--ops", ops,
                    "--dtypes", dtypes});
  };
  if (campaign("relu", "f32").status == 77) test::skip_suite("oneDNN is not built");
  CHECK(campaign("relu", "f32").status == 0);
  const test::Output gather = campaign("gather,relu", "f32");
  CHECK(gather.status == 3);
  CHECK_THAT(gather.out, mentions("gather was asked for, and never checked"));
  const test::Output doubles = campaign("relu", "f32,f64");
  CHECK(doubles.status == 3);
  CHECK_THAT(doubles.out, mentions("f64 was asked for, and never checked"));
}

TEST_CASE("run and shrink do not pass a case that was refused, or that tells nothing", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "relu.ulp", test::relu_file());
  write_file(folder / "cancels.ulp", "ulphound 1\nx: f32[3] = input(data=[1e8,1.5,-1e8])\ny = reduce_sum(x)\noutput y");
  write_file(folder / "pinned.ulp", test::relu_file("", "option kernel=absent\n"));
  for (const char* name : {"run", "shrink"}) {
    INFO(name);
    CHECK(command({name, folder / "relu.ulp"}).status == 0);
    const test::Output refused = command({name, folder / "relu.ulp", "--backend", misbehaving("refuse")});
    CHECK(refused.status == 3);
    CHECK_THAT(refused.err, mentions("it is unsupported: use a backend that takes it"));
    const test::Output wide = command({name, folder / "cancels.ulp"});
    CHECK(wide.status == 3);
    CHECK_THAT(wide.err, mentions("it is inconclusive"));
    CHECK(command({name, folder / "pinned.ulp", "--backend", misbehaving("nothing")}).status == 3);
  }
  CHECK(command({"run", folder / "relu.ulp", folder / "cancels.ulp"}).status == 3);
  CHECK(command({"run", folder / "cancels.ulp", folder / "relu.ulp", "--backend", misbehaving("wrong")}).status == 1);
}

TEST_CASE("a pass has its error figures too", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "sum.ulp", "ulphound 1\nx: f32[1000] = input(data=0.1)\ny = reduce_sum(x)\noutput y");
  CHECK_THAT(command({"run", folder / "sum.ulp"}).out, mentions("% of what is allowed"));
  const nlohmann::json error = json_from({"run", folder / "sum.ulp"})["results"][0]["worst_error"];
  CHECK(error["ulps"] > 0);
  CHECK(error["share"] > 0);
  CHECK(error["share"] <= 1);
}

TEST_CASE("a ledger with a file that did not run does not pass", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "ledger/here.ulp", test::relu_file("#: verdict pass\n"));
  CHECK(command({"ledger", folder / "ledger"}).status == 0);
  write_file(folder / "ledger/elsewhere.ulp", test::relu_file("#: verdict mismatch\n#: isa imaginary\n"));
  CHECK(command({"ledger", folder / "ledger"}).status == 3);
}

TEST_CASE("a merge passes only with every shard", "[cli]") {
  const test::TemporaryFolder folder;
  for (const std::string shard : {"0", "1"})
    REQUIRE(night("eigen", folder / shard, {"--shard", shard + "/2"})["status"] == 0);
  const test::Output half = command({"merge", folder / "0", "--out", folder / "all"});
  CHECK(half.status == 3);
  CHECK_THAT(half.out, mentions("shard 1/2 of seed 5 is missing"));
  CHECK(test::has_red_junit(folder / "all"));
  CHECK(command({"merge", folder / "1", "--out", folder / "all"}).status == 0);
  CHECK_FALSE(test::has_red_junit(folder / "all"));

  write_file(folder / "ledger/case.ulp", test::relu_file("#: verdict pass\n"));
  night("eigen", folder / "1", {"--shard", "1/2", "--known", folder / "ledger"});
  CHECK(command({"merge", folder / "0", folder / "1", "--out", folder / "mixed"}).status == 3);
  // The ledgers' files now have one name, and other contents.
  write_file(folder / "other/case.ulp", test::relu_file("#: verdict pass\n# Edited.\n"));
  night("eigen", folder / "0", {"--shard", "0/2", "--known", folder / "other"});
  CHECK(command({"merge", folder / "0", folder / "1", "--out", folder / "edited"}).status == 3);
}

TEST_CASE("a campaign runs again on a backend that has changed, and keeps the old results", "[cli]") {
  const test::TemporaryFolder folder;
  const std::string worker = folder / "worker";
  const auto campaign = [&] { return night(worker, folder / "out", {"--dtypes", "f32"}); };
  const auto rebuild = [&](const std::string& deed) {
    write_file(worker, "#!/bin/sh\nexec " + misbehaving(deed));
    fs::permissions(worker, fs::perms::owner_all);
  };
  rebuild("nothing");
  REQUIRE(campaign()["status"] == 0);
  rebuild("nothing");
  CHECK(campaign()["status"] == 0);
  CHECK_FALSE(fs::exists(folder / "out/earlier"));

  const std::string green = read_file(folder / "out/campaign.json");
  rebuild("wrong");
  const auto broken = campaign();
  CHECK(broken["status"] == 1);
  CHECK(broken["cases"] == 1000);
  CHECK(read_file(folder / "out/earlier/1/campaign.json") == green);

  const auto findings = test::contents_under(folder / "out/findings");
  rebuild("nothing");
  CHECK(campaign()["status"] == 0);
  CHECK(test::contents_under(folder / "out/earlier/2/findings") == findings);
}

TEST_CASE("a green campaign is not resumed on a backend that has changed in a way that no digest shows", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "worker",
             fmt::format("#!/bin/sh\nexec {} $(cat {})", test::program("misbehaving-worker"), folder / "deed"));
  fs::permissions(folder / "worker", fs::perms::owner_all);
  write_file(folder / "deed", "nothing");
  REQUIRE(night(folder / "worker", folder / "out", {"--dtypes", "f32"})["status"] == 0);
  write_file(folder / "deed", "wrong");
  CHECK(night(folder / "worker", folder / "out", {"--dtypes", "f32"})["status"] == 1);
}

TEST_CASE("a program whose bytes have changed is another build", "[cli]") {
  const test::TemporaryFolder folder;
  fs::copy(test::program("misbehaving-worker"), folder / "worker");
  night(folder / "worker", folder / "out");
  write_file(folder / "worker", read_file(folder / "worker") + "a new section");
  night(folder / "worker", folder / "out");
  CHECK(fs::exists(folder / "out/earlier/1/campaign.json"));
}

TEST_CASE("the gate does not pass with a case that it could not compare", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "two.ulp", test::relu_file() + "---\nx: f32[1,1,2] = input(data=1)\ny = conv(x, x)\noutput y");
  const test::Output output = command({"gate", folder / "two.ulp", "--threshold", "10000%", "--backend",
                                       misbehaving("nothing"), "--baseline", misbehaving("refuse-conv")});
  CHECK(output.status == 3);
  CHECK_THAT(output.out, mentions("some cases were not compared"));
}

TEST_CASE("a long chain of nodes is no fault of eigen's", "[cli]") {
  const test::TemporaryFolder folder;
  write_file(folder / "chain.ulp", chain_of("relu(x{})", 40000));
  CHECK(command({"run", folder / "chain.ulp"}).status == 0);
}

TEST_CASE("a chain of more ops than oneDNN can fuse is no fault of its", "[onednn]") {
  const test::TemporaryFolder folder;
  write_file(folder / "unary.ulp", chain_of("relu(x{})", 10000));
  write_file(folder / "binary.ulp", chain_of("max(x{}, w)", 100));
  const test::Output output = command({"run", folder / "unary.ulp", folder / "binary.ulp", "--backend", "onednn"});
  if (output.status == 77) test::skip_suite("oneDNN is not built");
  CHECK(output.status == 0);
}
