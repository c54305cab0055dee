#pragma once

#include "graph/batch.hpp"
#include "kernels/tensor.hpp"

namespace covey {

class Emitter;

/// The rules of the function that training makes small.
class Loss {
 public:
  virtual ~Loss() = default;

  /// Scores the graph's output `y` against the batch's targets, and returns its gradient.
  virtual Tensor gradient(const Emitter& emitter, const Batch& batch, const Tensor& y) const = 0;
  /// The tangent of that gradient given the tangent of `y`.
  virtual Tensor curvature(const Emitter& emitter, const Batch& batch, const Tensor& y,
                           const Tensor& ty) const = 0;
};

}  // namespace covey
