#pragma once

#include <string>

#include "base/error.hpp"
#include "base/json.hpp"
#include "run/checkpointer.hpp"
#include "runtime/device.hpp"
#include "train/observer.hpp"
#include "train/problem.hpp"

namespace covey {

/// What to train, and where.
struct Run {
  TrainSettings settings;
  LaunchSettings launch;
  std::string folder;
  std::string trace;  ///< a file for a timeline of the steps, if one is wanted
  /// Called on every rank after each epoch. False, which all ranks must then say, stops the run.
  std::function<bool(const Progress&)> after_epoch;
  bool best = false;  ///< for --init
  Lineage lineage;
  WriteGuard guard;  ///< with the inputs that the settings do not name
};

/// Completes the settings, and settles what the user has left open. Unless it starts afresh, a run
/// must go on reading and dividing its data as it began, even if a new run would do otherwise. One
/// that has not begun follows the run in the folder `elder`, since they are to be compared.
/// Collective.
void prepare(const Group& group, Run& run, const std::string& elder = "");

/// The options of one launch of a run, except --out.
Options launch_options(Run& run);
/// Those and the settings: all that `covey train` takes for a run on a given device, except --out.
Options options_of(Run& run);

struct Outcome {
  Status status = Status::done;  ///< or stopped, with a checkpoint
  Progress progress;
  bool has_trained = true;  ///< or the run was finished already

  /// As --json gives it.
  Json json() const;
};

/// Trains the run on the device's group from `start`, which is what the checkpointer found, until
/// it is finished or must stop. All ranks return or throw alike.
Outcome train(const Device& device, const Problem& problem, const Run& run,
              Checkpointer& checkpointer, Checkpointer::Start start,
              const std::vector<TrainingObserver*>& observers);

}  // namespace covey
