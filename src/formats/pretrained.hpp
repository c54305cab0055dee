#pragma once

#include "base/log.hpp"
#include "formats/weights.hpp"
#include "graph/parameter_layout.hpp"
#include "objective/task.hpp"

namespace covey {

/// Puts `weights` over the fresh parameters in `flat`. Each head is fitted to its task, with a
/// notice. Refuses any other mismatch, listing the tensors.
void adopt_weights(Weights weights, const Graph& graph, const ParameterLayout& layout,
                   const Description& model, std::span<float> flat, Log& log);

}  // namespace covey
