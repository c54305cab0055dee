#pragma once

#include "kernels/ops.hpp"

namespace covey::op {

/// An operation whose bits must not depend on the other samples of its rank, nor on the threads.
///
/// Only some need this form: those that sum over samples, and those whose algorithm a backend may
/// choose by the size of the batch. All others must give a sample the same bits in any batch and on
/// any number of threads.
struct InParts {
  Op whole;                   ///< what it amounts to
  std::vector<Op> parts;      ///< the same for each part's samples; they may run side by side
  std::vector<Op> additions;  ///< which then add the parts' gradients up, as `additions_of` says

  Tensors reads() const { return whole.reads(); }
  Tensors writes() const;
};

}  // namespace covey::op
