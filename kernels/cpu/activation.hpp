#pragma once

#include "kernels/ops.hpp"

namespace covey::cpu {

/// An activation on the calling thread, which kernels can apply to what they have in the cache.
/// What is written may be what is read.
struct ActivationLoops {
  /// y = function(x)
  void (*forward)(double parameter, const float* x, float* y, Range part) = nullptr;
  /// dx = dy function'(x)
  void (*backward)(double parameter, const float* x, const float* dy, float* dx,
                   Range part) = nullptr;
};

/// With the instruction set that kernels are being compiled for.
ActivationLoops loops_of(op::Function kind);

}  // namespace covey::cpu
