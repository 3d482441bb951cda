// The table of built-in ops. To test an op of your own, copy the table and add `make_op<YourOp>()`.
#pragma once

#include "ulphound/rules/binary.hpp"
#include "ulphound/rules/conv.hpp"
#include "ulphound/rules/matmul.hpp"
#include "ulphound/rules/movement.hpp"
#include "ulphound/rules/pool.hpp"
#include "ulphound/rules/reduce.hpp"
#include "ulphound/rules/softmax.hpp"
#include "ulphound/rules/unary.hpp"

namespace ulphound {

template <class... OpTypes>
OpTable make_table() {
  OpTable table;
  (table.add(make_op<OpTypes>()), ...);
  return table;
}

inline const OpTable& standard_ops() {
  static const OpTable table = make_table<                 //
      Conv, ConvTranspose, ConvGradInput, ConvGradWeight,  //
      Matmul,                                              //
      MaxPool, AveragePool,                                //
      Add, Sub, Mul, Div, Max, Min,                        //
      Relu, Exp, Tanh, Sigmoid, Gelu,                      //
      Softmax,                                             //
      ReduceSum, ReduceMax, ReduceMean,                    //
      Cast, Transpose, Reshape>();
  return table;
}

}  // namespace ulphound
