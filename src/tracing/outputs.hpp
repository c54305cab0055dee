/// How values become a model's outputs.
#pragma once

#include "tracing/tracer.hpp"

namespace covey::tracing {

/// Whether all that a sample has lies along one axis, and is no map.
bool is_vector(const Value& y);
/// The layer that gives a vector, or a map with its channels last, less a last function that a loss
/// applies.
std::pair<int, Ending> exit_of(Value y, bool is_flat);

}  // namespace covey::tracing
