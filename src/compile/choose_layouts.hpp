#pragma once

#include "graph/graph.hpp"

namespace covey {

/// Spares a flatten its transposition where only dense layers mind the order, by putting their
/// weights in the order of memory instead. It must come before the parameters are laid out.
void choose_layouts(Graph& graph);

}  // namespace covey
