#pragma once

#include "formats/keras/layer_call.hpp"

namespace covey::keras {

/// Follows the calls of a Sequential or functional model, and of those nested in it, and has each
/// layer translated. Returns the model's outputs.
std::vector<Value> translate_model(Translation& translation, const SavedLayer& model,
                                   const std::vector<Value>& inputs);

}  // namespace covey::keras
