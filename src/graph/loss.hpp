#pragma once

#include "graph/batch.hpp"
#include "kernels/tensor.hpp"

namespace covey {

class Emitter;

/// The rules of the function that training makes small.
class Loss {
 public:
  virtual ~Loss() = default;

  /// Scores the graph's outputs `y` against the batch's targets, and returns their gradients. That
  /// of an output which is not trained is absent.
  virtual Tensors gradient(const Emitter& emitter, const Batch& batch, const Tensors& y) const = 0;
  /// The tangents of those gradients, given the tangents of `y`.
  virtual Tensors curvature(const Emitter& emitter, const Batch& batch, const Tensors& y,
                            const Tensors& ty) const = 0;
};

}  // namespace covey
