#pragma once

#include <functional>

#include "kernels/ops.hpp"

namespace covey::op {

/// Gives memory for so many values, each time another.
using Room = std::function<Tensor(Index size)>;

/// An operation for a backend that has no prologues and epilogues of its own for it, as when a
/// library does the work.
struct Apart {
  std::vector<Pass> before;
  Op bare;  ///< whose inputs and output are plain tensors
  std::vector<Pass> after;
};

/// The bare operation is to have values of this type. `room` is asked only for an input that is not
/// yet such a tensor, and for an output that is first stored in another type.
Apart taken_apart(const Op& operation, Type type, const Room& room);

}  // namespace covey::op
