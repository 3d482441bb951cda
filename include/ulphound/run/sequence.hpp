// Investigates a case that fails only after the earlier cases of its file.
#pragma once

#include <utility>
#include <vector>

#include "ulphound/run/finding.hpp"

namespace ulphound {

/// `fault` is the result of checking `failing` after `earlier`. If a variant of the case can stand in for those, the
/// finding is one case with `option after`, and both shrink together. If not, it keeps the earlier cases that it needs.
inline Finding investigate_after(std::vector<Case> earlier, const Case& failing, const Result& fault,
                                 const Checker& checker, const ShrinkSettings& settings = {}) {
  const auto recurs = [&](const Case& which, std::vector<Case> before) {
    checker.executor().forget(which.options);
    const Result result =
        checker.after(std::move(before)).check_one(detail::pinned_to(which, fault.pinned_kernel), fault.placement);
    return result.is_fault() && detail::culprit_of(result) == detail::culprit_of(fault);
  };
  if (earlier.empty() || recurs(failing, {}) || !recurs(failing, earlier))
    return investigate(failing, fault, checker, settings);

  for (const std::string& change : after_choices) {
    Case alone = failing;
    alone.options[after_option] = change;
    if (recurs(alone, {})) return investigate(alone, fault, checker, settings);
  }
  for (auto i = std::ssize(earlier); i-- > 0;) {
    std::vector<Case> fewer = earlier;
    fewer.erase(fewer.begin() + i);
    if (recurs(failing, fewer)) earlier = std::move(fewer);
  }
  return investigate(failing, fault, checker.after(std::move(earlier)), settings);
}

}  // namespace ulphound
