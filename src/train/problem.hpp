#pragma once

#include <optional>

#include "data/stream.hpp"
#include "formats/snapshot.hpp"
#include "graph/parameter_layout.hpp"
#include "run/lineage.hpp"

namespace covey {

/// A model and the samples to fit it to.
struct Problem {
  Description description;
  Graph graph;
  ParameterLayout layout;
  SampleSet train;
  std::optional<SampleSet> validation;
  /// What steers a fold, so that the samples that it is scored on do not.
  std::optional<SampleSet> guide;
  bool holds_out_unasked = false;  ///< so as not to choose by the test split
  StartingWeights start;
  Witnesses group_witnesses;  ///< known only at a run's first launch
  double seconds_to_load = 0;
  std::vector<std::string> warnings;
  std::vector<std::pair<std::string, std::string>> censuses;  ///< of the splits, by their names

  const Outputs& outputs() const { return description.outputs; }
};

/// Reads and checks the data that the completed `settings` name. Collective.
Problem load_problem(const Group& group, TrainSettings settings, const Lineage& lineage = {});

/// The settings of a run that holds out samples unasked, as they are stored.
TrainSettings holding_out_unasked(TrainSettings settings);

/// Refuses options that do not suit the task or the input.
void check_fit(const Description& description, const TrainSettings& settings);

/// A model, with all that its data or its settings say of it.
struct Outline {
  Description description;
  Graph graph;  ///< with its frozen layers
};
/// That of `settings` without their data. Collective.
Outline outline_without_data(const Group& group, const TrainSettings& settings,
                             const ModelEnds& ends);
/// The one that their data gives, without reading its images. Collective.
Outline outline_problem(const Group& group, const TrainSettings& settings);

/// With `samples` of noise to train on.
Problem random_problem(const Outline& outline, Index samples);

SampleStream stream_of(const Problem& problem, const TrainSettings& settings);
/// The data must have been read with a memo.
Provenance provenance_of(const Problem& problem, const TrainSettings& settings);

/// Logs the model's and the data's lines of the banner, and any doubts about the data.
void describe(const Problem& problem, Log& log);

}  // namespace covey
