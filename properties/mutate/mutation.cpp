// What the mutator reaches, what it keeps to, and that it repeats.
#include <set>

#include "support/support.hpp"
#include "ulphound/campaign/campaign.hpp"
#include "ulphound/io/parse.hpp"
#include "ulphound/mutate/mutator.hpp"

using namespace ulphound;
using test::ops;

namespace {

Case layer_seed() {
  return test::parse(R"(x: f32[2,6,5,5] = input(fill=normal)
w: f32[6,6,3,3] = constant(fill=normal, scale=0.125)
r: f32[2,6,3,3] = input(fill=normal, seed=1)
t = conv(x, w, strides=[1,1])
u = add(t, r)
y = relu(u)
output y, t)");
}

Case lookup_seed() {
  return test::parse(R"(table: f32[5,3] = input(data=[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15])
scores: f32[2,5] = input(fill=normal)
best = arg_max(scores, axis=1)
rows = gather(table, best)
y = softmax(rows)
output y)");
}

/// Blocks of a residual network at their real size, with an op in each that few backends have.
Case model_seed(Index blocks) {
  std::string text = "x0: f32[1,256,56,56] = input(fill=normal)\n";
  for (Index i = 0; i < blocks; ++i) {
    text += fmt::format(
        "w{0}: f32[256,256,3,3] = constant(fill=normal, scale=0.03125)\nc{0} = conv(x{0}, w{0}, pads=[1,1,1,1])\n"
        "r{0} = relu(c{0})\ns{0} = add(r{0}, x{0})\nx{1} = atan(s{0})\n",
        i, i + 1);
  }
  return test::parse(text + fmt::format("output x{}", blocks));
}

std::vector<Case> mutants_of(const Mutator& mutate, Index count) {
  return map_each(first_integers(count), [&](Index i) { return mutate(1, mutate.opening_count() + i); });
}

Index count_op(const Case& which, std::string_view op) { return std::ranges::count(which.graph.nodes, op, &Node::op); }

GeneratorSettings settings_with_only(const std::vector<std::string>& names, DTypeSet dtypes) {
  Support support{.layouts = {.negative_strides = false}};
  for (const std::string& name : names) support.signatures.push_back({name, {dtypes}, dtypes});
  return {.profiles = {{{}, support}}};
}

/// The ways in which `after` differs from `before`, told from the two cases alone.
std::set<std::string> differences(const Case& before, const Case& after) {
  const Graph& old = before.graph;
  const Graph& now = after.graph;
  std::set<std::string> found;
  const auto note = [&](const char* what, bool holds) {
    if (holds) found.insert(what);
  };
  note("option", after.options != before.options);
  note("more ops", now.op_count() == old.op_count() + 1);
  note("fewer ops", now.op_count() < old.op_count());
  if (now.nodes.size() != old.nodes.size() || now.values.size() != old.values.size()) return found;
  note("exposed", now.outputs.size() > old.outputs.size());
  note("hidden", now.outputs.size() < old.outputs.size());
  for (std::size_t i = 0; i < old.nodes.size(); ++i) {
    const Node& node = now.nodes[i];
    if (node.op != old.nodes[i].op) return {node.is_leaf() ? "constancy" : "other op"};
    const Value& was = old.values[i];
    const Value& is = now.values[i];
    note("attribute", node.attributes != old.nodes[i].attributes);
    note("dtype", is.type.dtype != was.type.dtype);
    note("rank", is.type.rank() != was.type.rank());
    note("larger", is.type.count() > was.type.count());
    note("smaller", is.type.count() < was.type.count());
    note("tail", contains(is.type.shape, 17));
    note("layout", is.layout != was.layout);
    note(std::holds_alternative<Fill>(node.data) ? "fill" : "element",
         is.type == was.type && node.data != old.nodes[i].data);
  }
  return found;
}

}  // namespace

