// A worker that runs the eigen backend, and then does what its argument says after each relu of over 4 elements.
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>

#include "eigen/backend.hpp"
#include "ulphound/backend/worker.hpp"

namespace {

using namespace ulphound;

struct Victim {
  Run& run;
  volatile char* x;
  volatile char* y;
  Index y_bytes;
  bool is_row_major;
};

using Deed = std::function<void(const Victim&)>;

void wait_for_ever() {
  while (true) ::pause();
}

/// Replaces each element of a row-major result by a function of it.
Deed changing(float (*change)(float)) {
  return [change](const Victim& v) {
    auto* y = reinterpret_cast<volatile float*>(v.y);  // NOLINT(*-reinterpret-cast)
    for (Index i = 0; v.is_row_major && i < v.y_bytes / Index{sizeof(float)}; ++i) y[i] = change(y[i]);
  };
}

std::map<std::string, Deed> deeds(const std::string& file) {
  return {
      {"nothing", [](const Victim&) {}},
      {"wrong", [](const Victim& v) { v.y[size_of(f32) - 1] = 0x55; }},
      {"slight", changing([](float y) { return y < 1e38F ? y * 1.000002F : y; })},
      {"zeros", changing([](float /*y*/) { return 0.0F; })},
      {"nan", changing([](float /*y*/) { return std::nanf(""); })},
      {"garbage", changing([](float /*y*/) { return 12345.0F; })},
      {"tell-secrets",
       [](const Victim&) {
         const char* token = std::getenv("TOKEN");  // NOLINT(concurrency-mt-unsafe)
         throw std::runtime_error(fmt::format("/home/someone/kernels/relu.cpp: cannot use {}", token));
       }},
      {"spoilt", [](const Victim& v) { v.y[size_of(f32) - 1] = 0x55; }},
      {"abort",
       [](const Victim&) {
         fmt::print(stderr, "an assertion failed\n");
         std::abort();
       }},
      {"exit", [](const Victim&) { std::_Exit(3); }},
      {"throw", [](const Victim&) { throw std::runtime_error("no luck\x1b[2J"); }},
      {"hang", [](const Victim&) { wait_for_ever(); }},
      {"hang-and-tell",
       [file](const Victim&) {
         std::ofstream(file) << ::getpid() << '\n';
         wait_for_ever();
       }},
      {"stall-once",
       [file](const Victim&) {
         if (std::ifstream(file)) return;
         std::ofstream(file) << '\n';
         wait_for_ever();
       }},
      {"hog",
       [](const Victim& v) {
         v.run.scratch("much", std::size_t{1} << 28);
         wait_for_ever();
       }},
      {"read-past", [](const Victim& v) { v.y[0] = v.x[v.y_bytes]; }},
      {"write-past", [](const Victim& v) { v.y[v.y_bytes] = 0; }},
      {"read-before", [](const Victim& v) { [[maybe_unused]] const char before = v.x[-1]; }},
      {"overrun-scratch", [](const Victim& v) { *(v.run.scratch("workspace", 10).data() + 12) = std::byte{1}; }},
      {"change-input", [](const Victim& v) { v.x[0] = static_cast<char>(v.x[0] ^ 1); }},
      {"write-gap", [](const Victim& v) { v.y[size_of(f32)] = 0; }},
      {"chatter",
       [](const Victim&) {
         for (int i = 0; i < 20000; ++i) std::puts("a verbose library prints this to stdout");
       }},
      {"flaky",
       [calls = 0](const Victim& v) mutable {
         if (++calls % 3 == 0) v.y[size_of(f32) - 1] = 0x55;
       }},
      {"wrong-at-first",
       [calls = 0](const Victim& v) mutable {
         if (++calls == 1) v.y[size_of(f32) - 1] = 0x55;
       }},
      {"second-kernel",
       [](const Victim& v) {
         if (v.run.option(kernel_option) == "fancy") v.y[size_of(f32) - 1] = 0x55;
       }},
  };
}

class Misbehaving : public eigen::EigenBackend {
 public:
  Misbehaving(std::string name, const std::string& file) : name_(std::move(name)), deed_(deeds(file)[name_]) {}

  Identity start(const Options& options) override {
    Identity identity = EigenBackend::start(options);
    identity.name = "misbehaving";
    if (name_ == "unavailable") identity.unavailable = "there is no such device here";
    return identity;
  }

  void run(Run& run) override {
    if (name_ == "refuse") unsupported("nothing at all");
    if (name_ == "refuse-conv" && run.graph().nodes.back().op == "conv") unsupported("no convolutions");
    for (const Node& node : run.graph().nodes) {
      if (node.op != "matmul") continue;
      if (name_ == "refuse-products") unsupported("no products");
      if (name_ == "refuse-real-products" && run.graph().type(node.result()).count() > 1) unsupported("only 1 x 1");
    }
    for (Index index = 0; name_ == "trap-in-div" && index < std::ssize(run.graph().nodes); ++index) {
      if (run.graph().nodes[index].op != "div") continue;
      run.announce({"div", "plain", {index}});
      static_cast<void>(std::raise(SIGFPE));
    }
    if (name_ == "idle") return;
    EigenBackend::run(run);
    if (name_ == "spoilt" && !std::exchange(spoilt_, spoilt_ || spoils(run.graph()))) return;
    for (Index index = 0; deed_ && index < std::ssize(run.graph().nodes); ++index) {
      const Node& node = run.graph().nodes[index];
      const Type& type = run.graph().type(node.result());
      if (node.op != "relu" || type.count() <= 4 || type.dtype != f32) continue;
      const bool fancy = run.option(kernel_option) == "fancy";
      run.announce({"relu", fancy ? "fancy" : "plain", {index}, {fancy ? "plain" : "fancy"}});
      deed_({run, static_cast<char*>(run.tensor(node.operands[0]).data),
             static_cast<char*>(run.tensor(node.result()).data), type.count() * static_cast<Index>(size_of(f32)),
             run.graph().values[node.result()].layout == Layout{}});
    }
  }

 private:
  static bool spoils(const Graph& graph) {
    return std::ranges::any_of(
        graph.nodes, [&](const Node& node) { return node.op == "add" && graph.type(node.result()).rank() == 5; });
  }

  bool spoilt_ = false;  ///< Set for good by an earlier run.
  std::string name_;
  Deed deed_;
};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  write_all(STDOUT_FILENO, "a banner, printed before the worker has taken over stdout\n");
  Misbehaving backend(argc > 1 ? argv[1] : "nothing", argc > 2 ? argv[2] : "");
  return serve(backend);
}
