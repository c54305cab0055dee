#pragma once

#include "formats/keras/wiring.hpp"

namespace covey::keras {

/// One of a model's inputs, and what its layers tell of the data that it expects.
struct ModelInput {
  End end;
  Shape declared;          ///< Keras's sides after the batch; those that it leaves open are 0
  Shape sample;            ///< as data has it, with any size for a start where that is open
  bool is_turned = false;  ///< its channels come first in Keras
  bool is_raw = false;     ///< the model rescales it, or looks it up
};

std::vector<ModelInput> inputs_of(const SavedLayer& model);

}  // namespace covey::keras
