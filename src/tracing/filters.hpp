#pragma once

#include "tracing/layout.hpp"

namespace covey::tracing {

/// Adds a convolution or a dense layer, with a weight in PyTorch's order. Weights that it cannot
/// have as its own become its further inputs.
int add_filters(ImportedLayer layer, const Value& weight, const Optional& bias);

}  // namespace covey::tracing
