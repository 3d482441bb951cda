// Programs and benchdnn lines for oneDNN. The programs are built against the library that the worker has.
#include "onednn/checker.hpp"
#include "repro/export_support.hpp"

using namespace ulphound;

namespace {

test::Output outcome_with_onednn(const std::string& source) {
  const std::string folder = fmt::format(R"sh("$(ldd {} | sed -n 's|.*=> \(.*\)/libdnnl.*|\1|p')")sh",
                                         shell_word(test::program("ulphound-onednn")));
  return test::outcome_of(source, fmt::format("-isystem {0}/../include -L{0} -Wl,-rpath,{0} -ldnnl", folder));
}

std::string onednn_program(const std::vector<Case>& earlier, const Case& which) {
  const Checker& checker = test::onednn::checker();
  return cpp_program(earlier, which, checker.after(earlier).replay(which), checker).text;
}

/// A oneDNN worker whose benchdnn is a script that says the same of every line. Without an outcome, it has none.
struct WithBenchdnn {
  explicit WithBenchdnn(const std::string& outcome) {
    for (const char* tool : {"env", "timeout"})
      std::filesystem::create_symlink(std::string("/usr/bin/") + tool, folder / tool);
    if (!outcome.empty()) {
      write_file(folder / "benchdnn", "#!/bin/sh\necho 'tests:1 " + outcome + ":1 listed:0'\n");
      std::filesystem::permissions(folder / "benchdnn", std::filesystem::perms::owner_all);
    }
    test::onednn::checker();
    executor.emplace(WorkerSettings{{"env", "PATH=" + folder / "", test::program("ulphound-onednn")}});
  }

  /// The line without its environment, or the reason why there is none.
  std::string line_of(const std::string& statements, bool fails = false) {
    const Checker checker(*executor, test::ops(), Seconds(60));
    Result result;
    if (fails) result.verdict = Verdict::mismatch;
    const ReproJobs scene = repro_jobs_of({}, test::parse(statements), result, checker);
    const std::string text = scene.subject.part("offer/benchdnn.txt");
    const std::string objection = scene.subject.refusal + objection_to_offer(scene, "benchdnn.txt");
    return objection.empty() ? text.substr(text.rfind("benchdnn ")) : objection;
  }

  test::TemporaryFolder folder;
  std::optional<Isolated> executor;
};

std::string benchdnn_line_of(const std::string& statements) { return WithBenchdnn("passed").line_of(statements); }

const std::string pinned_relu = "option kernel=\"ref:any\"\na: f32[9] = input(fill=normal)\ny = relu(a)\noutput y";

}  // namespace

