#pragma once

#include "formats/keras/saved_model.hpp"

namespace covey::keras {

/// What a run keeps so that it can give the model back: its configuration, and the variables that
/// did not become weights.
std::string original_of(const SavedModel& saved, const NamedArrays& other_variables);

}  // namespace covey::keras
