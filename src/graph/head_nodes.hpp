#pragma once

#include "graph/graph.hpp"

namespace covey {

/// Whether it is the weights of a conv or a dense layer.
inline bool is_filters(const Parameter& parameter) {
  return parameter.filter.rank() > 0 && !parameter.is_constant();
}

/// The conv and dense nodes that the node `output` is made from without another one between, from
/// the last to the first.
std::vector<int> head_nodes(const Graph& graph, int output);

}  // namespace covey
