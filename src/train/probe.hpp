#pragma once

#include "base/arrays.hpp"
#include "base/json.hpp"
#include "runtime/device.hpp"
#include "train/problem.hpp"

/// What a model computes for a few samples, for comparing with the framework that it came from.
///
/// Nothing is left to chance: layers that drop values keep them all, and random numbers are 0.25
/// if uniform and 0.5 if normal. Trained tensors that hold one number throughout, as new biases
/// and norms do, are first made uneven, since zeros and ones hide mistakes. Gradients are those of
/// the loss alone, without penalties or the weights of samples.
namespace covey {

struct Probe {
  /// `inputs/NAME` as the first layer gets them, and likewise the model's own targets. By the place
  /// of an output, there are `targets/N` as a built-in loss takes them, `training/N` and
  /// `evaluation/N`. In those two modes, `training/layers` and `evaluation/layers` have each
  /// layer's count, sum and sum of squares. By the names of the weights, there are `uneven/`, and
  /// after one step `gradients/` and `statistics/`.
  NamedArrays arrays;
  Json facts;  ///< the inputs, the loss, and each output with all that defines its own loss
};

/// Works on the calling rank alone. With `is_plain`, what a model does only `in_training` is left
/// out.
Probe probe(const Device& device, const Problem& problem, const TrainSettings& settings,
            bool is_plain);

}  // namespace covey
