#pragma once

#include "formats/model_tasks.hpp"
#include "train/problem.hpp"

namespace covey {

/// The splits that a problem's samples come from.
struct Splits {
  FieldSplit train;
  std::optional<Split> scored;  ///< the same as `train` where samples are held out of that
};

/// Refuses a new run whose scores would flatter it: one with a group on both sides of a split, or
/// whose starting weights were trained on the samples or the groups that it is scored on. Notes the
/// groups that it trains on in the problem. Collective.
void check_for_leaks(const Group& group, Problem& problem, const Splits& splits,
                     const TrainSettings& settings);

}  // namespace covey
