// Writes down the very launches that a machine would be given.
#include "program.hpp"

#include <cstring>
#include <regex>

#include "declarations.hpp"
#include "emulation/translate.hpp"
#include "runtime/compilers.hpp"
#include "runtime/unit.hpp"
#include "ulphound/cuda/device_program.hpp"

namespace ulphound::cuda::detail {
namespace {

constexpr const char* bytes_helper = R"(// An argument from its bytes, and from the addresses that stand among them.
template <class T>
T from_bytes(std::vector<unsigned char> bytes, std::vector<std::pair<size_t, void*>> addresses = {}) {
  for (const auto& each : addresses) std::memcpy(&bytes[each.first], &each.second, sizeof(void*));
  return *reinterpret_cast<T*>(bytes.data());
}
)";

constexpr const char* nvrtc_helper = R"(#include <nvrtc.h>

#include <stdexcept>
#include <string>

void compile(const char* source, const char* name, const char* kernel, std::vector<const char*> options) {
  nvrtcProgram program;
  nvrtcCreateProgram(&program, source, name, 0, nullptr, nullptr);
  nvrtcAddNameExpression(program, kernel);
  const nvrtcResult status = nvrtcCompileProgram(program, options.size(), options.data());
  if (status == NVRTC_SUCCESS) return;
  size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string log(size, 0);
  nvrtcGetProgramLog(program, log.data());
  throw std::runtime_error(nvrtcGetErrorString(status) + ("\n" + log));
}
)";

template <class T>
T value_at(const Argument& argument, std::size_t byte = 0) {
  T value{};
  std::memcpy(static_cast<void*>(&value), &argument.bytes[byte], sizeof(T));
  return value;
}

/// A literal has the argument's own type, from which a template may deduce.
std::optional<std::string> number_in(const Argument& argument) {
  const auto is = [&](std::string_view type, std::size_t size) {
    return argument.type == type && argument.bytes.size() == size;
  };
  if (is("bool", 1)) return fmt::to_string(value_at<bool>(argument));
  if (is("int", 4)) return value_at<int>(argument) == INT32_MIN ? "INT32_MIN" : fmt::to_string(value_at<int>(argument));
  if (is("float", 4)) return fmt::format("float({})", cpp_number(value_at<float>(argument)));
  if (is("double", 8)) return fmt::format("double({})", cpp_number(value_at<double>(argument)));
  if (is("unsigned long", 8)) return fmt::format("{}UL", value_at<std::size_t>(argument));
  if (!is("long", 8) && !is("long long", 8)) return std::nullopt;
  const auto number = value_at<Index>(argument);
  const char* suffix = argument.type == "long" ? "L" : "LL";
  return number == INT64_MIN ? fmt::format("{}{} - 1", number + 1, suffix) : fmt::format("{}{}", number, suffix);
}

std::string triple(const std::array<Index, 3>& extents) {
  return extents[1] == 1 && extents[2] == 1 ? fmt::to_string(extents[0])
                                            : fmt::format("dim3({})", fmt::join(extents, ", "));
}

class LaunchWriter {
 public:
  LaunchWriter(DeviceProgram& program, const Plan& plan) : program_(program) {
    for (const Plan::Region& region : plan.regions()) {
      buffers_.emplace_back(region.bytes, region.value == omitted
                                              ? program.device_scratch(region.name, fmt::to_string(region.bytes.size()))
                                              : program.upload(region.value));
    }
  }

  std::string call(const Launch& launch, const std::string& function) {
    std::string text = function;
    if (const std::optional<Grid>& grid = launch.grid) {
      text += fmt::format("<<<{}, {}{}>>>", triple(grid->blocks), triple(grid->threads),
                          grid->shared_bytes == 0 ? "" : fmt::format(", {}", grid->shared_bytes));
    }
    std::vector<std::string> arguments;
    for (const Argument& argument : launch.arguments) arguments.push_back(spelt(argument));
    if (const std::string line = fmt::format("{}({});", text, fmt::join(arguments, ", ")); line.size() <= 110)
      return line + "\n";
    return text + "(\n" + indented(indented(fmt::format("{});", fmt::join(arguments, ",\n"))));
  }

 private:
  /// Nothing if the address is in no buffer of the plan.
  std::optional<std::string> on_device(const std::byte* address, std::string_view element) const {
    for (const auto& [bytes, variable] : buffers_) {
      const auto byte = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(bytes.data());
      if (address != nullptr && byte <= bytes.size())
        return fmt::format("{}.at<{}>({})", variable, element, byte == 0 ? "" : fmt::to_string(byte));
    }
    return std::nullopt;
  }

