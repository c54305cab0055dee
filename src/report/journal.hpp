#pragma once

#include "base/stopwatch.hpp"
#include "report/history.hpp"
#include "train/train.hpp"

namespace covey {

/// Notes for the report what the metrics do not say: where a launch ran, where its time went, and
/// why it diverged. It reads only the host's clock, so it never makes a device wait. The time from
/// its making to the start counts as planning. Its arguments must outlive it.
class Journal final : public TrainingObserver {
 public:
  Journal(const Device& device, const Problem& problem, const TrainSettings& settings,
          Checkpointer& checkpointer);

  void started(const Progress& progress) override;
  void paused() override;
  void validated(const Progress& progress, const Evaluation* evaluation) override;
  void saving(const Progress& progress) override;
  void saved() override;
  void ended(const Progress& progress, bool finished) override;
  void diverged(const Progress& progress, const std::string& message) override;

 private:
  double& seconds(TimeUse use) { return seconds_[static_cast<std::size_t>(use)]; }
  /// Gives it the time since the last call.
  void spent_on(TimeUse use);
  /// Notes the times since it was last called.
  void note_times(Index step);
  void note(const Json& event) { checkpointer_.append(file_, event.text() + '\n'); }

  const Device& device_;
  const Problem& problem_;
  const TrainSettings& settings_;
  Checkpointer& checkpointer_;
  const GrowingFile* file_ = nullptr;  ///< on the chief
  Stopwatch clock_;
  double waited_;  ///< when the clock last started
  SecondsByUse seconds_{};
  Index noted_step_ = 0;
};

}  // namespace covey
