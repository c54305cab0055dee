#pragma once

#include "kernels/ops.hpp"

namespace covey::cpu {

/// Writes dy for some pixels on the calling thread, and adds it to each channel's place in `sums`.
/// To the places after those, it adds dy (x - mean).
using GradientLoop = void (*)(const op::NormalizeBackwardWeights& o, Range pixels, float* sums);

/// For a batch norm with that activation, in the instruction set that kernels are being compiled
/// for.
GradientLoop gradient_loop_through(op::Function kind);

}  // namespace covey::cpu
