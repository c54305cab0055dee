#pragma once

#include "formats/model_tasks.hpp"
#include "train/problem.hpp"

/// What the settings and the headers of the data say of a model, before any image is read. These
/// calls are collective.
namespace covey {

/// Opens the data in the `shapes` that an earlier launch has read it in, or without any as the
/// model suggests.
FieldFiles open_training_data(const Group& group, const TrainSettings& settings,
                              const std::vector<Shape>& shapes);
/// Its images are prepared and divided as those for training are.
FieldFiles open_validation_data(const Group& group, const TrainSettings& settings,
                                const FieldSplit& train);

/// Without what follows from the samples that are trained on. A `precedent` gives the tasks.
Description first_description(const Group& group, const TrainSettings& settings,
                              const FieldSplit& train, const std::optional<FieldSplit>& validation,
                              const Description* precedent = nullptr);

/// The graph with its frozen layers. The inputs get the mean and the deviation of each of their
/// channels.
Graph settled_graph(const Group& group, Description& description, const TrainSettings& settings);

}  // namespace covey
