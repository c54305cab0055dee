#pragma once

#include "run/checkpointer.hpp"
#include "train/observer.hpp"

namespace covey {

/// Appends the scores of steps and epochs to the run's metrics, in JSON and for TensorBoard.
class Metrics final : public TrainingObserver {
 public:
  Metrics(Checkpointer& checkpointer, Index log_every)
      : checkpointer_(checkpointer), log_every_(log_every) {}

  void started(const Progress& progress) override;
  void stepped(const Progress& progress, const Step& step) override;
  void epoch_ended(const Progress& progress, double seconds) override;
  void restored(const Progress& progress) override;

 private:
  void record(const Json& event);

  Checkpointer& checkpointer_;
  Index log_every_;
  const GrowingFile* events_ = nullptr;  ///< on the chief, as is the other
  const GrowingFile* tensorboard_ = nullptr;
};

}  // namespace covey
