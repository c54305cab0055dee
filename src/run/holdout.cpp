#include "run/holdout.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/splitting.hpp"

namespace covey {
namespace {

std::vector<bool> fraction_of(const Dataset& all, const Objective& objective,
                              const TrainSettings& settings) {
  const Index count = std::llround(settings.val_fraction * static_cast<double>(all.size()));
  if (count == 0 || count == all.size()) {
    refuse("--val-fraction {} of {} leaves nothing to {} on", settings.val_fraction,
           counted(all.size(), "sample"), count == 0 ? "score" : "train");
  }
  return settings.holdout == Holdout::stratified
             ? stratified_choice(objective.strata(all), all.groups, count, settings.seed)
             : random_choice(all.size(), count, settings.seed);
}

}  // namespace

std::string training_split(const DataFile& file, const TrainSettings& settings) {
  return settings.split.empty() ? file.require({"train", "root"}) : file.require({settings.split});
}

Dataset load_training_split(const Group& group, const DataFile& file, const Objective& objective,
                            const TrainSettings& settings) {
  const std::string split = training_split(file, settings);
  Dataset all = file.load(split, objective.read_targets(group, file, split));
  if (settings.folds || (holds_out(settings) && settings.holdout != Holdout::random))
    all.groups = file.groups(split, settings.groups);
  if (settings.groups.empty() && !all.groups.empty()) {
    all.notes.emplace_back("the groups that the data was packed with are each kept whole");
  }
  return all;
}

std::vector<Index> folds_of(const Dataset& all, const Objective& objective,
                            const TrainSettings& settings) {
  if (settings.folds > all.size()) {
    refuse("--folds {} is more than the {}", *settings.folds, counted(all.size(), "sample"));
  }
  return stratified_folds(objective.strata(all), all.groups, *settings.folds, settings.seed);
}

std::pair<Dataset, Dataset> split_off(const Dataset& all, const Objective& objective,
                                      const TrainSettings& settings) {
  if (settings.folds) {
    const std::vector<Index> folds = folds_of(all, objective, settings);
    return hold_out(all, [&](Index sample) { return folds[sample] == settings.fold; });
  }
  const std::vector<bool> held = fraction_of(all, objective, settings);
  return hold_out(all, [&](Index sample) { return held[sample]; });
}

}  // namespace covey
