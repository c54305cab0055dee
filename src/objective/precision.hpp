#pragma once

#include "objective/outputs.hpp"

namespace covey {

/// Refuses inputs and targets that activations of this type could not tell apart.
void require_precision(const SampleSet& data, const Graph& graph, const Outputs& outputs,
                       Type activations);

}  // namespace covey
