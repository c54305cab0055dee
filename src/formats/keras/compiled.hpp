#pragma once

#include "formats/keras/config.hpp"
#include "model/conventions.hpp"

namespace covey::keras {

/// The arguments of `compile` as defaults of a run, for a model with this ending. What Covey lacks
/// becomes an option that training needs, so the model still predicts.
Conventions conventions_from(const Config& compiled, Ending ending);

}  // namespace covey::keras
