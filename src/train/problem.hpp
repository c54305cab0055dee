#pragma once

#include <optional>

#include "base/log.hpp"
#include "cluster/group.hpp"
#include "data/stream.hpp"
#include "model/parameters.hpp"
#include "run/settings.hpp"

namespace covey {

/// A model and the samples to fit it to.
struct Problem {
  Model model;
  ParameterLayout layout;
  Classes classes;
  Dataset train;
  std::optional<Dataset> validation;
  double seconds_to_load = 0;
};

/// Reads and checks the model and data that `settings` name. The images are read in the shape
/// `input` if a usual layout gives it. Collective.
Problem load_problem(const Group& group, const TrainSettings& settings,
                     std::optional<ImageShape> input = {});
/// The same, with a model that all ranks have already.
Problem load_problem(const Group& group, const TrainSettings& settings, const ModelFile& model_file,
                     std::optional<ImageShape> input);

/// The model of `settings` for this task, with its frozen layers. Collective.
Model load_model(const Group& group, const TrainSettings& settings, const Task& task);

/// What the data of `settings` would ask of a model, without reading its images. Collective.
Task task_of(const Group& group, const TrainSettings& settings);

SampleStream stream_of(const Problem& problem, const TrainSettings& settings);

/// Logs the doubts about how the samples were read.
void warn_of_doubts(const Dataset& data, Log& log);

/// Logs the model's and the data's lines of the banner, and those doubts.
void describe(const Problem& problem, Log& log);

}  // namespace covey
