#pragma once

#include "graph/batch.hpp"
#include "graph/emitter.hpp"

namespace covey {

/// One node in one program: what its rules read, and where they write.
class Call : public Emitter {
 public:
  explicit Call(const Batch& samples) : batch(samples) {}

  const Batch& batch;
  int port = 0;                        ///< an input's place among the graph's
  bool trainable = false;              ///< whether the node's parameters are trained
  bool memory_order = false;           ///< see Node
  Random random{0, Purpose::dropout};  ///< the node's own stream

  Tensor saved, also_saved;  ///< what `forward` leaves for the other rules

  /// A new tensor shaped as the node's output.
  virtual Tensor output() const = 0;
  /// Tensors for the gradients of the first operands, given as `x`. Those of parameters must come
  /// from here, because training has them written straight to where they are summed.
  virtual Tensors gradients(const Tensors& x) const = 0;
};

}  // namespace covey
