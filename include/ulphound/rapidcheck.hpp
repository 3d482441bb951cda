// Cases as a RapidCheck generator, which shrinks them with ulphound's own passes, and the assertion that goes with it.
#pragma once

#include <rapidcheck.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <utility>
#include <vector>

#include "ulphound/check.hpp"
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

/// Each case comes from one seed: RapidCheck's own draws are slow and avoid the ends of their ranges.
inline rc::Gen<Case> cases_from(std::function<Case(std::uint64_t)> draw, const OpTable& ops,
                                const std::vector<OptionSpec>& options) {
  table_for_printing() = &ops;
  const auto context = std::make_shared<const ShrinkContext>(
      ShrinkContext{ops, options, [&ops](const Graph& graph) { return reference_values(graph, ops); }});
  return [draw = std::move(draw), context](const rc::Random& random, int /*size*/) {
    return rc::shrinkable::shrinkRecur(draw(rc::Random(random).next()), [context](const Case& which) {
      return rc::seq::fromContainer(smaller_cases(which, *context));
    });
  };
}

}  // namespace detail

/// Valid cases. `ops` must outlive the generator and its cases.
inline rc::Gen<Case> cases(const OpTable& ops, const GeneratorSettings& settings = {}) {
  return detail::cases_from(Generator(ops, settings), ops, settings.options);
}

/// Cases for a tester's backend. Make the tester before the property, and not within it.
inline rc::Gen<Case> cases(Tester& tester) {
  return detail::cases_from([&tester](std::uint64_t seed) { return tester.draw(seed); }, tester.ops(), {});
}

/// Fails the property if the backend gets the case wrong, and discards a case that tells nothing.
inline void assert_conforms(Tester& tester, const Case& which) {
  const Conformance result = tester.run(which);
  if (result.status == Conformance::checked_nothing) RC_DISCARD(result.text);
  if (!result) RC_FAIL(result.text);
}

/// How RapidCheck shows a counterexample: as a case file.
inline void showValue(const Case& which, std::ostream& out) {  // NOLINT(readability-identifier-naming)
  const OpTable* ops = detail::table_for_printing();
  out << (ops == nullptr ? "(a case)" : to_text(which, *ops));
}

}  // namespace ulphound
