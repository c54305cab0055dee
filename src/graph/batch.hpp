#pragma once

#include <optional>

#include "kernels/tensor.hpp"

namespace covey {

/// The samples that one program works on, and where it finds them in backend memory.
struct Batch {
  Index samples = 0;  ///< on this rank, which may have none
  /// The samples of all ranks, if statistics of the batch are to be of them all.
  std::optional<Index> shared_samples;
  bool training = false;  ///< with dropout, and with the batch's statistics in trained layers
  std::uint64_t seed = 0;

  Tensor draws;            ///< a Draw for each sample
  Tensor inputs, targets;  ///< the rows that the draws refer to
  double divisor = 1;      ///< of the inputs

  // For the loss, in a program that goes backward.
  Tensor state;   ///< an op::StepState, whose loss scale multiplies the gradient
  Tensor scores;  ///< gets a few f64 for each sample, its loss first
};

}  // namespace covey
