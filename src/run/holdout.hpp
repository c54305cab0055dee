#pragma once

#include "objective/objective.hpp"
#include "run/settings.hpp"

/// Which of a run's samples are held out to score on.
namespace covey {

/// The split of the file that a run's samples come from.
std::string training_split(const DataFile& file, const TrainSettings& settings);

/// All of that split, with its targets and groups. Collective.
Dataset load_training_split(const Group& group, const DataFile& file, const Objective& objective,
                            const TrainSettings& settings);

inline bool holds_out(const TrainSettings& settings) {
  return settings.val_fraction > 0 || settings.folds;
}

/// Each sample's fold.
std::vector<Index> folds_of(const Dataset& all, const Objective& objective,
                            const TrainSettings& settings);

/// The samples to train on, and those of the run's fold or its --val-fraction.
std::pair<Dataset, Dataset> split_off(const Dataset& all, const Objective& objective,
                                      const TrainSettings& settings);

}  // namespace covey
