#pragma once

#include "exchange/optimization.hpp"
#include "formats/snapshot.hpp"
#include "graph/parameter_layout.hpp"
#include "run/settings.hpp"

/// Between a run in memory and its snapshots.
namespace covey {

/// The numbers that training changes, as flat vectors in the order of a ParameterLayout.
struct FlatState {
  std::vector<float> parameters;
  SlotValues slots;
};

/// `heading` has the parts that stay the same throughout a run. If the state has an average, that
/// is the snapshot's weights, and the weights that are trained lie with the optimiser's state.
Snapshot to_snapshot(Snapshot heading, const ParameterLayout& layout, const Progress& progress,
                     FlatState state);
FlatState from_snapshot(const Snapshot& snapshot, const ParameterLayout& layout,
                        const TrainSettings& settings);
/// What the optimiser has before the first step.
SlotValues starting_slots(const ParameterLayout& layout, const TrainSettings& settings);

/// Refuses to go on from `before` with other groups, or other rates for the steps it has taken.
void check_optimizer_file(const Snapshot& before, const TrainSettings& settings,
                          const std::string& folder);
/// Refuses, naming each option and both its values, unless the run described by `now` may go on
/// from `before`. Files count by their contents, so they may move. Returns the epochs of `before`.
Index check_continuation(const Snapshot& before, const Snapshot& now, const std::string& folder);

/// Makes the options equal that matter only until a run has begun.
void pass_over_what_is_settled(TrainSettings& was, TrainSettings& is);

/// Whether a run is known to have started from other weights than those with this checksum.
bool starts_otherwise(const Provenance& before, const std::string& start);
[[noreturn]] void refuse_other_start(const TrainSettings& settings, const std::string& folder);

/// Whether a run that has come this far has nothing left to do.
bool is_finished(const Progress& progress, const TrainSettings& settings);

}  // namespace covey
