// What a campaign's passes covered, on the page: op by dtype, the kernels that ran, and what they fused.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "ulphound/campaign/coverage.hpp"
#include "ulphound/report/page.hpp"
#include "ulphound/report/plot.hpp"
#include "ulphound/triage/describe.hpp"

namespace ulphound::reporting {

inline std::vector<Share> shares_of(const OutcomeCounts& counts) {
  return {{{"pass", "good"}, counts.pass},
          {{"inconclusive", "warn"}, counts.inconclusive},
          {{"unchecked", "info"}, counts.unchecked},
          {{"unsupported", "quiet"}, counts.unsupported},
          {{"fault", "bad"}, counts.fault}};
}

/// A count, on a green that deepens with it.
inline Markup shaded_cell(Index count, Index most, const TagAttribute& hint) {
  const double depth = 6 + 40 * std::log1p(count) / std::log1p(most);
  return tag("td.number.cell.good", short_number(static_cast<double>(count)),
             {hint, {"style", fmt::format("--depth:{:.0f}%", depth)}});
}

/// The number of passes. Without any, the colour is that of the commonest outcome.
inline Markup coverage_cell(const OutcomeCounts& counts, Index most_passes) {
  const std::vector<Share> shares = shares_of(counts);
  std::vector<std::string> parts;
  for (const auto& [label, count] : shares) {
    if (count > 0) parts.push_back(with_commas(count) + " " + label.text);
  }
  const TagAttribute hint{"title", listed(parts)};
  if (counts.pass <= 0)
    return tag("td.number.cell." + std::ranges::max_element(shares, {}, &Share::count)->label.tone, "0", {hint});
  return shaded_cell(counts.pass, most_passes, hint);
}

inline Markup op_matrix(const Coverage& coverage) {
  DTypeSet met;
  Index most_passes = 1;
  for (const auto& [name, op] : coverage.ops) {
    for (const auto& [dtype, counts] : op.by_dtype) {
      met = met | DTypeSet{dtype};
      most_passes = std::max(most_passes, counts.pass);
    }
  }
  Markup headings = tag("th", "Op");
  for (const DType dtype : met.members()) headings += tag("th.number.dtype", std::string(name_of(dtype)));
  for (const char* heading : {"Cases", "Inconclusive", "Unsupported"}) headings += tag("th.number", heading);
  Markup rows;
  for (const auto& [name, op] : coverage.ops) {
    Markup row = tag("th", name);
    for (const DType dtype : met.members())
      row += op.by_dtype.contains(dtype) ? coverage_cell(op.by_dtype.at(dtype), most_passes) : tag("td");
    const Index cases = op.all.total();
    row += tag("td.number", with_commas(cases)) + tag("td.number", percent_text(op.all.inconclusive, cases)) +
           tag("td.number", percent_text(op.all.unsupported, cases));
    rows += tag("tr", row) + "\n";
  }
  const Markup key = legend({{"passed", "good"},
                             {"no pass: mostly inconclusive", "warn"},
                             {"unchecked", "info"},
                             {"unsupported", "quiet"},
                             {"faults", "bad"}});
  return tag("p.muted",
             "A cell counts the passing cases in which the op read or wrote that dtype, and is blank if no case had "
             "the pair. A case's verdict counts for every op in it.") +
         key + tag("div.matrix", table(headings, rows));
}

inline Markup kernel_table(const Coverage& coverage) {
  const auto row = [](const Markup& name, const KernelRuns& runs) {
    return tag("tr", tag("td", name) + tag("td.number", with_commas(runs.runs)) +
                         tag("td.number", runs.passed > 0 ? with_commas(runs.passed) : badge({"none", "warn"})));
  };
  Markup rows;
  for (const auto& [label, runs] : coverage.kernels) rows += row(tag("code", label), runs) + "\n";
  if (coverage.unlisted.runs > 0) rows += row("Kernels beyond these, whose names were not kept", coverage.unlisted);
  return table(tag("th", "Kernel") + tag("th.number", "Runs") + tag("th.number", "In passes"), rows);
}

inline Markup fusion_matrix(const Fusions& fusions) {
  Markup headings = tag("th", "Primitive") + tag("th", "Layout");
  for (std::size_t pattern = 0; pattern < broadcast_patterns; ++pattern)
    headings += tag("th.number.dtype", pattern_name(pattern));
  Markup rows;
  for (const auto& [primitive, layouts] : fusions.counts) {
    for (const auto& [layout, counts] : layouts) {
      Markup row = tag("th", primitive) + tag("td", layout);
      for (const Index count : counts)
        row += count > 0 ? shaded_cell(count, std::ranges::max(counts), {"title", with_commas(count)}) : tag("td");
      rows += tag("tr", row) + "\n";
    }
  }
  return tag("p.muted",
             "A cell counts the checked cases in which the primitive ran with such an operand fused into it. A heading "
             "has a letter for each axis that the operand varies along: N and C are the first two, W is the last, and "
             "H "
             "is any in between. The layout is that of the primitive's input and of its result.") +
         tag("div.matrix", table(headings, rows));
}

/// `all_ops` are the ops that a campaign might have drawn.
inline Markup coverage_view(const Coverage& coverage, const std::vector<std::string>& all_ops, bool open) {
  std::vector<std::string> without_pass;
  for (const auto& [name, op] : coverage.ops) {
    if (op.all.pass == 0) without_pass.push_back(name);
  }
  std::vector<std::string> absent;
  std::ranges::copy_if(all_ops, std::back_inserter(absent), [&](const auto& op) { return !coverage.ops.contains(op); });
  Markup view = tag("dl", fact("Never passed", listed(without_pass)) + fact("Never drawn", listed(absent)));
  const Index passed = std::ranges::count_if(coverage.kernels, [](const auto& each) { return each.second.passed > 0; });
  const std::string reached =
      fmt::format("Kernels: {}{} reached, {} in a pass", coverage.unlisted.runs > 0 ? "over " : "",
                  with_commas(std::ssize(coverage.kernels)), with_commas(passed));
  view += coverage.kernels.empty() ? note("No kernel was named.") : fold(reached, kernel_table(coverage));
  if (const Index primitives = std::ssize(coverage.fusions.counts); primitives > 0)
    view += fold("Fused operands, by their broadcast: " + counted(primitives, "primitive"),
                 fusion_matrix(coverage.fusions));
  const Index ops = std::ssize(coverage.ops);
  if (ops == 0) return view;
  return view +
         fold(fmt::format("Op by dtype: {} drawn, {} in a pass", counted(ops, "op"), ops - std::ssize(without_pass)),
              op_matrix(coverage), open);
}

}  // namespace ulphound::reporting
