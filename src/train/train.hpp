#pragma once

#include <string>

#include "base/error.hpp"
#include "store/snapshot.hpp"
#include "train/device.hpp"
#include "train/problem.hpp"

namespace covey {

/// What to train, and where.
struct Run {
  TrainSettings settings;
  LaunchSettings launch;
  std::string folder;
  std::string trace;  ///< a file for a timeline of the steps, if one is wanted
};

struct Outcome {
  Status status = Status::done;  ///< or stopped, with a checkpoint
  Progress progress;
};

/// Trains the run, or continues it, on the device's group. All ranks return or throw alike.
Outcome train(const Device& device, const Problem& problem, const Run& run, Log& log);

}  // namespace covey
