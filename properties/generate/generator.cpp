// What the generator reaches, what it keeps to, and that it repeats.
#include "ulphound/generate/generator.hpp"

#include <map>

#include "support/support.hpp"
#include "ulphound/ops/conv.hpp"
#include "ulphound/triage/features.hpp"

using namespace ulphound;
using test::ops;

// CI runs this with two compilers and two standard libraries. A change to the generator changes the number.
TEST_CASE("a framework is given loaded parameters, prologues and, if it compiles each op, small graphs", "[generate]") {
  Support support = detail::support_for_everything(test::ops());
  const auto count = [&](bool slow_to_compile, const auto& holds) {
    const Generator generate(test::ops(), {.profiles = {{{}, support}}, .slow_to_compile = slow_to_compile});
    return std::ranges::count_if(first_integers(1000), [&](Index index) { return holds(generate(1, index).graph); });
  };
  const auto loads = [](const Graph& graph) {
    return std::ranges::any_of(
        graph.nodes, [&](const Node& node) { return node.is_assignment() && graph.is_leaf(node.operands[1]); });
  };
  const auto has_prologue = [](const Graph& graph) {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) {
      if (node.op != "conv" || !graph.is_hidden(node.operands[0])) return false;
      return test::ops().at(graph.nodes[graph.producer(node.operands[0])].op).traits.moves;
    });
  };
  CHECK(count(true, loads) > 100);
  CHECK(count(true, [](const Graph& graph) { return graph.op_count() > 12; }) <
        count(false, [](const Graph& graph) { return graph.op_count() > 12; }) / 2);
  const auto by_chance = count(false, has_prologue);
  const auto is_large = [](const Graph& graph) { return graph.op_count() >= 6; };
  const auto large_by_chance = count(true, is_large);
  support.rewrites_graphs = true;
  CHECK(count(false, has_prologue) > 2 * by_chance);
  CHECK(count(true, is_large) > large_by_chance + 150);
}

TEST_CASE("a seed gives the same cases with any compiler", "[generate]") {
  Support everything = detail::support_for_everything(ops());
  everything.layouts = {.blocked = true, .any = true};
  const Generator generate(ops(), {{}, {{{}, everything}}, {{"threads", {"1", "2", "3"}}}});
  std::uint64_t hash = 0;
  for (Index index = 0; index < 5000; ++index) hash = mix(hash, hash_text(test::text_of(generate(7, index))));
  CHECK(hash == 0x11ab525b18d17ce0);
}

TEST_CASE("the generator keeps to the scope", "[generate]") {
  const Generator generate(ops(), {{{"conv", "relu"}, {f16, f32}, 3, 5}});
  for (Index index = 0; index < 300; ++index) {
    const Graph graph = generate(1, index).graph;
    REQUIRE((graph.op_count() >= 3 && graph.op_count() <= 5));
    for (const Node& node : graph.nodes) REQUIRE((node.is_leaf() || node.op == "conv" || node.op == "relu"));
    for (const Value& value : graph.values) REQUIRE(DTypeSet{f16, f32}.has(value.type.dtype));
  }
  CHECK_THROWS_WITH(Generator(ops(), {{.ops = {"cnov"}}}), mentions("did you mean 'conv'"));
  CHECK_THROWS_WITH(Generator(ops(), {{.min_nodes = 3, .max_nodes = 2}}), mentions("the number of nodes"));
}

TEST_CASE("any one op can be drawn in any one dtype that it takes", "[generate]") {
  for (const Op& op : ops()) {
    const bool takes_floats = !op.name.starts_with("qlinear") && !op.name.ends_with("_integer");
    for (const DType dtype :
         op.traits.weight == 0 ? std::vector<DType>() : (DTypeSet::all() - storage_dtypes).members()) {
      INFO(op.name << " " << name_of(dtype));
      const Generator generate(ops(), {{{op.name}, {dtype}, 1, 3}});
      if (is_float(dtype) && !takes_floats) {
        REQUIRE_THROWS_WITH(generate(1, 0), mentions("no valid node can be drawn"));
      } else {
        for (Index index = 0; index < 2; ++index) REQUIRE_NOTHROW(generate(1, index));
      }
    }
  }
}

TEST_CASE("training steps have gradients, an update and a second step, from what the backend has", "[generate]") {
  const DTypeSet only{f32};
  Support support;
  for (const char* op : {"matmul", "transpose", "mul", "sub", "identity", "reshape", "reduce_sum", "expand"})
    support.signatures.push_back({op, {only}, only});
  const Generator generate(ops(), {{.ops = {"matmul", "assign"}}, {{{}, support}}});
  int second_steps = 0;
  int covered = 0;
  for (Index index = 0; index < 200; ++index) {
    const Graph graph = generate(1, index).graph;
    const auto update = std::ranges::find(graph.nodes, "assign", &Node::op);
    second_steps += update != graph.nodes.end() && graph.nodes.back().op == "grad" ? 1 : 0;
    covered += std::ranges::all_of(lowered(graph, ops()).graph.nodes, [&](const Node& node) {
      return node.is_leaf() || std::ranges::count(support.signatures, node.op, &Signature::op) > 0;
    });
  }
  CHECK(second_steps > 50);
  CHECK(covered >= 198);
}

