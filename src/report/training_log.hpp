#pragma once

#include "base/stopwatch.hpp"
#include "train/train.hpp"

namespace covey {

/// Tells the user how training goes. Its arguments must outlive it.
class TrainingLog final : public TrainingObserver {
 public:
  TrainingLog(const Group& group, const Problem& problem, const Run& run, Log& log)
      : group_(group),
        problem_(problem),
        run_(run),
        steps_per_epoch_(stream_of(problem, run.settings).steps_per_epoch()),
        log_(log) {}

  void planned(const Plan& plan) override;
  void started(const Progress& progress) override;
  void stepped(const Progress& progress, const Step& step) override;
  void epoch_ended(const Progress& progress, double seconds) override;
  void restored(const Progress& progress) override;
  void ended(const Progress& progress, bool finished) override;

 private:
  Index total_steps() const { return steps_per_epoch_ * run_.settings.epochs; }

  /// Those after these words, or nothing if a script feeds an unknown number.
  std::string out_of(std::string_view words) const;

  const Group& group_;
  const Problem& problem_;
  const Run& run_;
  Index steps_per_epoch_;
  Log& log_;
  Stopwatch clock_;  ///< since this launch's first step
  Index first_step_ = 0;
};

}  // namespace covey
