#pragma once

#include "formats/keras/saved_model.hpp"

/// Keras's .h5 has the configuration in attributes, and a group for each of the model's layers.
namespace covey::keras {

/// Also if it holds nothing but weights, which `open_legacy_file` refuses with the remedy.
bool is_legacy_file(const std::string& path);
SavedModel open_legacy_file(const std::string& path);

}  // namespace covey::keras
