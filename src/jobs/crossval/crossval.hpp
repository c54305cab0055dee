#pragma once

#include "jobs/job.hpp"
#include "train/train.hpp"

namespace covey {

/// Trains all of the run's folds on groups of ranks, or its one `fold` on the whole world, each in
/// a folder within the run's. Logs the table of scores. Collective.
JobsOutcome cross_validate(const Group& world, const Run& run, const DeviceSettings& device,
                           Log& log);

/// The folds, if this is the folder of a cross-validation, and otherwise just the path.
std::vector<std::string> runs_in(const std::string& path);

}  // namespace covey
