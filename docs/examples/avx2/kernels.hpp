// What row_max computes, and what it requires.
#pragma once

#include <ulphound/backend/kernels.hpp>
#include <ulphound/ops/reduce.hpp>

#include "row_max.hpp"

struct MyKernels : ulphound::Kernels {
  MyKernels() : Kernels("mine") {
    contract.special_values = false;
    on<ulphound::ReduceMax>({ulphound::f32},
                            [](const auto&, auto x, auto y) { row_max(x.data(), y.data(), y.count(), x.extent(-1)); })
        .dense()
        .only_if([](const auto& op, auto x) {
          return op.axes == ulphound::Ints{x.rank() - 1} || op.axes == ulphound::Ints{-1};
        })
        .named("row_max");
  }
};
