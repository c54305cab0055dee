#pragma once

#include "model/model_file.hpp"
#include "objective/objective.hpp"
#include "objective/task_choice.hpp"

namespace covey {

/// What it takes to use a set of weights.
struct Description {
  ModelFile model;
  Shape input;  ///< of the samples that it was trained on
  std::shared_ptr<const Objective> objective;
  std::optional<double> pixel_scale;
  std::optional<Shape> patch;  ///< the network's input, if that is only a part of a sample
  std::optional<Standardize> standardize;
  std::optional<Resize> resize;  ///< how the samples got their size, if it is not their own
  ValueRange range;              ///< of their values once they were divided, if that is known
  ValueRange bulk;               ///< likewise, without outliers

  /// What new data is held against.
  ValueRange usual_range() const { return bulk ? bulk : range; }

  /// For reading more data as that was read.
  ModelClues clues() const {
    return {input, task().is_per_pixel(), true, patch.has_value(), resize};
  }
  const Task& task() const { return objective->task(); }
  /// Refuses a model that does not suit the task.
  Graph graph() const;
  /// Whether it can be run on samples of this shape.
  bool takes(const Shape& sample) const;
};

/// The task of `model` on this data, where its network takes `input`. One of Covey's own exports
/// goes on as it was trained, where the targets are alike. Collective.
Task infer_task(const Group& group, const ModelFile& model, const Shape& input, const Split& train,
                const std::optional<Split>& validation, const TaskSettings& settings);

/// What an imported model's file asks of its task.
TaskSettings compiled_settings(const ModelFile& model);
/// What an imported model says of itself, without data.
Description assumed_description(const ModelFile& model);

/// Gives all ranks the chief's.
void broadcast(const Group& group, ModelFile& file);
void broadcast(const Group& group, Description& description);

}  // namespace covey
