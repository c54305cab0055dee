#pragma once

#include "formats/origin.hpp"
#include "run/settings.hpp"

namespace covey {

/// The weights that a run starts from.
struct StartingWeights {
  std::string checksum;  ///< empty if they are drawn, or are not there to be read
  Origin origin;         ///< of an imported model, only what it was trained on

  /// The file may be gone only once the run `has_begun`. Collective.
  static StartingWeights of(const Group& group, const TrainSettings& settings, bool has_begun);
};

/// What a run takes over from earlier ones.
struct Lineage {
  /// The heading of the run whose reading of the data holds. That is this run if it has begun, or
  /// else one beside it that an earlier release began.
  std::optional<Snapshot> precedent;
  bool has_begun = false;
  std::optional<StartingWeights> start;

  /// That of a run that is only looked at again.
  static Lineage of_stored(const Snapshot& heading) { return {heading, true, StartingWeights{}}; }

  /// The shapes in which the precedent read the data of these settings. None if it did not.
  std::vector<Shape> inputs_for(const TrainSettings& settings) const;
  /// The precedent's, if these settings ask of samples of these shapes what it asked.
  const Description* description_for(TrainSettings settings, const FieldFiles& files,
                                     const std::vector<Shape>& inputs) const;
};

/// The heading of the run in a folder, on all ranks.
std::optional<Snapshot> heading_of_run(const Group& group, const std::string& folder);

}  // namespace covey