TEST_CASE("a program for many primitives passes, after an earlier case", "[onednn]") {
  const std::string text = onednn_program({test::parse(pinned_relu)}, test::parse(R"(option threads=3
option in_place=1
a: f32[2,8,5,5][aBcd8b] = input(fill=normal)
w: f32[8,4,3,3][any] = input(fill=normal, seed=1)
s: f32[8,1,1] = input(fill=normal, seed=2)
t = conv(a, w, group=2)
u = mul(t, s)
v = relu(u)
p = max_pool(v, kernel_shape=[2,2])
g = max_pool_grad(v, p, kernel_shape=[2,2])
m: f32[3,4][6,1]+2 = input(fill=normal, seed=3)
n = transpose(m)
q = matmul(m, n)
r = softmax(q)
k: f32[3] = input(fill=normal, seed=4)
l = layer_norm(r, k)
c = concat(l, q, axis=1)
d = slice(c, starts=[1], ends=[4], axes=[1])
y = reduce_sum(d, axes=[0])
output v, p, g, q, l, y)"));
  CHECK_THAT(text, mentions("earlier_1();") && mentions("append_eltwise") && mentions("omp_set_num_threads(3)"));
  const test::Output ran = outcome_with_onednn(text);
  CHECK(ran.out.empty());
  CHECK(ran.status == 0);
}

TEST_CASE("a program says so if its pinned kernel is absent", "[onednn]") {
  std::string text = onednn_program({}, test::parse(pinned_relu));
  const std::string call = "pd, \"ref:any\"";
  text.replace(text.find(call), call.size(), "pd, \"none\"");
  const test::Output ran = outcome_with_onednn(text);
  CHECK_THAT(ran.out, mentions("refuses this implementation"));
  CHECK(ran.status == 77);
}

TEST_CASE("a crash in making a primitive descriptor has a program too", "[onednn]") {
  const Case which = test::parse(R"(a: f32[0,2] = input(data=0)
b: f32[0,1] = input(data=0)
y = prelu_grad(a, b, a)
output y)");
  const Checker& checker = test::onednn::checker();
  const Result result = checker.replay(which);
  if (result.verdict != Verdict::crash) {
    WARN("skipped: this oneDNN does not crash on the case");
    return;
  }
  CHECK(outcome_with_onednn(cpp_program({}, which, result, checker).text).status > 128);
}

TEST_CASE("a benchdnn line says the primitive, or there is a reason why none can", "[onednn]") {
  if (test::onednn::checker().identity().version.starts_with("2.")) {
    CHECK_THAT(benchdnn_line_of(pinned_relu), mentions("syntax of oneDNN 3"));
    return;
  }
  CHECK(benchdnn_line_of(pinned_relu) ==
        "benchdnn --eltwise --dir=FWD_I --alg=eltwise_relu --alpha=0 --beta=0 --dt=f32 --tag=a --attr-scratchpad=user "
        "--impl=ref:any 9\n");
  CHECK(benchdnn_line_of(R"(a: f32[2,4,7,5][140,1,20,4] = input(data=0)
w: f32[6,2,3,1][any] = input(data=0)
s: f32[6,1,1] = input(data=0)
t = conv(a, w, group=2, strides=[2,1], pads=[1,0,1,0])
y: f32[2,6,4,5][any] = add(t, s)
output y)") ==
        "benchdnn --conv --dir=FWD_I --dt=f32:f32:f32 --stag=acdb --wtag=any --dtag=any --attr-scratchpad=user "
        "--attr-post-ops=binary_add:f32:2:abcd g2mb2ic4_ih7iw5_oc6oh4ow5_kh3kw1_sh2sw1_ph1pw0_dh0dw0\n");
  CHECK(benchdnn_line_of(
            "a: f32[2,3][5,1] = input(data=0)\nb: f32[3,4][1,3] = input(data=0)\ny = matmul(a, b)\noutput y") ==
        "benchdnn --matmul --dt=f32:f32:f32 --wtag=ba --dtag=ab --strides=5x1:: --attr-scratchpad=user 2x3:3x4\n");
  CHECK_THAT(benchdnn_line_of("a: f32[2,3][5,1] = input(data=0)\ny = reduce_sum(a, axes=[1])\noutput y"),
             mentions("no format tag"));
  CHECK_THAT(benchdnn_line_of("a: f32[2,3] = input(data=0)\nt = softmax(a)\ny = softmax(t)\noutput y"),
             mentions("the case has 2"));
}

TEST_CASE("a program and a benchdnn line state groups, their dtypes and the conversion of weights", "[onednn]") {
  if (test::onednn::checker().identity().version.starts_with("2.")) return;
  const std::string layer = R"(x: f32[2,96] = input(fill=normal)
w: u4[4,96] = input(fill=full, seed=1)
s: f32[4,3] = input(fill=positive, seed=2)
z: u4[4,3] = input(fill=full, seed=3)
b: f32[4] = input(fill=normal, seed=4)
y = quantized_matmul(x, w, s, z, b, block_size=32)
output y)";
  CHECK(outcome_with_onednn(onednn_program({}, test::parse(layer))).status == 0);
  CHECK(benchdnn_line_of(layer) ==
        "benchdnn --matmul --dt=f32:u4:f32 --bia-dt=f32 --bia_mask=2 --stag=ab --wtag=ba --dtag=ab "
        "--attr-scratchpad=user --attr-fpmath=strict:true --attr-scales=wei:3:f32:32x1 "
        "--attr-zero-points=wei:3:u4:32x1 2x96:96x4\n");
}

TEST_CASE("a benchdnn line is offered only if it ran, and ended as its case did", "[onednn]") {
  if (test::onednn::checker().identity().version.starts_with("2.")) return;
  CHECK_THAT(WithBenchdnn("failed").line_of(pinned_relu, true), mentions("benchdnn --eltwise"));
  CHECK_THAT(WithBenchdnn("passed").line_of(pinned_relu, true), mentions("its line gave 'pass'"));
  CHECK_THAT(WithBenchdnn("failed").line_of(pinned_relu), mentions("its line gave 'mismatch'"));
  CHECK_THAT(WithBenchdnn("skipped").line_of(pinned_relu, true), mentions("does not test its line"));
  CHECK_THAT(WithBenchdnn("").line_of(pinned_relu, true), mentions("no benchdnn on the PATH"));
}
