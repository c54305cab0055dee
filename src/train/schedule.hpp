#pragma once

#include "run/settings.hpp"

namespace covey {

/// The learning rate of a step, counted from 0, in a run of `total` steps.
double learning_rate(const TrainSettings& settings, Index step, Index total);

}  // namespace covey
