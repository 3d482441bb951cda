// Each op that oneDNN has a primitive for reaches that primitive, and is right on a plain case.
#include "checker.hpp"

namespace {

namespace dnn = ulphound::test::onednn;

const std::string plain_leaves = R"(x: f32[2,8,6] = input(fill=normal)
dy: f32[2,8,6] = input(fill=normal, seed=1)
p: f32[2,8,6] = input(fill=positive, seed=2)
half: f32[2,8,3] = input(fill=normal, seed=3)
row: f32[6] = input(fill=normal, seed=4)
c: f32[8] = input(fill=normal, seed=5)
v: f32[8] = input(fill=positive, seed=6)
slope: f32[8,1] = input(fill=normal, seed=7)
mask: bool[2,8,6] = input(fill=ramp)
q: u8[2,8,6] = input(fill=ramp)
w: i8[4,8,3][any] = constant(fill=small, scale=2)
m: i8[6,4] = constant(fill=small, scale=2)
bias: i32[4] = constant(data=[-40,0,7,90])
each: f32[4] = constant(data=[0.5,0.25,0.125,1])
zeros: u8[8] = constant(data=[1,2,3,4,5,6,7,8])
s: f32[] = constant(data=0.25)
z: u8[] = constant(data=3)
none: i8[] = constant(data=0)
)";

/// Every result of the last line is an output.
std::string plain_case(const std::string& lines) {
  const std::string last = lines.substr(lines.rfind('\n') + 1);
  return plain_leaves + lines + "\noutput " + last.substr(0, last.find(" ="));
}

/// The generated kernels' log is in the ledger.
const std::string with_exact_log = "option kernel=\"ref:any\"\n";

bool is_onednn_3() { return !dnn::checker().identity().version.starts_with("2."); }

void check_runs_on(const std::string& primitive, const std::vector<std::string>& cases) {
  for (const std::string& lines : cases) {
    for (const std::string option : {"option in_place=0\n", "option in_place=1\n"}) {
      INFO(lines);
      CHECK(dnn::primitives(option + plain_case(lines)) == std::vector{primitive});
    }
  }
}

/// For primitives that came after 2.6.
void check_runs_in_3_on(const std::string& primitive, const std::vector<std::string>& cases) {
  if (is_onednn_3()) return check_runs_on(primitive, cases);
  for (const std::string& lines : cases) {
    INFO(lines);
    CHECK_FALSE(dnn::first_choice(plain_case(lines)).is_fault());
  }
}

}  // namespace

TEST_CASE("functions run on eltwise, alone, backward and as post-ops", "[onednn]") {
  for (const std::string op : {"relu", "abs", "clip", "exp", "sqrt", "tanh", "sigmoid", "gelu", "leaky_relu", "elu",
                               "softplus", "hard_sigmoid", "hard_swish", "mish", "swish"}) {
    const auto check = op == "hard_sigmoid" ? check_runs_in_3_on : check_runs_on;
    const std::string rest = op == "sqrt" ? "p)" : op == "clip" ? "x, min=-0.5, max=1)" : "x)";
    check("eltwise", {fmt::format("y = {}({}", op, rest)});
    check("eltwise backward", {fmt::format("y = {}_grad(dy, {}", op, rest)});
    check("binary", {fmt::format("t = add(p, p)\ny = {}(t)", op)});
  }
  check_runs_on("eltwise", {with_exact_log + "y = log(p)"});
  check_runs_on("eltwise backward", {"y = log_grad(dy, p)"});
  check_runs_on("eltwise", {"y = neg(x)", "y = round(x)", "y = reciprocal(p)", "y = not(mask)",
                            "y = clip(x, min=1, max=0)", "y = reduce_l2(slope, axes=[1])"});
}

TEST_CASE("comparisons, logic and selection run on binary", "[onednn]") {
  for (const std::string op : {"equal", "less", "less_or_equal", "greater", "greater_or_equal"})
    check_runs_on("binary", {fmt::format("y = {}(x, row)", op)});
  check_runs_on("binary", {"y = and(mask, mask)", "y = or(mask, mask)", "y = xor(mask, mask)"});
  check_runs_in_3_on("binary", {"y = where(mask, x, dy)", "y = where(mask, s, row)"});
}

TEST_CASE("prelu, reductions and softmax run on their primitives", "[onednn]") {
  check_runs_on("prelu", {"y = prelu(x, slope)"});
  check_runs_on("prelu backward", {"dx = prelu_grad(x, slope, dy)", "dx, ds = prelu_grad(x, slope, dy)"});
  for (const std::string op : {"min", "prod", "l1", "l2"})
    check_runs_on("reduction", {fmt::format("y = reduce_{}(x, axes=[2])", op)});
  check_runs_on("softmax", {with_exact_log + "y = log_softmax(x)"});
  check_runs_on("softmax backward", {"dx = softmax_grad(dy, p)", "dx = log_softmax_grad(dy, x)"});
}

