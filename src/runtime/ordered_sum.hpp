#pragma once

#include "base/parts.hpp"
#include "runtime/device.hpp"

/// Sums over the ranks in the order of a tree of parts.
namespace covey {

/// Adds up `terms`, one for each branch, into `sum`. That may be one of them, and all are spoiled.
Kernel add_branches(Backend& backend, const Parts& parts, const Tensors& terms, const Tensor& sum);

/// Replaces `values`, the sums of this rank's branch, by those of all parts. Each rank adds up one
/// slice for all, so no more travels than in the best all-reduce.
Kernel ordered_sum(const Device& device, const Parts& parts, const Tensor& values);

}  // namespace covey
