// Writing the recorded calls as C++: first the primitive descriptors, then the scratch buffers, then the executions.
#include "program.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "benchdnn.hpp"
#include "fusion.hpp"
#include "spelling.hpp"
#include "ulphound/backend/program.hpp"

namespace ulphound::onednn {
namespace {

constexpr const char* threads_declaration = "extern \"C\" void omp_set_num_threads(int) __attribute__((weak));\n";

constexpr const char* pin_helper =
    R"(void pin(primitive_desc& pd, const char* name, int nth = 1) {  // Moves on to the nth implementation of this name.
  while (std::strcmp(pd.impl_info_str(), name) != 0 || --nth > 0) if (!pd.next_impl()) host::refused("implementation");
}
)";

/// Reorder and concat have no list of implementations to walk through.
bool is_lone(const Call& call) { return call.makes<dnnl::reorder>() || call.makes<dnnl::concat>(); }

class Writer {
 public:
  Writer(Run& run, const Settings& settings) : program_(run), settings_(settings) {
    program_.command = "g++ -std=c++17 repro.cpp -ldnnl";
    program_.headers = "oneapi/dnnl/dnnl.hpp";
    program_.preamble = "using namespace dnnl;\n";
    if (settings.isa != "native") program_.setup = fmt::format("set_max_cpu_isa(cpu_isa::{});\n", settings.isa);
    if (settings.threads > 0) {
      program_.preamble += threads_declaration;
      program_.say("if (omp_set_num_threads) omp_set_num_threads({});", settings.threads);
    }
    program_.say("engine cpu(engine::kind::cpu, 0);");
  }

