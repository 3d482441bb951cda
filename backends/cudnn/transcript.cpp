// Descriptors as statements.
#include "transcript.hpp"

#include <dlfcn.h>

#include <array>
#include <cstring>
#include <filesystem>

#include "built_in.hpp"
#include "enumerators.hpp"
#include "plan.hpp"
#include "program_helpers.hpp"

namespace ulphound::cudnn {
namespace {

Run* drafted_run = nullptr;

/// The flags that find the very library that this process has loaded. Python wheels have only its versioned name.
std::string flags_for(const char* symbol, const char* header, const char* folder_at_build) {
  Dl_info library{};
  require(::dladdr(::dlsym(RTLD_DEFAULT, symbol), &library) != 0, "no shared library has {}", symbol);
  const std::filesystem::path file = std::filesystem::absolute(library.dli_fname);
  const std::filesystem::path beside = file.parent_path().parent_path() / "include";
  const std::string folder = file.parent_path();
  const std::string versioned = file.filename();
  const std::string stem = versioned.substr(0, versioned.find(".so"));
  const std::string name = exists(file.parent_path() / (stem + ".so")) ? "-l" + stem.substr(3) : "-l:" + versioned;
  using ulphound::shell_word;
  return fmt::format(" {} {} {} -Xlinker {}",
                     shell_word("-I" + (exists(beside / header) ? beside.string() : folder_at_build)),
                     shell_word("-L" + folder), shell_word(name), shell_word("-rpath=" + folder));
}

template <class T>
std::vector<T> elements_of(const Descriptor::Setting& setting) {
  std::vector<T> values(setting.bytes.size() / sizeof(T));
  std::memcpy(values.data(), setting.bytes.data(), setting.bytes.size());
  return values;
}

template <class T>
std::string listed(const Descriptor::Setting& setting, const auto& spell) {
  std::vector<std::string> texts;
  for (const T& value : elements_of<T>(setting)) texts.emplace_back(spell(value));
  return fmt::format("{{{}}}", fmt::join(texts, ", "));
}

/// The template argument of `set`, where its literals alone would have another type.
const char* element_type(cudnnBackendAttributeType_t tag) {
  switch (tag) {
    case CUDNN_TYPE_INT64: return "<int64_t>";
    case CUDNN_TYPE_FLOAT: return "<float>";
    case CUDNN_TYPE_DOUBLE: return "<double>";
    case CUDNN_TYPE_FRACTION: return "<cudnnFraction_t>";
    default: return "";
  }
}

/// The heuristics fill a configuration in, and may choose another in another version. This one states its engine and
/// its knobs.
Descriptor restated(const Descriptor& config) {
  Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  const Descriptor heuristics = config.origin().value();
  for (const Descriptor::Setting& setting : heuristics.settings()) {
    if (setting.name == CUDNN_ATTR_ENGINEHEUR_DEVICEPROP) engine.set(CUDNN_ATTR_ENGINE_DEVICEPROP, setting.parts);
    if (setting.name == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)
      engine.set(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, setting.parts);
  }
  const Descriptor chosen = config.part(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  engine.set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, chosen.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)).finalize("its own engine");
  Descriptor stated(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  stated.set(CUDNN_ATTR_ENGINECFG_ENGINE, engine);
  const std::vector<Descriptor> knobs =
      config.parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_KNOB_TYPE_COUNTS);
  return knobs.empty() ? stated : stated.set(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, knobs);
}

bool describes_device(const Descriptor::Setting& setting) {
  return !setting.parts.empty() && setting.parts[0].kind() == CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR;
}

/// A failure to write must not pass for a fault of the library, which the last draft would then be taken to show.
void write_or_refuse(const std::function<void()>& write) {
  try {
    write();
  } catch (const std::exception& error) {
    unsupported("its calls cannot be written down: {}", error.what());
  }
}

}  // namespace

Transcript::Transcript(Run& run) : DeviceProgram(run), source_(run) { command = "nvcc repro.cpp -o repro"; }

void Transcript::needs_cudnn() {
  define(helpers::descriptor);
  if (libraries_.insert("cudnn").second) command += flags_for("cudnnGetVersion", "cudnn_graph.h", cudnn_include);
}

void Transcript::needs_blas() {
  needs_device();
  define(helpers::blas);
  if (libraries_.insert("blas").second) command += flags_for("cublasLtGetVersion", "cublasLt.h", cublaslt_include);
}

