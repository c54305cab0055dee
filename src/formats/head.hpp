#pragma once

#include "formats/weights.hpp"
#include "graph/parameter_layout.hpp"
#include "objective/task.hpp"

/// The end of a network, whose size follows the number of outputs.
namespace covey {

/// The weights of the last conv or dense layer. Null if there is none.
const PlacedParameter* last_filters(const ParameterLayout& layout);

/// Makes the head among `weights` suit the classes. Where both sides name theirs, its rows follow
/// the names. Rows without a match, or else all of a head of another size, are taken from `fresh`.
/// Returns what to say about it.
std::string fit_head(Weights& weights, const Graph& graph, const ParameterLayout& layout,
                     const Classes& classes, std::span<const float> fresh);

}  // namespace covey
