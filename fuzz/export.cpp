// ulphound export
#include "onnx.hpp"
#include "setup.hpp"
#include "ulphound/io/files.hpp"
#include "ulphound/run/export/python.hpp"

namespace ulphound::cli {

Status export_case(const ExportArguments& arguments) {
  const std::vector<Case> cases = load_cases(arguments.file, ops());
  require(cases.size() == 1, "{} holds {} cases, and only one can be exported", arguments.file, cases.size());
  if (arguments.format == "onnx") return export_onnx(cases.front(), arguments);

  require(!arguments.backend.empty(), "--to python needs --backend, which names the framework");
  Isolated executor(worker_settings(arguments.backend));
  const PythonScript script = python_script(cases.front(), Checker(executor, ops()));
  write_file(arguments.output, script.text);
  if (script.misses_fault)
    fmt::print(stderr, "note: the script's bounds are too wide to show this fault; shrink the case first\n");
  return no_fault;
}

}  // namespace ulphound::cli
