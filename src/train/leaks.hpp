#pragma once

#include "train/problem.hpp"

namespace covey {

/// Refuses a run whose scores would flatter it: one with a group on both sides of a split, or whose
/// starting weights were trained on the samples that it is scored on. `other` is the split of
/// --val. Collective.
void refuse_leaks(const Group& group, const Problem& problem, const DataFile& file,
                  const std::optional<Split>& other, const TrainSettings& settings);

}  // namespace covey
