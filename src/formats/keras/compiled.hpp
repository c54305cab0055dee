#pragma once

#include "formats/keras/wiring.hpp"

namespace covey::keras {

/// The arguments of `compile` as defaults of a run, for a model with these outputs. What Covey
/// lacks becomes an option that training needs, so the model still predicts.
Conventions conventions_from(const Config& compiled, const std::vector<End>& ends,
                             const KerasTensors& outputs);

}  // namespace covey::keras