  std::string spelt(const Argument& argument) {
    const std::string& type = argument.type;
    if (argument.initializer != nullptr) return type + argument.initializer(argument.bytes.data());
    if (const std::optional<std::string> number = number_in(argument)) return *number;
    if (type.ends_with('*') && argument.bytes.size() == sizeof(void*)) {
      const auto* address = value_at<const std::byte*>(argument);
      if (address == nullptr) return fmt::format("({})nullptr", type);
      if (const auto known = on_device(address, type.substr(0, type.size() - 1))) return *known;
      unsupported("an argument of type {} points outside the plan's memory", type);
    }
    std::vector<std::byte> bytes = argument.bytes;
    std::vector<std::string> addresses;
    for (std::size_t byte = 0; byte + sizeof(void*) <= bytes.size(); byte += alignof(void*)) {
      const auto known = on_device(value_at<const std::byte*>(argument, byte), "void");
      if (!known) continue;
      addresses.push_back(fmt::format("{{{}, {}}}", byte, *known));
      std::fill_n(&bytes[byte], sizeof(void*), std::byte{0});
    }
    program_.define(bytes_helper);
    std::vector<int> numbers;
    for (const std::byte each : bytes) numbers.push_back(std::to_integer<int>(each));
    return fmt::format("from_bytes<{}>({{{}}}, {{{}}})", type, fmt::join(numbers, ", "), fmt::join(addresses, ", "));
  }

  DeviceProgram& program_;
  std::vector<std::pair<std::span<const std::byte>, std::string>> buffers_;
};

/// A user's file stays as it is, but for its headers and for a `main` of its own.
std::string own_file(const Source& source) {
  static const std::regex has_main(R"(\bmain\s*\()");
  std::string text = cpp_comment(source.name) + with_own_headers(source);
  if (!std::regex_search(only_code(text), has_main)) return text;
  return fmt::format("#define main unused_main\n{}#undef main\n", text);
}

/// nvcc would not show the fault, so the program hands the text to NVRTC, and ends there.
void draft_nvrtc_call(Run& run, const Launch& launch, const std::string& architecture) {
  Program program(run);
  program.command = "nvcc repro.cpp -o repro -lnvrtc";
  std::string mark = "cuda";
  while (launch.source->text.find(")" + mark + "\"") != std::string::npos) mark += "_";
  program.define(fmt::format("const char* source = R\"{0}({1}){0}\";", mark, launch.source->text));
  program.define(nvrtc_helper);
  std::vector<std::string> options;
  for (const std::string& flag : nvrtc_flags(*launch.source, architecture)) options.push_back(cpp_string(flag));
  program.say("compile(source, {}, {}, {{{}}});", cpp_string(launch.source->name), cpp_string(launch.function),
              fmt::join(options, ", "));
  program.send_draft();
}

bool nvcc_takes(const Launch& launch, const std::string& architecture) {
  try {
    nvcc_check(launch, architecture);
    return true;
  } catch (const CompileFailure&) {
    return false;
  } catch (const Unavailable&) {
    return true;
  }
}

}  // namespace

void transcribe(Run& run, Plan& plan, Machine& machine) {
  std::string architecture = "native";
  const Launch* failing = nullptr;
  for (const Launch& launch : plan.launches()) {
    try {
      if (failing == nullptr) machine.build(run, launch);
    } catch (const CompileFailure& failure) {
      failing = &launch;
      architecture = failure.architecture();
      if (!launch.source->stands_alone || !nvcc_takes(launch, architecture)) continue;
      draft_nvrtc_call(run, launch, architecture);
      throw;
    }
  }

  DeviceProgram program(run);
  LaunchWriter writer(program, plan);
  std::vector<Command> flag_lists;
  for (const Launch& launch : plan.launches()) {
    const Source& source = *launch.source;
    if (!ulphound::contains(flag_lists, source.flags)) flag_lists.push_back(source.flags);
    std::string call;
    std::string function = launch.function;
    if (source.stands_alone) {
      Excerpt excerpt(source.text);
      function = excerpt.distinguish(function);
      call = writer.call(launch, function);
      // What a compiler objects to may be something that the launch does not need.
      if (&launch != failing) excerpt.keep_what_is_needed_by(call);
      for (std::string& text : excerpt.texts()) program.define(std::move(text));
    } else {
      program.define(own_file(source));
      call = writer.call(launch, function);
    }
    program.begin(launch.step);
    if (launch.grid) program.body += shared_request(launch, function, std::to_string(launch.grid->shared_bytes));
    program.body += call;
    program.await(launch.step);
  }
  if (flag_lists.size() > 1) unsupported("its kernels are built with different flags, and so cannot share a file");

  program.file = "repro.cu";
  program.command = "nvcc -arch=" + ulphound::shell_word(architecture);
  for (const Command& flags : flag_lists) {
    for (const std::string& flag : flags) program.command += " " + ulphound::shell_word(flag);
  }
  program.command += " repro.cu -o repro";
  program.needs_device();
  program.collect();
}

}  // namespace ulphound::cuda::detail
