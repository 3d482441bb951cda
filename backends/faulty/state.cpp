// Faults that lie outside the graph: in how threads share the work, and in what caches remember.
#include <atomic>
#include <latch>
#include <thread>

#include "fault.hpp"
#include "loops.hpp"

namespace ulphound::faulty {
namespace {

void in_parallel(Index threads, const std::function<void(Index)>& work) {
  std::vector<std::jthread> team;
  for (Index thread = 0; thread < threads; ++thread) team.emplace_back(work, thread);
}

/// A true race, so it comes and goes. The accesses are atomic one by one, which keeps the program defined.
void race_for_total(Call& call) {
  const Index threads = call.threads();
  if (!call.is_real() || threads == 1 || call.result().type.count() > 1 || call.count(0) < 8) return;
  const Reals x = call.reals(0);
  std::atomic<double> total = 0;
  std::latch start(threads);
  in_parallel(threads, [&](Index thread) {
    start.arrive_and_wait();
    const double before = total;
    double share = 0;
    for (Index i = thread; i < std::ssize(x); i += threads) share += x[i];
    std::this_thread::yield();
    total = before + share;
  });
  call.give({total});
}

void drop_remainder_rows(Call& call) {
  const Index rows = Matmul::left(call.shape(0)).rows;
  const Index columns = Matmul::right(call.shape(1)).columns;
  if (!call.is_real() || rows < call.threads()) return;
  const Index shared_out = rows / call.threads() * call.threads();
  for (Index i = 0; i < call.result().type.count(); ++i) {
    if (i / columns % rows >= shared_out) call.leave_unwritten(i);
  }
}

void overlap_shares(Call& call) {
  const auto threads = static_cast<std::size_t>(call.threads());
  if (!call.is_real() || threads < 3 || terms(call) < call.threads()) return;
  reduce(call, [&](Line x) {
    double total = 0;
    const std::size_t share = (x.size() + threads - 1) / threads;
    for (std::size_t thread = 0; thread < threads; ++thread)
      total += sum(x.subspan(thread * x.size() / threads, share));
    return total;
  });
}

void wait_for_idle_threads(Call& call) {
  const Index threads = call.threads();
  if (!call.is_real() || threads < 4) return;
  const Index rows = call.count(0) / line_length(call);
  if (rows == 1) return;
  std::latch barrier(threads);
  in_parallel(threads, [&](Index thread) {
    if (thread < rows) barrier.arrive_and_wait();
  });
}

/// What a cache's key may leave out.
enum class Part : std::uint8_t { op, attributes, dtypes, strides, data };

std::string key_without(Part left_out, const Call& call) {
  std::string key = fmt::format("{} {}", static_cast<int>(left_out), to_string(call.result().type.shape));
  if (left_out != Part::op) key += call.node.op;
  for (const auto& [name, attribute] : left_out == Part::attributes ? Attributes{} : call.node.attributes) {
    key += std::visit([label = name](const auto& value) { return fmt::format(" {}={}", label, value); }, attribute);
  }
  for (const TensorView& view : call.views) {
    key += to_string(view.type.shape);
    if (left_out != Part::dtypes) key += name_of(view.type.dtype);
    if (left_out != Part::strides) key += to_string(view.layout.strides) + block_tag(view.layout);
  }
  return key;
}

/// The plan that an earlier run built under the same key. Failing that, this call's own is kept for later runs.
const Plan* cached_plan(Part left_out, Call& call) {
  const std::string key = key_without(left_out, call);
  if (const auto found = call.library.cached.find(key); found != call.library.cached.end()) return &found->second;
  Plan plan{call.node, call.views, {}};
  if (left_out == Part::data) plan.operands = {call.x(0), call.x(1)};
  call.library.built.try_emplace(key, std::move(plan));
  return nullptr;
}

void reuse_strides(Call& call) {
  if (const Plan* plan = cached_plan(Part::strides, call)) call.views[0].layout = plan->views[0].layout;
}

void reuse_dtype(Call& call) {
  if (const Plan* plan = cached_plan(Part::dtypes, call)) call.views[0].type = plan->views[0].type;
}

void reuse_activation(Call& call) {
  if (const Plan* plan = cached_plan(Part::op, call)) call.node.op = plan->node.op;
}

void reuse_attributes(Call& call) {
  if (const Plan* plan = cached_plan(Part::attributes, call)) call.node.attributes = plan->node.attributes;
}

void reuse_weights(Call& call) {
  if (const Plan* plan = cached_plan(Part::data, call)) call.x(1) = plan->operands[1];
}

}  // namespace

Kind thread_faults() {
  return {"threads",
          {
              {"race", "from 8 terms, threads add to one total without a lock", {"reduce_sum"}, {1, 8}, race_for_total},
              {"remainder-rows",
               "rows left over by an even split go to no thread",
               {"matmul"},
               {1, 4},
               drop_remainder_rows},
              {"overlapping-shares", "from 3 threads, uneven shares overlap", {"reduce_sum"}, {1, 4}, overlap_shares},
              {"idle-threads",
               "from 4 threads, those with no row miss a barrier",
               {"softmax"},
               {1, 2},
               wait_for_idle_threads},
          }};
}

Kind cache_faults() {
  return {"cache",
          {
              {"key-without-strides", "an earlier case's strides are used", {"matmul", "conv"}, {1, 3}, reuse_strides},
              {"key-without-dtype", "an earlier case's dtype is used", arithmetic, {1, 2}, reuse_dtype},
              {"key-without-activation", "an earlier case's function is used", activations, {1, 1}, reuse_activation},
              {"key-without-attributes", "an earlier case's window is used", pools, {1, 1}, reuse_attributes},
              {"stale-weights", "weights are packed once, and never again", {"conv"}, {1, 2}, reuse_weights},
          }};
}

}  // namespace ulphound::faulty
