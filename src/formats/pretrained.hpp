#pragma once

#include "base/log.hpp"
#include "formats/weights.hpp"
#include "graph/parameter_layout.hpp"
#include "objective/task.hpp"

namespace covey {

/// Puts `weights` over the fresh parameters in `flat`. The head is fitted to the task, with a
/// notice. Refuses any other mismatch, listing the tensors.
void adopt_weights(Weights weights, const Graph& graph, const ParameterLayout& layout,
                   const Task& task, std::span<float> flat, Log& log);

}  // namespace covey