std::string Transcript::values_of(const Descriptor::Setting& setting) {
  switch (setting.tag) {
    case CUDNN_TYPE_BOOLEAN: return listed<char>(setting, [](char x) { return x != 0 ? "true" : "false"; });
    case CUDNN_TYPE_INT64: return listed<Index>(setting, [](Index x) { return std::to_string(x); });
    case CUDNN_TYPE_INT32: return listed<int>(setting, [](int x) { return std::to_string(x); });
    case CUDNN_TYPE_FLOAT: return listed<float>(setting, cpp_number);
    case CUDNN_TYPE_DOUBLE: return listed<double>(setting, cpp_number);
    case CUDNN_TYPE_FRACTION:
      return listed<cudnnFraction_t>(setting,
                                     [](auto x) { return fmt::format("{{{}, {}}}", x.numerator, x.denominator); });
    case CUDNN_TYPE_HANDLE:
      needs_device();
      define(helpers::handle);
      return "{handle()}";
    case CUDNN_TYPE_CHAR: {
      std::string lines = each_line(setting.bytes.substr(0, setting.bytes.find('\0')),
                                    [](std::string_view row) { return "    " + cpp_string(std::string(row) + "\n"); });
      lines.pop_back();
      define(fmt::format("// Planning for a described device needs no GPU.\nconst char description[] =\n{};", lines));
      // As the worker does: the engines that generate kernels decline every graph unless a driver library is loaded.
      define("#include <dlfcn.h>");
      setup = fmt::format("if (!dlopen(\"libcuda.so.1\", RTLD_NOW)) dlopen({}, RTLD_NOW);\n", cpp_string(driver_stub));
      return "description, sizeof description";
    }
    default: return listed<int>(setting, [&](int x) { return enumerator_name(setting.tag, x); });
  }
}

std::string Transcript::stem_of(const Descriptor& descriptor) const {
  std::string stem(enumerator_name(descriptor.kind()).substr(std::strlen("CUDNN_BACKEND_")));
  stem.erase(std::min(stem.rfind("_DESCRIPTOR"), stem.size()));
  std::ranges::transform(stem, stem.begin(), [](unsigned char c) { return std::tolower(c); });
  for (const Descriptor::Setting& setting : descriptor.settings()) {
    if (setting.name != CUDNN_ATTR_TENSOR_UNIQUE_ID) continue;
    const auto known = tensor_names_.find(elements_of<Index>(setting)[0]);
    if (known != tensor_names_.end()) return "tensor_" + known->second;
  }
  return stem;
}

