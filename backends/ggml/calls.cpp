#include "calls.hpp"

#include <cctype>

#include "standalone_text.hpp"

namespace ulphound::ggml {
namespace {

/// More tensors than the adapters make for this graph.
std::size_t most_tensors(const Graph& graph) {
  std::size_t uses = graph.values.size();
  for (const Node& node : graph.nodes) uses += node.operands.size();
  return 16 * uses;
}

}  // namespace

Calls::Calls(Run& run, standalone::Device& device, int threads)
    : run_(run), session_(device, threads, most_tensors(run.graph())) {
  if (!run.transcribes()) return;
  Program& program = program_.emplace(run);
  program.command = "g++ -std=c++17 repro.cpp -lggml-cpu -lggml-base -ldl";
  program.define(std::string(standalone_text) + "\nusing namespace standalone;\n");
  program.say("Device* device = find_device({});", cpp_string(device.name()));
  program.say("if (device == nullptr) std::puts(\"GGML_BACKEND_PATH lists no such device\"), std::exit(77);");
  program.say("Session session(*device, /*thread_count=*/{}, /*most_tensors=*/{});", threads,
              most_tensors(run.graph()));
  program.say("ggml_context* ctx = session.context.get();");
}

void Calls::expand(ggml_tensor* tensor) {
  call(NAMED(ggml_build_forward_expand), Named<ggml_cgraph*>{"session.graph", session_.graph}, tensor);
}

Named<void*> Calls::buffer(ValueId id) {
  run_.tensor(id);
  return {program_ ? program_->buffer(id) : "", run_.buffer(id).data()};
}

Named<void*> Calls::scratch(const std::string& name, std::size_t size) {
  return {program_ ? program_->scratch(name, size) : "", run_.scratch(name, size).data()};
}

void* Calls::prepare() {
  const std::size_t size = standalone::prepare(session_);
  return size == 0 ? nullptr : run_.scratch("the work buffer", size).data();
}

void Calls::finish_program() {
  program_->say("const size_t work_size = prepare(session);");
  program_->say("compute(session, {});", program_->scratch_sized_by("the work buffer", "work_size"));
  program_->say("download(session);");
  program_->finish();
}

std::string Calls::call_text(const std::string& function, const std::vector<std::string>& arguments) {
  return fmt::format("{}({})", function, fmt::join(arguments, ", "));
}

ggml_tensor* Calls::declared(ggml_tensor* tensor, const std::string& expression) {
  if (program_) program_->say("ggml_tensor* {} = {};", names_[tensor] = program_->variable("node"), expression);
  return tensor;
}

std::string Calls::spelled(ggml_type type) {
  std::string name = ggml_type_name(type);
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return "GGML_TYPE_" + name;
}

std::string Calls::spelled(const PerAxis& numbers) { return fmt::format("{{{}}}", fmt::join(numbers, ", ")); }

std::string Calls::spelled(const standalone::MaskRows& rows) {
  return fmt::format("{{{}, {}, {}, {}, {}, {}, {}}}", rows.first_query, rows.queries, rows.first_key, rows.keys,
                     rows.past, rows.is_causal, rows.window);
}

}  // namespace ulphound::ggml