  /// One call alone, with the walk through its implementations. A clean refusal is right too.
  void send_draft(const Call& call) {
    is_draft_ = true;
    const std::string opening = std::exchange(program_.body, {});
    const std::string pd = declared(call);
    if (!is_lone(call)) program_.say("do std::puts({0}.impl_info_str());\nwhile ({0}.next_impl());", pd);
    program_.body = fmt::format(R"({}try {{
{}}} catch (const dnnl::error& refusal) {{
  if (refusal.status != dnnl_unimplemented && refusal.status != dnnl_invalid_arguments) throw;
  std::printf("refused cleanly: %s\n", refusal.what());
}}
)",
                                opening, indented(program_.body));
    offer_benchdnn(program_, call, settings_, false, {});
    program_.send_draft();
  }

  [[noreturn]] void finish(const Plan& plan) {
    std::vector<Plan::Buffer> buffers = plan.buffers();
    std::ranges::sort(buffers, {}, &Plan::Buffer::value);
    for (const Plan::Buffer& buffer : buffers) {
      if (buffer.value != omitted) pointers_[buffer.bytes.data()] = program_.buffer(buffer.value);
    }
    name_descriptors(plan);
    program_.say("stream queue(cpu);");
    for (const Plan::Action& action : plan.actions()) {
      // The mode is part of the key of the library's cache, so primitives of one kind must agree on it.
      const auto is_like_with_scratch = [&](const Plan::Action& other) {
        return *other.primitive.call->primitive == *action.primitive.call->primitive &&
               other.primitive.scratchpad_desc().get_size() > 0;
      };
      if (std::ranges::none_of(plan.actions(), is_like_with_scratch))
        without_scratch_.insert(action.primitive.call.get());
    }
    for (const bool helpers : {false, true}) {
      for (const Plan::Action& action : plan.actions()) {
        if (action.step.helper == helpers) declared(*action.primitive.call);
      }
    }
    for (const Plan::Action& action : plan.actions()) {
      plan.run().announce(action.step);
      execute(plan, action);
    }
    program_.say("queue.wait();");
    offer_benchdnn(program_, plan, settings_);
    program_.finish();
  }

 private:
  /// A stated descriptor is named after the first tensors that have it.
  void name_descriptors(const Plan& plan) {
    std::map<std::string, std::set<std::string>> users;
    for (const Plan::Action& action : plan.actions()) {
      for (const auto& [id, memory] : action.arguments) {
        const Plan::Buffer& buffer = plan.buffer_at(memory.data);
        if (buffer.value == omitted || memory.desc.origin.call || memory.desc.origin.parent) continue;
        std::set<std::string>& names = users[literal_for(memory.desc)];
        if (names.size() < 3) names.insert(pointers_.at(buffer.bytes.data()));
      }
    }
    for (const auto& [literal, names] : users) stems_[literal] = fmt::format("{}_md", fmt::join(names, "_"));
  }

  /// The variable that holds a descriptor, declared at its first use.
  std::string declared(const Desc& desc) {
    const Origin& origin = desc.origin;
    std::string stem = is_any(desc) ? "any_md" : "plain_md";
    std::string expression;
    if (origin.call) {
      stem = "chosen_md";
      expression = query(*origin.call, origin.argument);
    } else if (origin.parent) {
      stem = "view_md";
      expression = declared(*origin.parent) + "." + origin.view;
    } else {
      expression = literal_for(desc);
      if (desc.is_zero()) return expression;
    }
    const auto [known, is_new] = descriptors_.try_emplace(expression);
    if (is_new) {
      known->second = program_.variable(stems_.try_emplace(expression, stem).first->second);
      program_.say("const auto {} = {};", known->second, expression);
    }
    return known->second;
  }

  std::string query(const Call& call, int argument) {
    return fmt::format("{}.query_md(query::exec_arg_md, {})", declared(call), argument_name(argument));
  }

  std::string declared(const Term& term) {
    if (const auto* desc = std::get_if<Desc>(&term)) return declared(*desc);
    const auto* list = std::get_if<Descs>(&term);
    if (list == nullptr) return expression_for(term);
    std::vector<std::string> names;
    for (const Desc& desc : *list) names.push_back(declared(desc));
    return fmt::format("std::vector<memory::desc>{{{}}}", fmt::join(names, ", "));
  }

  std::string declared_post_ops(const std::vector<PostOp>& post_ops) {
    std::string ops = program_.variable("ops");
    program_.say("post_ops {};", ops);
    for (const PostOp& op : post_ops) {
      const auto [kind, alpha, beta] = op.function;
      if (op.is_sum()) {
        program_.say("{}.append_sum();", ops);
      } else if (op.is_binary()) {
        const std::string condition = op.condition.is_zero() ? "" : ", " + declared(op.condition);
        program_.say("{}.append_binary({}, {}{});", ops, expression_for(kind), declared(op.operand), condition);
      } else {
        program_.say("{}.append_eltwise({}{}, {}, {});", ops, is_v3 ? "" : "1.0f, ", expression_for(kind),
                     expression_for(alpha), expression_for(beta));
      }
    }
    return ops;
  }

  /// A primitive that needs no scratchpad is left to the library's default, in which it brings its own.
  std::string declared(const Attr& attributes, bool has_scratchpad) {
    has_scratchpad = has_scratchpad && attributes.get_scratchpad_mode() == dnnl::scratchpad_mode::user;
    if (!has_scratchpad && attributes.post_ops.empty() && attributes.masks.empty() && attributes.integer_math.empty())
      return "primitive_attr()";
    const std::string ops = attributes.post_ops.empty() ? "" : declared_post_ops(attributes.post_ops);
    std::string name = program_.variable("attr");
    program_.say("primitive_attr {};", name);
    if (has_scratchpad) program_.say("{}.set_scratchpad_mode(scratchpad_mode::user);", name);
    if (!ops.empty()) program_.say("{}.set_post_ops({});", name, ops);
    for (const auto& [factor, argument, axes, grouping] : attributes.masks) {
      const std::string rest = grouping ? fmt::format(", {}, memory::data_type::{}", expression_for(grouping->groups),
                                                      dtype_name(grouping->dtype))
                                        : "";
      program_.say("{}.set_{}{}({}, {}{});", name, factor == DNNL_ARG_ATTR_ZERO_POINTS ? "zero_points" : "scales",
                   grouping ? "" : "_mask", argument_name(argument), axes, rest);
    }
    if (!attributes.integer_math.empty())
      program_.say("{}.set_fpmath_mode(fpmath_mode::{}, true);", name, attributes.integer_math);

    return name;
  }

  /// The constructor's arguments, in the order of this version of the API.
  std::string constructor_arguments(const Call& call) {
    const std::string hint = call.hint ? declared(*call.hint) + ", " : "";

    std::vector<std::string> terms;
    for (const Term& term : call.terms) terms.push_back(declared(term));
    const std::string attributes = declared(call.attributes, !without_scratch_.contains(&call));
    const char* may_be_empty = is_draft_ ? "" : ", true";
    if (call.makes<dnnl::reorder>())
      return fmt::format("cpu, {}, cpu, {}, {}{}", terms[0], terms[1], attributes, may_be_empty);
    if (is_v3) return fmt::format("cpu, {}, {}{}{}", fmt::join(terms, ", "), hint, attributes, may_be_empty);
    if (call.makes<dnnl::concat>()) return fmt::format("{}, cpu, {}", fmt::join(terms, ", "), attributes);
    const std::string operation = program_.variable("operation");
    program_.say("{}::desc {}({});", class_name(call), operation, fmt::join(terms, ", "));
    return fmt::format("{}, {}, cpu, {}{}", operation, attributes, hint, is_draft_ ? "false" : "true");
  }

  /// The variable that holds a primitive descriptor, declared after all that it needs.
  std::string declared(const Call& call) {
    if (const auto known = calls_.find(&call); known != calls_.end()) return known->second;
    const std::string arguments = constructor_arguments(call);
    const std::string type = class_name(call);
    std::string pd = calls_[&call] = program_.variable(call.makes<dnnl::reorder>() ? "reorder_pd" : "pd");
    program_.say("{}::primitive_desc {}({});", type, pd, arguments);
    if (!is_draft_) program_.say("if (!{}) host::refused(\"{}\");", pd, type);
    if (!call.pin.empty() && !is_lone(call)) {
      const std::size_t mark = call.pin.find('#');
      program_.define(pin_helper);
      program_.say("pin({}, {}{});", pd, cpp_string(call.pin.substr(0, mark)),
                   mark == std::string::npos ? "" : ", " + call.pin.substr(mark + 1));
    }

    return pd;
  }

  /// Scratch is as large as the library says when the program runs, since a fixed version may ask for more.
  std::string pointer_to(const Plan& plan, const Memory& memory) {
    const Plan::Buffer& buffer = plan.buffer_at(memory.data);
    const auto [known, is_new] = pointers_.try_emplace(buffer.bytes.data());
    if (is_new) known->second = program_.scratch_sized_by(buffer.name, declared(buffer.desc) + ".get_size()");
    if (buffer.desc.chooser() != nullptr && memory.desc.chooser() == nullptr)
      assume(declared(buffer.desc), Desc(buffer.desc, {}));
    const std::size_t unit = buffer.value == omitted ? 1 : size_of(plan.graph().type(buffer.value).dtype);
    const std::size_t offset = (static_cast<const std::byte*>(memory.data) - buffer.bytes.data()) / unit;
    return offset == 0 ? known->second : fmt::format("{} + {}", known->second, offset);
  }

  /// Where the library chose a layout that the data already had, no reorder is written.
  void assume(const std::string& chosen, const Desc& assumed) {
    program_.say("if ({} != {}) host::refused(\"layout\");", chosen, declared(assumed));
  }

  void execute(const Plan& plan, const Plan::Action& action) {
    const Call& call = *action.primitive.call;
    const std::string pd = declared(call);
    std::vector<std::string> arguments;
    const auto pass = [&](int id, const std::string& desc, const std::string& pointer) {
      arguments.push_back(fmt::format("{{{}, {{{}, cpu, {}}}}}", argument_name(id), desc, pointer));
    };
    for (const auto& [id, memory] : action.arguments) {
      if (contains(action.open_arguments, id) && memory.desc.chooser() != &call) assume(query(call, id), memory.desc);
      const std::string desc = declared(memory.desc);
      pass(id, desc, pointer_to(plan, memory));
    }
    if (!without_scratch_.contains(&call)) {
      const std::string desc = pd + ".scratchpad_desc()";
      pass(DNNL_ARG_SCRATCHPAD, desc, program_.scratch_sized_by("the scratchpad", desc + ".get_size()"));
    }
    std::string line = fmt::format("{}({}).execute(queue, {{", class_name(call), pd);
    for (const std::string& argument : arguments) {
      if (line.size() + argument.size() > 116) program_.body += std::exchange(line, "   ") + "\n";
      line += (line.ends_with('{') ? "" : " ") + argument + (&argument == &arguments.back() ? "});" : ",");
    }
    program_.body += line + "\n";
  }

  Program program_;
  const Settings& settings_;
  bool is_draft_ = false;
  std::set<const Call*> without_scratch_;
  std::map<std::string, std::string> stems_;        ///< By expression.
  std::map<std::string, std::string> descriptors_;  ///< By expression.
  std::map<const Call*, std::string> calls_;
  std::map<const std::byte*, std::string> pointers_;
};

struct Watch {
  explicit Watch(std::function<void(const Call&)> watcher) { call_watcher = std::move(watcher); }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { call_watcher = nullptr; }
};

}  // namespace

void transcribe(Run& run, const Settings& settings) {
  Plan plan(run);
  {
    const Watch watch([&](const Call& call) { Writer(run, settings).send_draft(call); });
    plan_graph(plan);
  }
  plan.require_runnable();
  Writer(run, settings).finish(plan);
}

}  // namespace ulphound::onednn
