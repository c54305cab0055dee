#pragma once

#include "objective/objective.hpp"
#include "objective/outputs.hpp"
#include "run/settings.hpp"

/// Which of a run's samples are held out to score on.
namespace covey {

/// The share of its training data that a run holds out unasked, if it has nothing else to choose
/// by.
inline constexpr double kShareToChooseBy = 0.1;

/// The samples to train on, and then those that are held out.
using Division = std::pair<SampleSet, SampleSet>;

/// The split of the file that a run's samples come from.
std::string training_split(const DataFile& file, const TrainSettings& settings);

/// All of that split, with its targets and groups. Collective.
SampleSet load_training_split(const Group& group, const FieldFiles& files, const Outputs& outputs,
                              const TrainSettings& settings);

/// The group of each of some samples of a split. Empty if it has none. Collective.
std::vector<std::string> group_names(const Split& split, const SampleSet& some,
                                     const TrainSettings& settings);

/// Refuses splits that share a group. Collective.
void require_apart(const Group& group, const std::vector<Split>& splits,
                   const TrainSettings& settings);

inline bool holds_out(const TrainSettings& settings) {
  return settings.val_fraction > 0 || settings.folds;
}

/// Each sample's fold.
std::vector<Index> folds_of(const SampleSet& all, const Outputs& outputs,
                            const TrainSettings& settings);

/// By the run's fold or its --val-fraction.
Division split_off(const SampleSet& all, const Outputs& outputs, const TrainSettings& settings);
/// By this share of the samples, which may be a part of their rows already.
Division split_off_share(const SampleSet& some, double share, const Outputs& outputs,
                         const TrainSettings& settings);

/// The file's samples as a stored run divided them, if they are that run's. Collective.
std::optional<Division> divided_as(const Group& group, const Provenance& run,
                                   const FieldFiles& files, const Outputs& outputs);

}  // namespace covey
