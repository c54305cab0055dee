#pragma once

#include "objective/objective.hpp"

namespace covey {

/// For masks with a class for each pixel, and for those that overlap.
std::unique_ptr<Scorer> mask_scorer(const Objective& objective, const Dataset& data);

}  // namespace covey
