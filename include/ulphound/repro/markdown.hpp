// A finding as a bug report in Markdown, ready to paste into the vendor's tracker.
#pragma once

#include <sys/utsname.h>

#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "ulphound/repro/catch2.hpp"
#include "ulphound/util/redact.hpp"

namespace ulphound {
namespace detail {

/// Text on one line, which makes no markup, link or mention. Between letters or digits, an underscore makes none.
inline std::string markdown_text(std::string_view given) {
  const std::string text = printable(given);
  const auto is_inner = [&](std::size_t i) {
    return i < text.size() && (is_digit(text[i]) || (is_letter(text[i]) && text[i] != '_'));
  };
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (contains(std::string_view("\\`*[]<>|~&#!$"), c) || (c == '_' && !(is_inner(i - 1) && is_inner(i + 1))))
      escaped += '\\';
    escaped += c == '\n' ? ' ' : c;
    if (c == '@' || (c == ':' && text.compare(i + 1, 2, "//") == 0)) escaped += "&#8203;";
  }
  return escaped;
}

/// A code block, in a fence longer than any that the text holds.
inline std::string fenced(std::string_view language, std::string_view text) {
  std::string fence = "```";
  while (text.find(fence) != std::string_view::npos) fence += fence;
  return fmt::format("{0}{1}\n{2}{3}{0}\n", fence, language, printable(text), text.ends_with('\n') ? "" : "\n");
}

/// The processor's vector extensions, by the kernel's names for them.
inline std::string instruction_sets_text() {
  std::vector<std::string> kept;
  for (const std::string& flag : processor_features()) {
    for (const std::string_view family : {"sse4_", "avx", "fma", "f16c", "amx", "asimd", "sve", "bf16", "i8mm"}) {
      if (flag.starts_with(family)) kept.push_back(flag);
    }
  }
  return fmt::format("{}", fmt::join(kept, " "));
}

inline std::string environment_table(const Finding& finding) {
  utsname system{};
  ::uname(&system);
  const std::string distribution = system_field("/etc/os-release", "PRETTY_NAME");
  std::vector<std::string> options;
  for (const auto& [name, value] : finding.shrunk.options) options.push_back(name + "=" + value);
  const auto list = [](const auto& items) { return fmt::format("{}", fmt::join(items, "; ")); };
  const std::vector<std::pair<const char*, std::string>> rows{
      {"Library", finding.backend},
      {"Kernel", list(map_each(finding.result.suspects, [](const Step& step) { return step.label(); }))},
      {"Kernels that are right", list(finding.explanation.right_kernels)},
      {"Crashing function", finding.crash_frame},
      {"Options", list(options)},
      {"CPU", system_field("/proc/cpuinfo", "model name")},
      {"Instruction sets", instruction_sets_text()},
      {"OS", fmt::format("{}{}{} {} {}", distribution, distribution.empty() ? "" : ", ", &system.sysname[0],
                         &system.release[0], &system.machine[0])},
      {"Fails in", fmt::format("{} of {}", finding.rate.failures, counted(finding.rate.runs, "replay"))}};
  std::string table = "| | |\n|---|---|\n";
  for (const auto& [name, value] : rows) {
    if (!value.empty()) table += fmt::format("| {} | {} |\n", name, markdown_text(value));
  }
  return table;
}

inline std::string_view expected_text(Verdict verdict) {
  if (verdict == Verdict::memory)
    return "The library touches only the tensors' elements, leaves its inputs as they were, and keeps padding at zero.";
  if (verdict == Verdict::mismatch || verdict == Verdict::missing_gradient)
    return "Each result lies within bounds that allow for rounding, in any order of summation.";
  return "The library gives the result, or refuses the problem cleanly.";
}

}  // namespace detail

/// `programs` are the files to show inline, by name. A tracker takes only so much, so a long one is just named.
inline std::string markdown_report(const Finding& finding, const OpTable& ops, const std::string& backend_argument,
                                   const Attachments& programs) {
  using detail::fenced;
  using detail::markdown_text;
  constexpr std::size_t longest_inline = 24000;
  const Result& result = finding.result;
  const auto inline_file = [&](const std::string& name, const std::string& content) {
    if (content.size() > longest_inline)
      return fmt::format("\n{} is too long to show, so attach it.\n", markdown_text(name));
    const char* language = name.ends_with(".py")                             ? "python"
                           : name.ends_with(".cpp") || name.ends_with(".cu") ? "cpp"
                                                                             : "";
    return fmt::format("\n{}:\n\n{}", markdown_text(name), fenced(language, content));
  };
  std::string text = fmt::format("# {}\n", markdown_text(finding.backend + ": " + title_of(finding)));
  text += "\n## Environment\n\n" + detail::environment_table(finding);
  text += fmt::format("\n## Expected\n\n{}\n", detail::expected_text(result.verdict));
  text += "\n## Actual\n\n" + fenced("", symptom(result) + (finding.diagnosis.empty() ? "" : finding.diagnosis + "\n"));
  const std::string facts = detail::explanation_text(finding.explanation) + reach_text(finding);
  for (const std::string_view line : split_at(facts, '\n'))
    text += line.empty() ? "" : "\n" + markdown_text(line) + "\n";
  if (const std::string evidence = without_paths(describe(result.evidence)); !evidence.empty())
    text += "\n<details><summary>What the process left</summary>\n\n" + fenced("", evidence.substr(0, 8000)) +
            "\n</details>\n";
  text += "\n## The case\n\nIt is in ulphound's notation. A tensor's second brackets hold its strides or its blocks.\n";
  text += inline_file("case.ulp", detail::cases_text(detail::cases_of(finding), ops));
  text += "\n" + fenced("", replay_line("case.ulp", shareable_command(backend_argument)));
  if (is_grown(finding)) text += inline_file("ordinary.ulp", grown_case_text(finding, ops));
  if (!programs.empty()) text += "\n## To reproduce without ulphound\n";
  for (const auto& [name, content] : programs) text += inline_file(name, content);
  return text;
}

}  // namespace ulphound
