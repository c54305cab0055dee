#pragma once

#include "formats/keras/layer_call.hpp"

namespace covey::keras {

/// An input or an output of a model.
struct End {
  std::string name;  ///< its key if the model has them in a dictionary, or else that of its layer
  std::string layer;
};

/// In Keras's order. `key` is "input_layers" or "output_layers". A Sequential has one of each.
std::vector<End> ends_of(const SavedLayer& model, const std::string& key);
/// The layers that one of its inputs goes through, taking the first way at each fork.
std::vector<const SavedLayer*> way_of(const SavedLayer& model, std::size_t input);

/// Follows the calls of a Sequential or functional model, and of those nested in it, and has each
/// layer translated. Returns the model's outputs.
KerasTensors translate_model(Translation& translation, const SavedLayer& model,
                             const KerasTensors& inputs);

}  // namespace covey::keras
