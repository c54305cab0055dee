#pragma once

#include "formats/weights.hpp"
#include "graph/parameter_layout.hpp"
#include "objective/task.hpp"

/// The end of a network, whose size follows the number of outputs.
namespace covey {

/// For each node, whether one of `ends` is made from it.
std::vector<bool> nodes_leading_to(const Graph& graph, const std::vector<int>& ends);

/// The weights of the last conv or dense layer before an output. Null if there is none.
const PlacedParameter* last_filters(const Graph& graph, const ParameterLayout& layout,
                                    std::size_t output);

/// Makes an output's head among `weights` suit its classes. Where both sides name theirs, its rows
/// follow the names. Rows without a match, or else all of a head of another size, are taken from
/// `fresh`. Returns what to say about it.
std::string fit_head(Weights& weights, const Graph& graph, const ParameterLayout& layout,
                     const Outputs::Trained& output, std::span<const float> fresh);

}  // namespace covey
