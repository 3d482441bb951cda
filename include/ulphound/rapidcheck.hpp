// Cases as a RapidCheck generator, which shrinks them with ulphound's own passes.
#pragma once

#include <rapidcheck.h>

#include <memory>
#include <ostream>
#include <utility>

#include "ulphound/generate/generator.hpp"
#include "ulphound/io/print.hpp"
#include "ulphound/oracle/reference.hpp"
#include "ulphound/shrink/reducer.hpp"

namespace ulphound {

namespace detail {

/// RapidCheck prints a counterexample with no context, so the table that made it is remembered here.
inline const OpTable*& table_for_printing() {
  static const OpTable* table = nullptr;
  return table;
}

}  // namespace detail

/// Valid cases. Each comes from one seed: RapidCheck's own draws are slow and avoid the ends of their ranges.
/// `ops` must outlive the generator and its cases.
inline rc::Gen<Case> cases(const OpTable& ops, const GeneratorSettings& settings = {}) {
  detail::table_for_printing() = &ops;
  const auto generate = std::make_shared<const Generator>(ops, settings);
  const auto context = std::make_shared<const ShrinkContext>(
      ShrinkContext{ops, settings.options, [&ops](const Graph& graph) { return reference_values(graph, ops); }});
  return [generate, context](const rc::Random& random, int /*size*/) {
    return rc::shrinkable::shrinkRecur((*generate)(rc::Random(random).next()), [context](const Case& which) {
      return rc::seq::fromContainer(smaller_cases(which, *context));
    });
  };
}

/// How RapidCheck shows a counterexample: as a case file.
inline void showValue(const Case& which, std::ostream& out) {  // NOLINT(readability-identifier-naming)
  const OpTable* ops = detail::table_for_printing();
  out << (ops == nullptr ? "(a case)" : to_text(which, *ops));
}

}  // namespace ulphound