TEST_CASE("the seeds come first, and then valid mutants that differ from them", "[mutate]") {
  std::vector<Case> seeds{layer_seed(), lookup_seed()};
  seeds[0].options = {{"kernel", "jit"}, {"huge", "4096"}};
  const Mutator mutate(ops(), {}, seeds);
  REQUIRE(mutate.opening_count() == 2);
  CHECK(mutate(7, 0) == seeds[0]);
  CHECK(mutate(7, 1) == seeds[1]);
  const Editor editor(ops());
  std::set<std::string> texts{test::text_of(editor.plain(seeds[0])), test::text_of(editor.plain(seeds[1]))};
  for (const Case& mutant : mutants_of(mutate, 300)) {
    const std::string text = test::text_of(mutant);
    INFO(text);
    REQUIRE(parse_case(text, ops()) == mutant);
    REQUIRE((mutant != editor.plain(seeds[0]) && mutant != editor.plain(seeds[1])));
    REQUIRE(mutant.options.empty());
    for (const Node& node : mutant.graph.nodes) {
      if (node.op == "gather") REQUIRE(mutant.graph.is_leaf(node.operands[1]));
    }
    texts.insert(text);
  }
  CHECK(texts.size() > 285);
}

// CI runs this with two compilers. A change to the mutator or to a proposal changes the number.
TEST_CASE("a mutant depends on its seed and index alone, with any compiler", "[mutate]") {
  const Mutator mutate(ops(), {}, {layer_seed(), lookup_seed(), model_seed(3)});
  std::uint64_t hash = 0;
  for (Index index = 0; index < 150; ++index) hash = mix(hash, hash_text(test::text_of(mutate(1, index))));
  CHECK(hash == 0x0f4524ccb5e089e4);
  CHECK(mutate(1, 99) == Mutator(ops(), {}, {layer_seed(), lookup_seed(), model_seed(3)})(1, 99));
  CHECK(mutate(1, 99) != mutate(2, 99));
}

TEST_CASE("one step makes each kind of edit", "[mutate]") {
  const Editor editor(ops(), {.options = {{"threads", {"1", "2"}}}});
  const Case seed = editor.plain(layer_seed());
  const Case donor = lookup_seed();
  std::set<std::string> seen;
  for (std::uint64_t step = 0; step < 1000; ++step) seen.merge(differences(seed, editor.step(seed, donor, step)));
  for (const char* kind : {"larger", "smaller", "tail", "rank", "attribute", "dtype", "layout", "fill", "element",
                           "constancy", "option", "exposed", "hidden", "more ops", "fewer ops", "other op"}) {
    INFO(kind);
    CHECK(seen.contains(kind));
  }
  const std::optional<Case> joined =
      editor.spliced(seed, test::parse("a: f16[3] = input(data=1)\ny = neg(a)\noutput y"), 1);
  REQUIRE(joined);
  CHECK(joined->graph.nodes.back().op == "neg");
  CHECK(joined->graph.type(joined->graph.nodes.back().result()) == Type{f32, {2, 6, 3, 3}});
}

TEST_CASE("an extent that grows takes along those that it is added to", "[mutate]") {
  Graph graph = test::parse("a: f32[4] = input(data=1)\nb: f32[4] = input(data=2)\ny = add(a, b)\noutput y").graph;
  detail::move_extent(graph, ops(), {0, {}, 0}, 17);
  CHECK(graph.shape(1) == Shape{17});
}

TEST_CASE("the other extents of an empty tensor do not grow without end", "[mutate]") {
  const Editor editor(ops());
  const Case seed = test::parse("x: f32[1000,1000,0] = input(data=0)\ny = relu(x)\noutput y");
  double widest = 0;
  for (std::uint64_t step = 0; step < 300; ++step) {
    const Case mutant = editor.step(seed, seed, step);
    for (const Value& value : mutant.graph.values) {
      double places = 1;
      for (const Index extent : value.type.shape) places *= static_cast<double>(std::max<Index>(extent, 1));
      widest = std::max(widest, places);
    }
  }
  CHECK(widest > 1e6);
  CHECK(widest <= 0x1p20);
}

