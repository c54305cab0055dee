#pragma once

#include "kernels/array_ops.hpp"
#include "kernels/cpu/lookahead.hpp"
#include "kernels/cpu/rows.hpp"

/// The inner loops of stages. They take a block of floats in whole vectors, one vector of channels
/// after another, so that the channels' affine maps stay in registers.
namespace covey::cpu {

/// (values - centre) scale + shift
struct Mapped {
  ConstRows values;
  const float *centre = nullptr, *scale = nullptr, *shift = nullptr;
};

struct Sweep {
  Mapped x, other;
  Size size;
  double parameter = 0;                          ///< of the function
  Rows y;                                        ///< which may be either's values
  double *terms = nullptr, *products = nullptr;  ///< sums, which are added to
};
using StageLoop = void (*)(const Sweep& sweep, Lookahead& ahead);

struct StageLoops {
  Index lanes = 0;
  StageLoop map = nullptr;            ///< y = x
  StageLoop add = nullptr;            ///< y = x + other
  StageLoop add_rectified = nullptr;  ///< y = relu(x + other)
  StageLoop apply = nullptr;          ///< y = function(x)
  // These take x as it is.
  StageLoop slope = nullptr;         ///< y = x function'(other)
  StageLoop sum = nullptr;           ///< of x
  StageLoop sum_products = nullptr;  ///< of x and of x other
  StageLoop sum_squares = nullptr;   ///< of x and of x^2
};
StageLoops stage_loops(op::Function function);

}  // namespace covey::cpu
