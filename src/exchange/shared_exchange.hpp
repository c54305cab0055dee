#pragma once

#include "exchange/exchange.hpp"

namespace covey {

/// The ranks of a node keep one copy of the weights and the optimiser's state in shared memory, and
/// each sums and updates its own slice of it. Between nodes only those slices travel. The backend
/// must be on the host. Collective.
std::unique_ptr<Exchange> make_shared_exchange(const Device& device, const ParameterLayout& layout,
                                               const op::UpdateRule& rule);

}  // namespace covey
