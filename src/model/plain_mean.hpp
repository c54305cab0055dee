#pragma once

#include "model/blueprint.hpp"

/// A loss that is written as one number for the batch is mostly just the mean of one for each
/// sample. Taken in that form, it needs no sums over the ranks, and can be taken in portions.
namespace covey {

/// Whether each loss and metric is such a mean, and nothing else mixes samples.
bool ends_in_plain_means(const Graph& graph);

/// Such a model without its sums over the batch. Its layers keep their places.
Blueprint without_batch_sums(Blueprint blueprint);

}  // namespace covey
