#pragma once

#include "model/parameters.hpp"
#include "train/program.hpp"

namespace covey {

/// A model with its parameters in backend memory.
struct Network {
  const Model& model;
  const ParameterLayout& layout;
  Tensor weights;    ///< the layout's trained range
  Tensor fixed;      ///< its fixed range
  Tensor gradients;  ///< of the weights; absent if the network only goes forward

  /// Absent if the layer has no such parameter.
  Tensor parameter(int layer, Role role) const;
  Tensor gradient(int layer, Role role) const;
};

/// Where a pass finds its samples and leaves its scores.
struct Ports {
  Tensor images;
  double pixel_divisor = 1;
  Tensor draws;   ///< room for a Draw for each of the samples
  Tensor state;   ///< an op::StepState, if the pass goes backward
  Tensor scores;  ///< room for two f64 a sample, likewise
};

struct PlanOptions {
  Index samples = 0;  ///< on this rank
  /// The samples of all ranks, if batch normalisation is to use them all.
  std::optional<Index> synchronized_samples;
  Type activations = Type::f32;
  Index lag = 0;          ///< the backend's
  bool training = false;  ///< with dropout, and with batch statistics in layers that are trained
  bool backward = false;
  bool fuse = true;  ///< else each layer's output is stored, before and after its activation
  double label_smoothing = 0;
  std::uint64_t seed = 0;
};

/// Lowers the network to operations: batch assembly, forward and, if asked, loss and backward.
Program plan_pass(const Network& network, const Ports& ports, const PlanOptions& options);

/// The bytes of scratch memory that such a pass needs. It takes no backend.
std::size_t scratch_bytes(const Model& model, const ParameterLayout& layout,
                          const PlanOptions& options);

}  // namespace covey
