#pragma once

#include "formats/snapshot.hpp"
#include "run/settings.hpp"

namespace covey {

/// Where in a run a step lies.
struct Moment {
  Index step = 0;  ///< counted from 0, as is its epoch
  Index epoch = 0;
  Index steps_per_epoch = 0;  ///< zero if a script feeds an unknown number
};

/// One for each group of parameters.
std::vector<double> learning_rates(const TrainSettings& settings, const Moment& now,
                                   const Plateau& plateau = {});

/// Refuses a schedule that needs the steps of an epoch, if those are unknown.
void require_length(const TrainSettings& settings, Index steps_per_epoch);

/// Takes the score that an epoch is judged by, as PyTorch's ReduceLROnPlateau does.
void note_epoch(const TrainSettings& settings, double score, Plateau& plateau);

}  // namespace covey