TEST_CASE("pooling gradients and resizing run on their primitives", "[onednn]") {
  check_runs_on("pooling backward", {"dx = max_pool_grad(x, half, kernel_shape=[2], strides=[2])",
                                     "dx = average_pool_grad(x, half, kernel_shape=[4])"});
  check_runs_on(
      "resampling",
      {R"(y = resize(x, sizes=[2,8,9], mode="linear"))",
       R"(y = resize(x, sizes=[2,8,3], nearest_mode="round_prefer_ceil"))",
       R"(y = resize(x, sizes=[2,8,12], nearest_mode="floor", coordinate_transformation_mode="asymmetric"))"});
  check_runs_on("resampling backward", {R"(dx = resize_grad(x, half, sizes=[2,8,3], mode="linear"))"});
}

TEST_CASE("norms run on their primitives, with as many results as are named", "[onednn]") {
  check_runs_on("layer normalization",
                {"y = layer_norm(x, row, row)", "y, mean, inverse = layer_norm(x, row, axis=1)"});
  check_runs_in_3_on("layer normalization", {"y = rms_norm(x, row)"});
  check_runs_on("layer normalization backward",
                {"dx = layer_norm_grad(x, row, dy)", "dx, ds, db = layer_norm_grad(x, row, dy)"});
  check_runs_on("batch normalization", {"y = batch_norm(x, c, c, c, v)", "t = batch_norm(x, c, c, c, v)\ny = relu(t)",
                                        "y, mean, variance = batch_norm(x, c, c, c, v, training_mode=1)"});
  check_runs_on("batch normalization backward", {"dx, ds = batch_norm_grad(x, c, dy, training_mode=1)",
                                                 "dx, ds, db = batch_norm_grad(x, c, dy, training_mode=1)"});
  check_runs_in_3_on("group normalization", {"y = group_norm(x, c, v, num_groups=2)", "y = instance_norm(x, c, v)",
                                             "flat: f32[3,8] = input(fill=normal)\ny = group_norm(flat, c, v)"});
  check_runs_in_3_on("group normalization backward", {"dx, ds, db = group_norm_grad(x, c, dy, num_groups=4)"});
}

TEST_CASE("moves run on concat and reorder", "[onednn]") {
  check_runs_on("concat", {"y = concat(x, half, dy, axis=2)"});
  check_runs_on("reorder",
                {"y = identity(x)", "y = expand(slope, shape=[2,8,6])", "y = slice(x, starts=[1,2], ends=[2,5])",
                 "y = slice(x, starts=[1], ends=[6], axes=[2], steps=[2])"});
}

TEST_CASE("scales and zero points reach the primitives", "[onednn]") {
  check_runs_in_3_on("reorder", {"y = quantize(p, s, z)", "y = quantize(p, v, zeros)", "y = dequantize(q, s, z)",
                                 "y = dequantize(q, v, zeros)"});
  check_runs_in_3_on("convolution",
                     {"y = conv_integer(q, w, z)", "y = qlinear_conv(q, s, z, w, each, none, s, z, bias)"});
  check_runs_in_3_on("matmul", {"y = matmul_integer(q, m, z)", "y = qlinear_matmul(q, s, z, m, each, none, s, z)"});
}

TEST_CASE("a gradient is lowered to backward primitives", "[onednn]") {
  const auto names =
      dnn::primitives(plain_case("t = layer_norm(x, row)\nu = relu(t)\nl = mul(u, dy)\ndx = grad(l, x)"));
  CHECK(std::ranges::count(names, "eltwise backward") == 1);
  CHECK(std::ranges::count(names, "layer normalization backward") == 1);
}

TEST_CASE("attributes that oneDNN lacks are unsupported, with the cause", "[onednn]") {
  for (const auto& [lines, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"(y = resize(x, sizes=[2,8,9], mode="linear", coordinate_transformation_mode="align_corners"))",
            "half_pixel"},
           {"y = resize(x, sizes=[2,8,3])", "round_prefer_ceil"},
           {"y, places = max_pool(x, kernel_shape=[2])", "places of the maxima"},
           {"y = slice(x, starts=[5], ends=[0], axes=[2], steps=[-1])", "strides"},
           {"y = layer_norm(x, slope)", "along the normalised axes"},
           {"e: f32[0] = input(data=0)\ndx, ds = prelu_grad(e, s, e)", "over an empty axis"},
           {"y = sin(x)", "no primitive for sin"}}) {
    const ulphound::Result result = dnn::first_choice(plain_case(lines));
    INFO(lines);
    CHECK(result.verdict == ulphound::Verdict::unsupported);
    CHECK_THAT(result.message, mentions(cause));
  }
}