TEST_CASE("what a mutant adds is in the scope", "[mutate]") {
  const Mutator mutate(ops(), {.scope = {.ops = {"tanh", "mul"}, .dtypes = {bf16}, .max_nodes = 5}}, {layer_seed()});
  std::set<std::string> names;
  DTypeSet dtypes;
  for (const Case& mutant : mutants_of(mutate, 200)) {
    CHECK(mutant.graph.op_count() <= 5);
    for (const Node& node : mutant.graph.nodes) names.insert(node.op);
    for (const Value& value : mutant.graph.values) dtypes = dtypes | DTypeSet{value.type.dtype};
  }
  CHECK(names == std::set<std::string>{"input", "constant", "conv", "add", "relu", "tanh", "mul"});
  CHECK(dtypes == DTypeSet{f32, bf16});
}

TEST_CASE("mutants keep to what the backend supports, under each of its profiles", "[mutate]") {
  GeneratorSettings settings = settings_with_only({"conv", "add", "relu"}, {f32});
  settings.profiles.push_back(settings_with_only({"conv", "add", "relu"}, {f32, bf16}).profiles[0]);
  settings.profiles[1].options = {{"isa", "wide"}};
  Index strays = 0;
  Index in_halves = 0;
  for (const Case& mutant : mutants_of(Mutator(ops(), settings, {layer_seed()}), 1500)) {
    const Support& support = settings.profiles[mutant.options.size()].support;
    const bool covered = detail::make_menu(ops(), support, {}).covers(mutant.graph, ops());
    strays += covered ? 0 : 1;
    in_halves += covered && mutant.graph.type(0).dtype == bf16 ? 1 : 0;
    for (const Value& value : mutant.graph.values)
      CHECK(std::ranges::none_of(value.layout.strides, [](Index stride) { return stride < 0; }));
  }
  CHECK(strays < 45);
  CHECK(in_halves > 0);
}

TEST_CASE("a model is fuzzed as small windows that keep some of its extents", "[mutate]") {
  const GeneratorSettings settings = settings_with_only({"conv", "add", "relu"}, {f32});
  const Mutator mutate(ops(), settings, {model_seed(12)});
  CHECK(mutate.opening_count() == Mutator(ops(), settings, {model_seed(3)}).opening_count());
  const Case first = mutate(1, 0);
  CHECK((count_op(first, "conv") == 1 && count_op(first, "relu") == 1 && count_op(first, "add") == 1));
  Index familiar = 0;
  for (Index index = 0; index < 100; ++index) {
    const Case which = mutate(1, index);
    CHECK(count_op(which, "atan") == 0);
    CHECK(work_of(which.graph, ops()) < 4e7);
    CHECK(which.graph.leaf_elements() < 1100000);
    const auto keeps = [](const Value& value) {
      return contains(value.type.shape, 56) || contains(value.type.shape, 256);
    };
    familiar += std::ranges::any_of(which.graph.values, keeps) ? 1 : 0;
  }
  CHECK(familiar > 33);
}

TEST_CASE("mutants of generated cases raise no alarm on a correct backend, and few are inconclusive", "[mutate]") {
  const GeneratorSettings settings = settings_for(test::eigen_checker().executor(), {.max_nodes = 8});
  const Generator generate(ops(), settings);
  std::vector<Case> seeds = map_each(first_integers(150), [&](Index index) { return generate(5, index); });
  std::erase_if(seeds, [](const Case& seed) { return seed.graph.leaf_elements() > 300; });
  Index passes = 0;
  for (const Case& mutant : mutants_of(Mutator(ops(), settings, seeds), 200)) {
    const Result result = test::eigen_checker().check_one(mutant, Placement::end);
    INFO(test::text_of(mutant) << result.message);
    REQUIRE_FALSE(result.is_fault());
    passes += result.verdict == Verdict::pass ? 1 : 0;
  }
  CHECK(passes > 180);
}

TEST_CASE("seeds with no op are refused", "[mutate]") {
  CHECK_THROWS_WITH(Mutator(ops(), {}, {}), mentions("nothing to mutate"));
  CHECK_THROWS_WITH(Mutator(ops(), {}, {test::parse("x: f32[2] = input(data=1)\noutput x")}),
                    mentions("nothing to mutate"));
}
