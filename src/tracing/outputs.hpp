/// How values become a model's outputs.
#pragma once

#include "tracing/tracer.hpp"

namespace covey::tracing {

/// Whether all that a sample has lies along one axis, and is no map.
bool is_vector(const Value& y);
/// The layer that gives a vector, or a map with its channels last, less a last function that a loss
/// applies.
std::pair<int, Ending> exit_of(Value y, bool is_flat);
/// A layer with y's mean. If it can, it has a value for each sample, so that no sum over the batch
/// is needed and the batch may come in parts.
int with_same_mean(const Value& y);

}  // namespace covey::tracing
