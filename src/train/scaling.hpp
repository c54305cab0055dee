#pragma once

#include "run/lineage.hpp"

/// How a run scales its inputs and its targets. What the user leaves unsaid stays as the weights of
/// --init know it, and a run that has begun keeps what it has stored.
namespace covey {

/// Settles what the training inputs are divided by, and how they are standardised.
void inherit_scale(Description& description, Dataset& train, const Origin& origin,
                   const TrainSettings& settings);

/// Brings validation data into the range of the training data, or refuses it.
void match_scale(Dataset& validation, const Description& description,
                 const TrainSettings& settings);

/// The mean and the deviation to write into the model. Empty where it keeps its own. Collective.
Normalization input_normalization(const Group& group, const Description& description,
                                  const Dataset& train, const Origin& origin,
                                  const TrainSettings& settings, bool has_begun);

/// The task, with the origin's scaling of values if it has none of its own.
Task with_inherited_scaling(Task task, const Origin& origin, const TrainSettings& settings);

}  // namespace covey
