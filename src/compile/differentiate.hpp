#pragma once

#include <functional>

#include "compile/network.hpp"
#include "compile/program.hpp"
#include "graph/batch.hpp"
#include "graph/emitter.hpp"
#include "graph/loss.hpp"

/// The first pass: a walk over the graph that has each node's rules write their kernels. These are
/// the plain programs of compile.hpp's functions, with all that might be wanted and nothing fused.
namespace covey {

/// Is shown each value that is not shared, and may emit kernels that read it.
using Watcher = std::function<void(Index node, const Emitter& emitter, const Tensor& value)>;

Program lower_forward(const Network& network, const Batch& batch, Type activations,
                      const Watcher& watch = {});

/// Forward, the loss, and backward.
Program differentiate(const Network& network, const Batch& batch, const Loss& loss,
                      Type activations);

/// The same with a tangent beside each value and each gradient, as the weights move along
/// `direction`. The tangent of the weights' gradient is the Hessian times that direction.
Program differentiate_twice(const Network& network, const Tensor& direction, const Batch& batch,
                            const Loss& loss, Type activations);

}  // namespace covey
