#pragma once

#include "formats/snapshot.hpp"
#include "run/settings.hpp"

namespace covey {

/// The learning rate for a step, counted from 0, of a run with `total` steps.
double learning_rate(const TrainSettings& settings, Index step, Index total,
                     const Plateau& plateau = {});

/// Takes the score that an epoch is judged by, as PyTorch's ReduceLROnPlateau does.
void note_epoch(const TrainSettings& settings, double score, Plateau& plateau);

}  // namespace covey
