#pragma once

#include "formats/onnx/layers.hpp"

namespace covey::from_onnx {

/// One activation layer that computes the same as `layer` and a few elementwise ones before it, if
/// there is one. It compares values, so the order and the spelling of the steps do not matter.
std::optional<ImportedLayer> as_known_function(const Layers& layers, int layer);

}  // namespace covey::from_onnx
