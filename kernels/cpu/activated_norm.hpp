#pragma once

#include "kernels/ops.hpp"

namespace covey::cpu {

/// A batch norm and the activation after it in one pass over some pixels, on the calling thread.
struct ActivatedNorm {
  void (*forward)(const op::Normalize& o, Range pixels) = nullptr;
  /// Writes dy, and adds it to each channel's place in `sums`. To the places after those, it adds
  /// dy (x - mean).
  void (*backward)(const op::NormalizeBackwardWeights& o, Range pixels, float* sums) = nullptr;

  /// With the instruction set that kernels are being compiled for.
  static ActivatedNorm of(op::Function kind);
};

}  // namespace covey::cpu
