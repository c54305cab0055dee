#pragma once

#include "train/plan.hpp"

namespace covey {

/// Plans forward-over-reverse differentiation: the tangent of a backward pass in evaluation mode,
/// as the weights move along `direction`. The program adds that, the Hessian of the samples' summed
/// loss times `direction`, to the network's `gradients`, which are f64 here. The weights, the
/// gradients and the direction are each a whole buffer, and the state's loss scale is 1.
Program plan_hessian_product(const Network& network, const Tensor& direction, const Ports& ports,
                             Index samples, Type activations);

}  // namespace covey
