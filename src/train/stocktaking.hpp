#pragma once

#include "train/problem.hpp"

namespace covey {

/// Gives a problem the census of its splits, and warnings of what may not be as the user meant.
/// Collective.
void take_stock(const Group& group, const TrainSettings& settings, Problem& problem);

}  // namespace covey
