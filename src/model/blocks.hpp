#pragma once

#include "model/blueprint.hpp"

/// A TOML file's list of layers, with its blocks unrolled and its names looked up.
namespace covey {

/// Adds the layers of the file `root` after the `inputs`. Returns the layer of each of `wanted`,
/// which are names.
std::vector<int> unroll_layers(const Property& root, std::vector<Blueprint::Layer>& inputs,
                               const std::vector<Property>& wanted);

}  // namespace covey
