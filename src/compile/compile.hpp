#pragma once

#include "compile/differentiate.hpp"
#include "graph/batch.hpp"
#include "kernels/backend.hpp"

/// From a network to a program that is ready to be bound and run.
namespace covey {

struct CompileOptions {
  Type activations = Type::f32;
  Index lag = 0;  ///< this and the next two are those of Backend::Traits
  TakesPrologue takes_prologue = [](const op::Op& /*any*/) { return true; };
  bool rounds_weights = false;
  bool fuse = true;
  bool recompute = false;

  static CompileOptions of(const Backend& backend) {
    const Backend::Traits traits = backend.traits();
    return {traits.activations, traits.lag, traits.takes_prologue, traits.wants_rounded_weights};
  }
};

/// Leaves the graph's outputs in the program's.
Program compile_forward(const Network& network, const Batch& batch, const CompileOptions& options,
                        const Watcher& watch = {});

/// Scores the batch, and sets the network's gradients.
Program compile_gradient(const Network& network, const Batch& batch, const Loss& loss,
                         const CompileOptions& options);

/// Adds the Hessian of the batch's scaled loss, times `direction`, to the network's gradients,
/// which are f64 here. The batch is not for training.
Program compile_hessian_product(const Network& network, const Tensor& direction, const Batch& batch,
                                const Loss& loss, const CompileOptions& options);

}  // namespace covey
