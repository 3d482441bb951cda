// Starts the CUDA workers.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/support.hpp"
#include "ulphound/io/files.hpp"
#include "ulphound/run/campaign.hpp"
#include "ulphound/run/isolated.hpp"

namespace ulphound::test::cuda {

/// A program of this build, with its arguments.
class Running {
 public:
  explicit Running(std::vector<std::string> command) : executor_({located(std::move(command))}) {}

  Executor& executor() { return executor_; }
  const Checker& checker() const { return checker_; }
  Result replay(const std::string& statements) const { return checker_.replay(parse(statements)); }

 private:
  static std::vector<std::string> located(std::vector<std::string> command) {
    if (!std::filesystem::exists(program("ulphound-cuda"))) skip_suite("the cuda backends were not built");
    command[0] = program(command[0]);
    return command;
  }

  Isolated executor_;
  Checker checker_{executor_, ops()};
};

/// A case for each family of kernels, and each way to run it.
inline const std::vector<std::string> one_of_each_family{
    "a: f16[3,5][1,4] = input(fill=normal)\nb: bf16[1] = input(data=2)\nt = mul(a, b)\nu = gelu(t)\ny: i32[3,5] = "
    "cast(u)\noutput u, y",
    "a: f32[33,17] = input(fill=normal)\nb: f32[17,9] = input(fill=normal)\ny = matmul(a, b)\noutput y",
    "x: f32[1,4,7,6] = input(fill=normal)\nw: f32[2,2,2,3] = input(fill=normal)\n"
    "y = conv(x, w, dilations=[2,1], group=2)\ndx = conv_grad_input(y, w, input_shape=[1,4,7,6], dilations=[2,1], "
    "group=2)\n"
    "dw = conv_grad_weight(x, y, kernel_shape=[2,3], dilations=[2,1], group=2)\noutput y, dx, dw",
    "x: f32[1,2,7] = input(fill=normal)\na = max_pool(x, kernel_shape=[3])\nb = average_pool(x, "
    "kernel_shape=[2])\noutput a, b",
    "x: f32[2,600] = input(fill=normal)\ns: f32[600] = input(fill=normal)\na = reduce_sum(x, axes=[1])\n"
    "b = arg_max(x, axis=1)\nc = softmax(x)\nd = layer_norm(x, s)\noutput a, b, c, d",
    "x: f64[3] = input(fill=normal)\ni: i64[40] = input(fill=index, scale=3)\nu: f64[40] = input(fill=normal)\n"
    "y = scatter_elements(x, i, u, reduction=\"add\")\nz = gather(y, i)\noutput y, z",
};

/// The first finding of a campaign that knows only which ops to draw.
inline std::optional<Finding> first_finding(const std::vector<std::string>& command, const Scope& scope, Index cases) {
  Running scout(command);
  const Generator generate(ops(), settings_for(scout.executor(), scope));
  for (Index index = 0; index < cases; ++index) {
    const Case drawn = generate(1, index);
    const Result result = scout.checker().check(drawn, Placement::end);
    if (result.is_fault()) return investigate(drawn, result, scout.checker(), {Seconds(600)});
  }
  return std::nullopt;
}

}  // namespace ulphound::test::cuda
