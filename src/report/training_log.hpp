#pragma once

#include "base/stopwatch.hpp"
#include "train/train.hpp"

namespace covey {

class Checkpointer;

/// "loss 0.3127, accuracy 88.60%"
std::string score_text(const Tally& tally);

/// Tells the log and the metrics what the training loop does. Its arguments must outlive it.
class TrainingLog {
 public:
  struct Step {
    Tally tally;
    double rate = 0;
  };

  TrainingLog(const Problem& problem, const Run& run, Index steps_per_epoch, Log& log,
              Checkpointer& checkpointer)
      : problem_(problem),
        run_(run),
        steps_per_epoch_(steps_per_epoch),
        log_(log),
        checkpointer_(checkpointer) {}

  void started(const Progress& progress);
  void stepped(const Progress& progress, const Step& step);
  void epoch_ended(const Progress& progress, double seconds);
  void ended(const Progress& progress, bool finished, const std::string& stop_reason);

 private:
  Index total_steps() const { return steps_per_epoch_ * run_.settings.epochs; }

  const Problem& problem_;
  const Run& run_;
  Index steps_per_epoch_;
  Log& log_;
  Checkpointer& checkpointer_;
  Stopwatch clock_;  ///< since this launch's first step
  Index first_step_ = 0;
};

}  // namespace covey
