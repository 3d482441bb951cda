// A Google Benchmark program that times a problem set on a worker: my-benchmarks WORKER SET.ulp [--benchmark_...]
#include "ulphound/benchmark.hpp"
#include "ulphound/rules/table.hpp"
#include "ulphound/run/isolated.hpp"

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  ulphound::require(argc == 3, "give a worker and a case file");
  const ulphound::OpTable& ops = ulphound::standard_ops();
  ulphound::let_threads_spin();
  ulphound::Isolated worker({.command = {argv[1]}});
  const ulphound::Checker checker(worker, ops);
  for (const ulphound::Problem& problem : ulphound::load_problems(argv[2], ops))
    ulphound::register_benchmark(problem, checker)->Unit(benchmark::kMicrosecond);
  benchmark::RunSpecifiedBenchmarks();
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