std::string Transcript::declare(const Descriptor& descriptor, bool finalizes) {
  for (const auto& [known, name] : declared_) {
    if (known.raw() == descriptor.raw()) return name;
  }
  needs_cudnn();
  const Descriptor::Kind kind = descriptor.kind();
  if (kind == CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR) {
    define(helpers::knob);
    return fmt::format(
        "knob({}, {})",
        enumerator_name(descriptor.list<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, 1).at(0)),
        descriptor.number(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
  }
  if (descriptor.origin()) return declare(restated(descriptor), finalizes);

  std::vector<Descriptor::Setting> settings = descriptor.settings();
  if (executes_) {
    // A real device is named by the handle, in the graph and in the plan.
    std::erase_if(settings, describes_device);
    const bool is_plan = kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    if ((is_plan || kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) &&
        std::ranges::count(settings, CUDNN_TYPE_HANDLE, &Descriptor::Setting::tag) == 0) {
      settings.insert(
          is_plan ? settings.begin() : settings.end(),
          {is_plan ? CUDNN_ATTR_EXECUTION_PLAN_HANDLE : CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE});
    }
  }
  std::string calls;
  for (const Descriptor::Setting& setting : settings) {
    std::vector<std::string> parts;
    for (const Descriptor& part : setting.parts) parts.push_back(declare(part));
    const std::string values = setting.tag == CUDNN_TYPE_BACKEND_DESCRIPTOR
                                   ? fmt::format("{{{}}}", fmt::join(parts, parts.size() > 3 ? ",\n          " : ", "))
                                   : fmt::format("{}, {}", enumerator_name(setting.tag), values_of(setting));
    calls += fmt::format("\n    .set{}({}, {})", element_type(setting.tag), enumerator_name(setting.name), values);
  }
  std::string name = variable(stem_of(descriptor));
  body += fmt::format("const auto {} = Descriptor({}){}{};\n", name, enumerator_name(kind), calls,
                      finalizes ? "\n    .finalize()" : "");
  declared_.emplace_back(descriptor, name);
  return name;
}

void Transcript::ask(const Descriptor& question, bool may_refuse) {
  const std::string name = declare(question, false);
  body += "\n";
  say("const cudnnStatus_t status = cudnnBackendFinalize({}.raw);", name);
  say(R"(std::printf("cudnnBackendFinalize: %s\n", cudnnGetErrorString(status));)");
  const Descriptor::Kind kind = question.kind();
  // Asked for by index, an engine that does not suit the graph answers with all manner of statuses.
  if (kind == CUDNN_BACKEND_ENGINE_DESCRIPTOR || kind == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR) return;
  if (kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && std::ranges::any_of(question.settings(), describes_device)) {
    comment("With no device, a kernel has been compiled by the time that the driver fails to load it.");
    say("if (status != CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER && !is_refusal(status)) check(status, \"the plan\");");
    return;
  }
  say("{}check(status, \"cudnnBackendFinalize\");", may_refuse ? "if (!is_refusal(status)) " : "");
  if (kind != CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) return;
  define(helpers::results);
  say("if (status == CUDNN_STATUS_SUCCESS) fetch_results({});", name);
}

std::string Transcript::address(const View& view) const {
  const ValueId id = view.storage.value;
  const Value* value = id == omitted ? nullptr : &source_.graph().values[id];
  std::vector<std::string> bytes;
  if (value != nullptr && value->layout.offset != 0)
    bytes.push_back(std::to_string(value->layout.offset * size_of(value->type.dtype)));
  if (view.storage.step != 0) bytes.push_back(fmt::format("{} * slice", view.storage.step));
  return fmt::format("{}.at({})", id == omitted ? scratch_[view.storage.scratch] : uploads_.at(id),
                     fmt::join(bytes, " + "));
}

void Transcript::execute(const Descriptor& plan, const Computation& computation) {
  const Ints ids = computation.ids();
  std::vector<std::string> addresses;
  tensor_names_.clear();
  for (const View& view : computation.views) {
    if (view.storage.value != omitted) tensor_names_[ids[addresses.size()]] = buffer(view.storage.value);
    addresses.push_back(address(view));
  }
  const std::string name = declare(plan);
  for (const Scalar& scalar : computation.scalars) {
    constexpr std::array types{"float", "double", "int32_t", "int64_t"};
    const std::string held = variable("scalar");
    say("{} {} = {};", types[scalar.value.index()], held,
        std::visit([](auto value) { return cpp_number(static_cast<double>(value)); }, scalar.value));
    addresses.push_back("&" + held);
  }
  define(helpers::execute);
  const std::string workspace = device_scratch("the workspace", fmt::format("workspace_size({})", name), "workspace");
  const Index repeats = computation.repeats;
  const std::string loop = repeats == 1 ? "" : fmt::format("for (size_t slice = 0; slice < {}; ++slice) ", repeats);
  say("{}execute({}, {{{}}}, {{{}}}, {}.at());", loop, name, fmt::join(ids, ", "), fmt::join(addresses, ", "),
      workspace);
}

std::string Transcript::declare(const Scratch& scratch) {
  std::string name = device_scratch(scratch.name, std::to_string(scratch.size()));
  if (scratch.contents.empty()) return name;
  define(helpers::fill);
  say("fill<{}>({}, {{{}}});", scratch.type.dtype == f32 ? "float" : "int32_t", name,
      fmt::join(map_each(scratch.contents, cpp_number), ", "));
  return name;
}

void Transcript::carry_out(const Plan& plan) {
  executes_ = true;
  needs_device();
  for (const Scratch& scratch : plan.scratch()) scratch_.push_back(declare(scratch));
  for (const Launch& launch : plan.launches()) {
    for (const View& view : launch.views) {
      if (view.storage.value != omitted) uploads_[view.storage.value] = upload(view.storage.value);
    }
  }
  for (const Launch& launch : plan.launches()) {
    begin(launch.step);
    declared_.clear();
    write_or_refuse([&] { launch.transcribe(*this); });
    await(launch.step);
  }
  collect();
}

Drafting::Drafting(Run& run) { drafted_run = run.transcribes() ? &run : nullptr; }
Drafting::~Drafting() { drafted_run = nullptr; }

void draft(const std::function<void(Transcript&)>& question) {
  // Writing a question down asks others.
  Run* const run = std::exchange(drafted_run, nullptr);
  if (run == nullptr) return;
  Transcript transcript(*run);
  write_or_refuse([&] { question(transcript); });
  transcript.send_draft();
  drafted_run = run;
}

}  // namespace ulphound::cudnn
