// Tests row_max from Catch2.
#include <ulphound/catch2.hpp>

#include "kernels.hpp"

TEST_CASE("row_max is right") {
  MyKernels mine;
  CHECK_THAT(mine, ulphound::Conforms());
}

TEST_CASE("row_max is right on the logits of a vocabulary") {
  MyKernels mine;
  ulphound::CaseBuilder build(ulphound::ops_of(mine));
  ulphound::ReduceMax last_axis;
  last_axis.axes = {-1};
  build.output(emit(last_axis, {build.input({ulphound::f32, {4, 50257}})}));
  CHECK_THAT(mine, ulphound::Conforms::on(build.finish()));
}
