#pragma once

#include "data/map_geometry.hpp"
#include "graph/graph.hpp"

namespace covey {

/// How an output of a graph lies on one of its inputs. An output with the input's sides lies on it
/// pixel for pixel, however it was made. For any other, the strides and crops between them tell.
MapGeometry geometry_of(const Graph& graph, std::size_t output = 0, std::size_t input = 0);

}  // namespace covey
