#pragma once

#include "formats/snapshot.hpp"
#include "run/settings.hpp"

namespace covey {

/// The learning rates for a step, counted from 0: one for each group of parameters.
std::vector<double> learning_rates(const TrainSettings& settings, Index step, Index steps_per_epoch,
                                   const Plateau& plateau = {});

/// Takes the score that an epoch is judged by, as PyTorch's ReduceLROnPlateau does.
void note_epoch(const TrainSettings& settings, double score, Plateau& plateau);

}  // namespace covey
