/// Frameworks spell out much that Covey has one layer for. These find it by the layers' structure.
#pragma once

#include "tracing/tracer.hpp"

namespace covey::tracing {

/// One activation or norm that computes what `layer` and a few before it do, if there is one.
std::optional<ImportedLayer> as_one_layer(const Tracer& tracer, int layer);

/// Random values that are `factor` with this chance, and zero otherwise.
struct Mask {
  double chance = 1, factor = 1;
  std::vector<int> layers;  ///< from the mask back to its random numbers
};
std::optional<Mask> as_mask(const Tracer& tracer, int layer);

}  // namespace covey::tracing
