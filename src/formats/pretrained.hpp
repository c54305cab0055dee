#pragma once

#include "base/log.hpp"
#include "formats/weights.hpp"
#include "graph/parameter_layout.hpp"

namespace covey {

/// Puts `weights` over the fresh parameters in `flat`. A last layer of another size stays fresh,
/// with a notice. Refuses any other mismatch, listing the tensors.
void adopt_weights(Weights weights, const Graph& graph, const ParameterLayout& layout,
                   std::span<float> flat, Log& log);

}  // namespace covey
