#pragma once

#include "base/field.hpp"
#include "objective/gallery.hpp"

namespace covey {

/// A row of the inputs with its map of targets, the predicted one, and their difference. Targets
/// that are NaN are missing, and there is no example if all are. Three channels are shown as an
/// image, and of any other number the first, which has this name.
std::optional<Gallery::Example> value_example(const Field& inputs, Index row, const Shape& shape,
                                              std::span<const double> targets,
                                              std::span<const double> values,
                                              const std::string& first_name);

}  // namespace covey
