// A program that links nothing of ulphound's, and yet finds and shrinks a fault of its own. ci/headers builds it from
// this file and a second, which both include every header.
#include <algorithm>
#include <functional>
#include <iostream>

#include "ulphound/check.hpp"

int main() {
  ulphound::Kernels mine;
  const auto stops_at_seven = [](const auto&, auto x, auto y) {
    const float* from = x.data();
    std::transform(from, from + std::min<ulphound::Index>(x.count(), 7), static_cast<float*>(y.data()), std::negate());
  };
  mine.on<ulphound::Neg>({ulphound::f32}, stops_at_seven).dense();
  const ulphound::Conformance result = ulphound::check(mine);
  std::cout << result.text;
  if (result.faults.size() != 1) return 1;
  return parse_case(result.faults[0].case_text, ops_of(mine)).graph.leaf_elements() == 8 ? 0 : 1;
}
