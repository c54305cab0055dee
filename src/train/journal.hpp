#pragma once

#include "base/stopwatch.hpp"
#include "report/history.hpp"
#include "train/archive.hpp"
#include "train/device.hpp"

namespace covey {

/// Notes for the report what the metrics do not say: where a launch ran, where its time went, and
/// why it diverged. It reads only the host's clock, so it never makes a device wait. Its arguments
/// must outlive it.
class Journal {
 public:
  Journal(const Device& device, const Problem& problem, Archive& archive);

  void launched(Index step, Index epochs, Index steps_per_epoch);
  void diverged(Index step, const std::string& message);

  /// Each gives the time since the last call of either to a chore, or to those of the steps.
  void spent_on(Chore chore);
  void spent_on_steps();
  /// Notes the times since it was last called.
  void note_times(Index step);

 private:
  double& seconds(Chore chore) { return seconds_[static_cast<std::size_t>(chore)]; }

  const Device& device_;
  const Problem& problem_;
  Archive& archive_;
  Stopwatch clock_;
  double waited_;  ///< when the clock last started
  ChoreSeconds seconds_{};
  Index noted_step_ = 0;
};

}  // namespace covey
