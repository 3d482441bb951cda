// Shrinks a model's fault, and writes a repro that holds as little of the user's model as still fails.
#include "model.hpp"
#include "onnx.hpp"
#include "saving.hpp"
#include "ulphound/campaign/finding_json.hpp"
#include "ulphound/model/recorded.hpp"
#include "ulphound/model/runs.hpp"
#include "ulphound/mutate/windows.hpp"
#include "ulphound/repro/python.hpp"

namespace ulphound::cli {
namespace {

/// A script lists its data and its bounds as text.
constexpr Index most_script_elements = 4096;

/// Whether a shrunk case still holds a number from the window's tensors. Small whole numbers are nobody's.
bool holds_values_of(const Case& window, const Case& shrunk) {
  std::set<double> numbers;
  for (const Node& node : shrunk.graph.nodes) {
    const auto* listed = node.is_leaf() ? std::get_if<Tensor>(&node.data) : nullptr;
    for (Index i = 0; listed != nullptr && i < listed->count(); ++i) {
      const double x = listed->real(i);
      if (std::isfinite(x) && (x != std::trunc(x) || std::fabs(x) > 4)) numbers.insert(x);
    }
  }
  bool holds = false;
  for (const Node& node : window.graph.nodes) {
    if (const auto* values = std::get_if<Tensor>(&node.data))
      values->for_each_real([&](Index /*i*/, double x) { holds = holds || (!std::isnan(x) && numbers.contains(x)); });
  }
  return holds;
}

class ReproWriter {
 public:
  ReproWriter(const Checker& checker, const ShrinkArguments& arguments) : checker_(checker), arguments_(arguments) {}

  /// A fault that the backend shows on a case, which can therefore be shrunk in full.
  Json of_case(const ModelResult& found) {
    Case start = found.culprit;
    forget_weights(start.graph);
    Result fault = checker_.check_one(start, found.result.placement);
    if (fault.verdict != found.result.verdict) std::tie(start, fault) = std::tie(found.culprit, found.result);
    const Finding finding = investigate(start, fault, checker_, {arguments_.time, was_interrupted, true});
    say(describe(finding, ops()));
    json_ = json_of(finding, ops());
    if (finding.rate.failures == 0)
      fmt::print(stderr, "{} does not fail again, so it cannot be shrunk\n", arguments_.file);
    if (finding.rate.failures == 0 || output().empty()) return json_;
    save_case(output(), [&](DataFile* data) { return case_text(finding, ops(), data); });
    finish(output(), holds_values_of(found.culprit, finding.shrunk));
    if (is_model_file(arguments_.file)) add(".repro.onnx", [&] { return failing_model(finding.shrunk); });
    add_script(repro_jobs_of({}, finding.shrunk, finding.result, checker_));
    return json_;
  }

  /// A fault that needs the file's own spelling. It has been cut down to its fewest nodes, and keeps its sizes.
  Json of_spelling(const ModelResult& found) {
    describe_unshrunk(found);
    say("it fails only as the model's file spells it, so its sizes and its data stay as they are\n");
    if (output().empty()) return json_;
    const std::string file = companion_of(output(), ".repro.onnx");
    write_companion(file, onnx_bytes(found.spelling));
    if (!found.spelling.folder.empty()) note("{} needs the model's external data beside it", file);
    finish(file, true);
    Job job = checker_.plain_job(found.culprit, Placement::end);
    job.onnx = found.spelling;
    if (job.graph.leaf_elements() <= most_script_elements)
      add_script({{found.culprit},
                  found.result,
                  checker_.identity().title(),
                  job,
                  transcribe(job, found.result.verdict, checker_.executor()),
                  {}});
    return json_;
  }

  /// A fault in the results that the user's script got.
  Json of_record(ModelResult found) {
    found = narrow_recorded(std::move(found), ops());
    for (const std::string& line : statements(found.culprit, ops())) say("  " + detail::abridged(line, 160) + "\n");
    say(symptom(found.result));
    describe_unshrunk(found);
    if (output().empty()) return json_;
    const std::filesystem::path results = companion_of(output(), ".results.safetensors");
    write_companion(results, to_safetensors(found.recorded));
    const std::string comment = found.labels.back() + "\n" + found.result.message;
    save_case(output(), [&](DataFile* data) {
      return with_record(to_text(found.culprit, ops(), comment, data),
                         {.verdict = Verdict::mismatch, .recorded = results.filename()});
    });
    finish(output(), true);
    return json_;
  }

 private:
  const std::string& output() const { return arguments_.output; }
  void say(const std::string& text) const { fmt::print(arguments_.json ? stderr : stdout, "{}", printable(text)); }

  /// An export may spell the case otherwise than the backend's adapter did, so it is tried first.
  std::string failing_model(const Case& which) const {
    std::string bytes = onnx_bytes(which);
    if (checker_.identity().reads_onnx) {
      const auto name_of = [&](ValueId id) { return which.graph.values[id].name; };
      const std::span<const std::byte> span = std::as_bytes(std::span(bytes));
      const OnnxFile file{{span.begin(), span.end()}, "", {}, map_each(which.graph.outputs, name_of)};
      require(detail::check_as_spelt(which, file, checker_).is_fault(), "the exported model does not fail");
    }
    return bytes;
  }

  void describe_unshrunk(const ModelResult& found) {
    const Finding finding{fmt::format("{:08x}", hash_text(found.result.message) >> 32),
                          checker_.identity().title(),
                          {},
                          found.culprit,
                          found.result};
    json_ = json_of(finding, ops());
  }

  void finish(const std::string& file, bool holds_values) {
    say(replay_line(file, arguments_.backend, arguments_.against));
    json_.update({{"file", file}, {"holds_weights", holds_values}});
    if (holds_values) note("{} holds values of the model's weights or data; read it before you share it", file);
  }

  /// The case file is the repro, so one of its companions that cannot be made is only noted.
  void add(std::string_view suffix, const std::function<std::string()>& contents) {
    const std::string file = companion_of(output(), suffix);
    try {
      write_companion(file, contents());
      say(fmt::format("also:   {}\n", file));
      json_["companions"].push_back(file);
    } catch (const InputError& error) {
      note("there is no {}: {}", file, error.what());
    }
  }

  void add_script(const ReproJobs& jobs) {
    if (!jobs.subject.parts.contains("script.py") || is_written_directly(output())) return;
    add(".repro.py", [&] {
      require(jobs.plain.graph.leaf_elements() <= most_script_elements, "the case is too large to write as a script");
      return detail::python_script(jobs, checker_).text;
    });
  }

  const Checker& checker_;
  const ShrinkArguments& arguments_;
  Json json_;
};

}  // namespace

Json shrink_model(ModelResult found, const Checker& checker, const ShrinkArguments& arguments) {
  const Json fields = model_fields(found);
  ReproWriter writer(checker, arguments);
  Json json = !found.recorded.empty()        ? writer.of_record(std::move(found))
              : found.spelling.bytes.empty() ? writer.of_case(found)
                                             : writer.of_spelling(found);
  json.update(fields);
  return json;
}

}  // namespace ulphound::cli
