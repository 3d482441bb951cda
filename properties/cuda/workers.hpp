// Starts the CUDA workers.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/support.hpp"
#include "ulphound/campaign/campaign.hpp"
#include "ulphound/run/isolated.hpp"
#include "ulphound/util/files.hpp"

namespace ulphound::test::cuda {

/// A program of this build, with its arguments, and any variables for its environment.
class Running {
 public:
  explicit Running(std::vector<std::string> command, const std::vector<std::string>& variables = {})
      : executor_({located(std::move(command), variables)}) {}

  Executor& executor() { return executor_; }
  const Checker& checker() const { return checker_; }
  Result replay(const std::string& statements) const { return checker_.replay(parse(statements)); }

 private:
  static std::vector<std::string> located(std::vector<std::string> command, const std::vector<std::string>& variables) {
    if (!std::filesystem::exists(program("ulphound-cuda"))) skip_suite("the cuda backends were not built");
    command[0] = program(command[0]);
    command.insert(command.begin(), variables.begin(), variables.end());
    if (!variables.empty()) command.insert(command.begin(), "env");
    return command;
  }

  Isolated executor_;
  Checker checker_{executor_, ops()};
};

/// A case for each family of kernels, and each way to run it.
inline const std::vector<std::string> one_of_each_family{
    R"(a: f16[3,5][1,4] = input(fill=normal)
       b: bf16[1] = input(data=2)
       t = mul(a, b)
       u = gelu(t)
       y: i32[3,5] = cast(u)
       output u, y)",
    R"(a: f32[33,17] = input(fill=normal)
       b: f32[17,9] = input(fill=normal)
       y = matmul(a, b)
       output y)",
    R"(x: f32[1,4,7,6] = input(fill=normal)
       w: f32[2,2,2,3] = input(fill=normal)
       y = conv(x, w, dilations=[2,1], group=2)
       dx = conv_grad_input(y, w, input_shape=[1,4,7,6], dilations=[2,1], group=2)
       dw = conv_grad_weight(x, y, kernel_shape=[2,3], dilations=[2,1], group=2)
       output y, dx, dw)",
    R"(x: f32[1,2,7] = input(fill=normal)
       a = max_pool(x, kernel_shape=[3])
       b = average_pool(x, kernel_shape=[2])
       output a, b)",
    R"(x: f32[2,600] = input(fill=normal)
       s: f32[600] = input(fill=normal)
       a = reduce_sum(x, axes=[1])
       b = arg_max(x, axis=1)
       c = softmax(x)
       d = layer_norm(x, s)
       output a, b, c, d)",
    R"(x: f32[2,64] = input(fill=normal)
       w: q4_0[5,64][96,1]+32 = input(fill=normal)
       b: f32[5] = input(fill=normal)
       q: u4[3,5] = input(fill=full)
       s: f32[3,3] = input(fill=normal)
       z: u4[3,3] = input(fill=full, seed=1)
       h = linear(x, w, b)
       y = quantized_matmul(h, q, s, z, block_size=2)
       output h, y)",
    R"case(x: f64[3] = input(fill=normal)
       i: i64[40] = input(fill=index, scale=3)
       u: f64[40] = input(fill=normal)
       y = scatter_elements(x, i, u, reduction="add")
       z = gather(y, i)
       output y, z)case",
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
