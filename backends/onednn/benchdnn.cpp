// The line for each of benchdnn's drivers, from the arguments of a 3.x constructor.
#include "benchdnn.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <thread>

#include "benchdnn_line.hpp"
#include "ulphound/util/process.hpp"

namespace ulphound::onednn {
namespace benchdnn {
namespace {

/// A call's constructor arguments, looked up by type.
struct Terms {
  const Call& call;
  bool is_backward = call.hint != nullptr;
  Descs tensors = all<Desc>();

  template <class T>
  std::vector<T> all() const {
    std::vector<T> found;
    for (const Term& term : call.terms) {
      if (const T* value = std::get_if<T>(&term)) found.push_back(*value);
    }
    return found;
  }

  std::string algorithm_flag() const { return "--alg=" + name_of(all<algorithm>().front()); }
  std::string dims(std::size_t i) const { return dims_text(shape_of(tensors[i])); }

  std::string direction(const char* backward = "BWD_D") const {
    return fmt::format("--dir={}", is_backward                                  ? backward
                                   : all<dnnl::prop_kind>().front() == training ? "FWD_D"
                                                                                : "FWD_I");
  }
};

struct Line {
  std::string driver;
  std::string flags;
  std::string problem;
};

/// "mb1ic2_ih5iw7"
std::string image_text(const Desc& image) {
  const Ints shape = shape_of(image);
  return fmt::format("mb{}ic{}{}{}", shape[0], shape[1], shape.size() > 2 ? "_" : "",
                     spatial("i", shape, std::ssize(shape) - 2));
}

/// benchdnn works out the padding at the far end from the other numbers.
std::string window_text(const Ints& result, const Ints& kernel, const Ints& strides, const Ints& before,
                        const Ints& dilations) {
  const Index rank = std::ssize(strides);
  return joined({spatial("o", result, rank), spatial("k", kernel, rank), spatial("s", strides, rank),
                 spatial("p", before, rank), spatial("d", dilations, rank)},
                "_");
}

Line convolution_line(const Terms& t) {
  const bool is_transposed = t.call.makes<dnnl::deconvolution_forward>();
  const Descs three{t.tensors[0], t.tensors[1], t.tensors.back()};
  const Layouts layouts(three);
  require(!is_transposed || !contains(layouts.tags, ""), "a layout has no format tag, and deconv takes no strides");
  std::string bias;
  if (t.tensors.size() == 4 && !t.tensors[2].is_zero()) {
    require(common_tag({t.tensors[2]}).has_value(), "the driver takes no layout for the bias");
    bias = fmt::format("--bia-dt={} ", dtype_name(t.tensors[2]));
  }
  const Ints weights = shape_of(three[1]);
  const Ints result = shape_of(three[2]);
  const std::vector<Ints> window = t.all<Ints>();
  return {
      is_transposed ? "deconv" : "conv",
      fmt::format("{} --dt={} {}{}", t.direction(t.call.makes<dnnl::convolution_backward_data>() ? "BWD_D" : "BWD_W"),
                  dtypes_text(three), bias, layouts.flags({"stag", "wtag", "dtag"})),
      fmt::format("{}{}_oc{}{}", weights.size() > result.size() ? fmt::format("g{}", weights[0]) : "",
                  image_text(three[0]), result[1], window_text(result, weights, window[0], window[2], window[1]))};
}

Line matmul_line(const Terms& t) {
  const Descs three{t.tensors[0], t.tensors[1], t.tensors.back()};
  std::string bias;
  if (t.tensors.size() == 4) {
    require(common_tag({t.tensors[2]}).has_value(), "the driver takes no layout for the bias");
    bias =
        fmt::format("--bia-dt={} --bia_mask={} ", dtype_name(t.tensors[2]), 1 << (shape_of(t.tensors[2]).size() - 1));
  }
  return {"matmul",
          fmt::format("--dt={} {}{}", dtypes_text(three), bias, Layouts(three).flags({"stag", "wtag", "dtag"})),
          t.dims(0) + ":" + t.dims(1)};
}

/// In benchdnn, as in the adapter, the condition of a select has the layout of the first source.
Line binary_line(const Terms& t) {
  const Layouts layouts({t.tensors[0], t.tensors[1], t.tensors.back()});
  const auto tag = [&](std::size_t i, const char* fallback) {
    return layouts.tags[i].empty() ? fallback : layouts.tags[i];
  };
  require(t.tensors.size() == 3 || !layouts.tags[0].empty(), "the driver takes no strides for a condition");
  return {
      "binary",
      fmt::format("{} --sdt={} --ddt={} --stag={}:{} {}", t.algorithm_flag(), dtypes_text({t.tensors[0], t.tensors[1]}),
                  dtype_name(t.tensors.back()), tag(0, "abx"), tag(1, "any"), layouts.flags({"", "", "dtag"})),
      t.dims(0) + ":" + t.dims(1)};
}

Line eltwise_line(const Terms& t) {
  const std::vector<float> numbers = t.all<float>();
  return {"eltwise",
          fmt::format("{} {} --alpha={} --beta={} --dt={} --tag={} ", t.direction(), t.algorithm_flag(), numbers[0],
                      numbers[1], dtype_of(t.tensors), tag_of(t.tensors)),
          t.dims(0)};
}

/// The flags of a driver that has a dtype and a tag for each of its two sides.
std::string sides(const Descs& sources, const Descs& results) {
  return fmt::format("--sdt={} --ddt={} --stag={} --dtag={} ", dtype_of(sources), dtype_of(results), tag_of(sources),
                     tag_of(results));
}

Line softmax_line(const Terms& t) {
  const std::string flags = fmt::format("{} {} --axis={} ", t.direction(), t.algorithm_flag(), t.all<Index>().front());
  if (!t.is_backward) return {"softmax", flags + sides({t.tensors[0]}, {t.tensors[1]}), t.dims(0)};
  return {"softmax",
          fmt::format("{0}--sdt={1} --ddt={2} --stag={3} --dtag={3} ", flags, dtype_name(t.tensors[0]),
                      dtype_of({t.tensors[1], t.tensors[2]}), tag_of(t.tensors)),
          t.dims(0)};
}

Line reduction_line(const Terms& t) {
  const float power = t.all<float>().front();
  return {"reduction",
          fmt::format("{} {}{}", t.algorithm_flag(), power == 0 ? "" : fmt::format("--p={} --eps=0 ", power),
                      sides({t.tensors[0]}, {t.tensors[1]})),
          t.dims(0) + ":" + t.dims(1)};
}

Line pooling_line(const Terms& t) {
  const std::vector<Ints> window = t.all<Ints>();
  return {
      "pool",
      fmt::format("{} {} --dt={} --tag={} ", t.direction(), t.algorithm_flag(), dtypes_text(t.tensors),
                  tag_of(t.tensors)),
      image_text(t.tensors[0]) + "_" + window_text(shape_of(t.tensors[1]), window[1], window[0], window[3], window[2])};
}

Line resampling_line(const Terms& t) {
  const Ints result = shape_of(t.tensors[1]);
  return {"resampling",
          fmt::format("{} {} --sdt={} --ddt={} --tag={} ", t.direction(), t.algorithm_flag(), dtype_name(t.tensors[0]),
                      dtype_name(t.tensors[1]), tag_of(t.tensors)),
          image_text(t.tensors[0]) + "_" + spatial("o", result, std::ssize(result) - 2)};
}

/// Its tensors are data and slopes by turns.
Line prelu_line(const Terms& t) {
  Descs data;
  Descs slopes;
  for (std::size_t i = 0; i < t.tensors.size(); ++i) (i % 2 == 0 ? data : slopes).push_back(t.tensors[i]);
  return {"prelu",
          fmt::format("{} --sdt={}:{} --stag={}:{} ", t.direction("BWD_DW"), dtype_of(data), dtype_of(slopes),
                      tag_of(data), tag_of(slopes)),
          t.dims(0) + ":" + t.dims(1)};
}

/// Forward, the tensors are the source and the result. Backward, they are their gradients and then the source.
Line normalization_line(const Terms& t) {
  const std::string name = class_name(t.call);
  const Descs sources = t.is_backward ? Descs{t.tensors[0], t.tensors[2]} : Descs{t.tensors[0]};
  const Desc& result = t.tensors[1];
  std::string letters;
  for (const NormalizationFlag& each : normalization_flag_names) {
    if ((t.all<dnnl::normalization_flags>().front() & each.flag) == each.flag) letters += each.letter;
  }
  const std::string flags =
      fmt::format("{} {}", t.direction("BWD_DW"), letters.empty() ? "" : "--flags=" + letters + " ");
  const auto image = [&] { return fmt::format("{}_eps{}", image_text(result), t.all<float>().front()); };
  if (name.starts_with("batch"))
    return {"bnorm", fmt::format("{}--dt={} --tag={} ", flags, dtype_of(t.tensors), tag_of(t.tensors)), image()};
  const std::string both = fmt::format("{}--dt={}:{} --tag={}:{} ", flags, dtype_of(sources), dtype_name(result),
                                       tag_of(sources), tag_of({result}));
  if (name.starts_with("layer")) return {"lnorm", both + "--stat_tag=abx ", t.dims(0)};
  return {"gnorm", both, fmt::format("g{}{}", t.all<Index>().front(), image())};
}

Line concat_line(const Terms& t) {
  const Descs parts = t.all<Descs>().front();
  require(parts.size() > 1, "the driver joins at least two tensors");
  std::vector<std::string> tags;
  std::vector<std::string> dims;
  for (const Desc& part : parts) {
    require(element_count(shape_of(part)) > 0, "a tensor is empty");
    tags.push_back(tag_of({part}));
    dims.push_back(dims_text(shape_of(part)));
  }
  return {"concat",
          fmt::format("--axis={} --sdt={} --ddt={} --stag={} --dtag={} ", t.all<Index>().front(), dtype_of(parts),
                      dtype_name(t.tensors[0]), joined(tags), tag_of(t.tensors)),
          joined(dims)};
}

Line reorder_line(const Terms& t) {
  return {"reorder",
          fmt::format("--sdt={} --ddt={} {}", dtype_name(t.tensors[0]), dtype_name(t.tensors[1]),
                      Layouts(t.tensors).flags({"stag", "dtag"})),
          t.dims(0)};
}

Line line_for(const Call& call) {
  static const std::map<std::string, Line (*)(const Terms&)> by_first_word{
      {"convolution", convolution_line}, {"deconvolution", convolution_line},
      {"matmul", matmul_line},           {"binary", binary_line},
      {"eltwise", eltwise_line},         {"softmax", softmax_line},
      {"reduction", reduction_line},     {"pooling", pooling_line},
      {"resampling", resampling_line},   {"prelu", prelu_line},
      {"layer", normalization_line},     {"batch", normalization_line},
      {"group", normalization_line},     {"concat", concat_line},
      {"reorder", reorder_line}};
  require(is_v3, "the lines are in the syntax of oneDNN 3");
  const Terms terms{call};
  for (const Desc& tensor : terms.tensors) require(element_count(shape_of(tensor)) > 0, "a tensor is empty");
  const std::string name = class_name(call);
  const auto driver = by_first_word.find(name.substr(0, name.find('_')));
  require(driver != by_first_word.end(), "no line is known for {}", name);
  return driver->second(terms);
}

/// benchdnn takes the first implementation whose name holds the text.
std::string pin_flag(const std::string& pin, const std::vector<std::string>& passed_over) {
  if (pin.empty()) return "";
  const auto is_safe = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == ':' || c == '+'; };
  const auto holds_it = [&](const std::string& name) { return name.find(pin) != std::string::npos; };
  require(std::ranges::all_of(pin, is_safe) && std::ranges::none_of(passed_over, holds_it),
          "--impl cannot single out the kernel {}", pin);
  return fmt::format("--impl={} ", pin);
}

std::string environment_of(const Settings& settings) {
  std::string isa = settings.isa;
  std::ranges::transform(isa, isa.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  return (settings.isa == "native" ? "" : fmt::format("ONEDNN_MAX_CPU_ISA={} ", isa)) +
         (settings.threads == 0 ? "" : fmt::format("OMP_NUM_THREADS={} ", settings.threads));
}

/// Runs a line with the benchdnn that is on the PATH, and returns how its test ended. It brings its own data and
/// buffers, so nothing but a run can tell whether it sees a fault.
Verdict outcome_of(const std::string& line) {
  std::vector<std::string> command{"timeout", "20", "env"};
  for (const std::string_view word : split_at(line, ' ')) command.emplace_back(word);
  ChildProcess tester(command);
  std::string printed;
  while (tester.output.read_into(printed) > 0) {
  }
  while (!tester.has_ended()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  const int status = tester.finish();
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  require(code != 127, "a line is offered only once it has been run, and there is no benchdnn on the PATH");
  if (code == 124) return Verdict::hang;
  if (code > 128) return Verdict::crash;
  // Its last lines count the tests by their outcome.
  const auto has_one = [&](const char* outcome) {
    return printed.find(fmt::format(" {}:1 ", outcome)) != std::string::npos;
  };
  require(!has_one("unimplemented") && !has_one("invalid_arguments") && (has_one("passed") || has_one("failed")),
          "benchdnn does not test its line: {}", line);
  return has_one("failed") ? Verdict::mismatch : Verdict::pass;
}

constexpr const char* file = "benchdnn.txt";

}  // namespace
}  // namespace benchdnn

void offer_benchdnn(Program& program, const Call& call, const Settings& settings, bool in_place,
                    const std::vector<std::string>& passed_over) {
  try {
    const auto [driver, flags, problem] = benchdnn::line_for(call);
    const std::string line =
        fmt::format("{}benchdnn --{} {}{}{}{}{}", benchdnn::environment_of(settings), driver, flags,
                    in_place ? "--inplace=true " : "", benchdnn::attribute_flags(call.attributes),
                    benchdnn::pin_flag(call.pin, passed_over), problem);
    program.offer_tried(benchdnn::file, line + "\n", benchdnn::outcome_of(line));
  } catch (const InputError& obstacle) {
    program.decline(benchdnn::file, obstacle.what());
  }
}

void offer_benchdnn(Program& program, const Plan& plan, const Settings& settings) {
  const auto is_main = [](const Plan::Action& action) { return !action.step.helper; };
  if (const auto count = std::ranges::count_if(plan.actions(), is_main); count != 1)
    return program.decline(benchdnn::file, fmt::format("a line runs one primitive, and the case has {}", count));
  const Plan::Action& action = *std::ranges::find_if(plan.actions(), is_main);
  const auto share = [&](int from, int to) {
    const Plan::Arguments& given = action.arguments;
    return given.contains(from) && given.contains(to) && given.at(from).data == given.at(to).data;
  };
  const bool in_place = share(DNNL_ARG_SRC, DNNL_ARG_DST) || share(DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_SRC);
  offer_benchdnn(program, *action.primitive.call, settings, in_place, action.step.alternatives);
}

}  // namespace ulphound::onednn