TEST_CASE("the generator draws mostly, but not only, what the backend supports", "[generate]") {
  const Support support{{{"matmul", {{u8}, {i8}}, {i32}}}, {false, false, false, false, false}};
  const Generator generate(ops(), {{.max_nodes = 1}, {{{}, support}}});
  int supported = 0;
  for (Index index = 0; index < 2000; ++index) {
    const Graph graph = generate(1, index).graph;
    const Node& node = graph.nodes.back();
    const bool plain = std::ranges::all_of(graph.values, [](const Value& value) { return value.layout == Layout{}; });
    supported += node.op == "matmul" && graph.type(node.operands[0]).dtype == u8 &&
                         graph.type(node.operands[1]).dtype == i8 && plain
                     ? 1
                     : 0;
  }
  CHECK(supported > 1960);
  CHECK(supported < 2000);
}

TEST_CASE("the generator reaches each kind of case in which backends go wrong", "[generate]") {
  Support everything = detail::support_for_everything(ops());
  everything.layouts = {.blocked = true, .any = true};
  const Generator generate(ops(), {{}, {{{}, everything}}, {{"threads", {"1", "7"}}}});
  std::map<std::string, int> seen;
  const auto note = [&](const std::string& kind, bool holds = true) { seen[kind] += holds ? 1 : 0; };
  for (Index index = 0; index < 18000; ++index) {
    const Case which = generate(2, index);
    const Graph& graph = which.graph;
    REQUIRE_NOTHROW(validate(graph, ops()));
    note("over 25 nodes", graph.op_count() > 25);
    for (const Condition& each : detail::conditions_of(detail::features_of(which, ops()))) note(field_name(each));
    for (const Value& value : graph.values) {
      note(std::string(name_of(value.type.dtype)));
      note("a scalar", value.type.shape.empty());
      for (const Index mark : {4096, 65536}) {
        const auto is_just_past = [&](Index extent) { return extent >= mark && extent < mark + 64; };
        note(fmt::format("extent {}", mark), std::ranges::any_of(value.type.shape, is_just_past));
      }
      for (const Index tail : {15, 16, 17, 63, 65})
        note(fmt::format("extent {}", tail), contains(value.type.shape, tail));
    }
    for (const Node& node : graph.nodes) {
      note(node.op);
      if (const auto* fill = std::get_if<Fill>(&node.data); node.is_leaf() && fill != nullptr)
        note(std::string(name_of(fill->kind)));
      if (node.op != "conv") continue;
      const ConvGeometry conv =
          attributes_as<Conv>(node.attributes).geometry(graph.shape(node.operands[0]), graph.shape(node.operands[1]));
      note("depthwise", conv.groups > 1 && conv.inputs == 1);
      note("3-D", conv.window.axes.size() == 3);
      note("mixed dtypes", graph.type(node.operands[0]).dtype != graph.type(node.operands[1]).dtype);
      for (const WindowAxis& axis : conv.window.axes) {
        note("pad past the kernel", axis.pad_begin >= axis.span());
        note("stride past the kernel", axis.stride > axis.kernel);
        note("dilation past the input", axis.kernel > 1 && axis.dilation > axis.input);
        note("a window on both pads", axis.span() > axis.input + 1 && axis.pad_begin > 0 && axis.pad_end > 0);
      }
    }
  }
  // Each is about half of what is drawn, so a rate that collapses fails, and one that drifts does not.
  const std::map<std::string, int> least{{"over 25 nodes", 70},
                                         {"a scalar", 2000},
                                         {"extent 15", 900},
                                         {"extent 16", 2000},
                                         {"extent 17", 800},
                                         {"extent 63", 100},
                                         {"extent 65", 200},
                                         {"extent 4096", 100},
                                         {"extent 65536", 20},
                                         {"depthwise", 200},
                                         {"3-D", 200},
                                         {"mixed dtypes", 200},
                                         {"pad past the kernel", 30},
                                         {"stride past the kernel", 400},
                                         {"dilation past the input", 30},
                                         {"a window on both pads", 100},
                                         {"an empty axis", 90},
                                         {"option threads", 2000},
                                         {"pool has ceil_mode", 100},
                                         {"fused binary operand is broadcast", 600},
                                         {"fused unary reads a hidden value", 1000},
                                         {"result with gaps", 300},
                                         {"result permuted", 200},
                                         {"result blocked", 500},
                                         {"result with an offset", 200},
                                         {"conv operand 1 channels-last", 100},
                                         {"binary operand 1 with a zero stride", 5},
                                         {"binary operand 1 with a negative stride", 20},
                                         {"binary operand 1 with an odd stride on an axis of size 1", 60},
                                         {"small", 5000},
                                         {"wide", 800},
                                         {"sparse", 200},
                                         {"normal", 8000},
                                         {"positive", 2000},
                                         {"full", 1000},
                                         {"special", 100},
                                         {"domain", 100},
                                         {"masked", 60},
                                         {"index", 200},
                                         {"param", 700}};
  const auto check_rate = [&](const std::string& kind, int floor) {
    INFO(kind);
    CHECK(seen[kind] >= floor);
  };
  for (const auto& [kind, floor] : least) check_rate(kind, floor);
  for (const Op& op : ops()) check_rate(op.name, op.traits.weight == 0 ? 400 : 3 * op.traits.weight);
  for (const DType dtype : DTypeSet::all().members())
    check_rate(std::string(name_of(dtype)), common_dtypes.has(dtype) ? 500 : 10);
}
