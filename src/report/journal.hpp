#pragma once

#include "base/stopwatch.hpp"
#include "report/history.hpp"
#include "run/checkpointer.hpp"
#include "runtime/device.hpp"

namespace covey {

/// Notes for the report what the metrics do not say: where a launch ran, where its time went, and
/// why it diverged. It reads only the host's clock, so it never makes a device wait. Its arguments
/// must outlive it.
class Journal {
 public:
  Journal(const Device& device, const Problem& problem, Checkpointer& checkpointer);

  void launched(Index step, Index epochs, Index steps_per_epoch);
  void diverged(Index step, const std::string& message);

  /// Each gives the time since the last call of either to a use, or to those of the steps.
  void spent_on(TimeUse use);
  void spent_on_steps();
  /// Notes the times since it was last called.
  void note_times(Index step);

 private:
  double& seconds(TimeUse use) { return seconds_[static_cast<std::size_t>(use)]; }

  const Device& device_;
  const Problem& problem_;
  Checkpointer& checkpointer_;
  Stopwatch clock_;
  double waited_;  ///< when the clock last started
  SecondsByUse seconds_{};
  Index noted_step_ = 0;
};

}  // namespace covey
