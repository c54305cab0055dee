#pragma once

#include "base/arrays.hpp"
#include "base/json.hpp"
#include "runtime/device.hpp"
#include "train/problem.hpp"

/// What a model computes for a few samples, for comparing with the framework that it came from.
///
/// Layers that drop values at random keep them all here. Trained tensors that hold one number
/// throughout, as new biases and norms do, are first made uneven, since zeros and ones hide
/// mistakes. Gradients are those of the loss alone, without penalties.
namespace covey {

struct Probe {
  /// `inputs` as the first layer gets them, `targets` for each output, `training` and `evaluation`
  /// for the outputs, and in those two modes `training/layers` and `evaluation/layers` for each
  /// layer's count, sum and sum of squares. By the names of the weights, there are `uneven/`, and
  /// after one step `gradients/` and `statistics/`.
  NamedArrays arrays;
  Json facts;  ///< the model's ending, and the loss with all that defines it
};

/// Works on the calling rank alone.
Probe probe(const Device& device, const Problem& problem, const TrainSettings& settings);

}  // namespace covey
