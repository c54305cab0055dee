#pragma once

#include <future>
#include <optional>

#include "base/error.hpp"
#include "run/continuation.hpp"
#include "run/run_folder.hpp"

namespace covey {

/// A run folder as the whole group sees it: the chief reads and writes, and all ranks learn the
/// outcome. Saves go on in the background. Its arguments must outlive it.
class Checkpointer {
 public:
  struct Start {
    Progress progress;
    FlatState state;  ///< empty if the run is finished and its model is written
  };

  Checkpointer(const Group& group, const Problem& problem, const TrainSettings& settings,
               const LaunchSettings& launch, Log& log)
      : group_(group), problem_(problem), settings_(settings), launch_(launch), log_(log) {}

  /// Opens the folder and finds where the run starts. Collective.
  Start open(const std::string& path);
  /// Starts writing, and for a new run removes an old one. It comes last before the first step, so
  /// that a run that cannot start loses nothing. Collective.
  void begin(const Progress& progress);

  /// Appends to the metrics. A failure is kept for `failed` and `settle`.
  void record(const Json& event);
  /// Likewise, to the journal.
  void note(const Json& event);
  /// The folder's path, on the chief. Fails if the run no longer holds it.
  const std::string& held_folder() const { return folder_->held_path(); }

  /// Copies the state, and starts writing it. Refuses to save numbers that are not finite.
  /// Collective.
  void save(const Stepper& stepper, const Progress& progress, const RunFolder::Targets& targets);

  /// Whether, as far as this rank knows, some write has failed.
  bool failed();
  /// Waits for the save under way, and throws if any write has failed. Collective.
  void settle();

 private:
  Start read_start(const std::string& path);
  FlatState fresh_state() const;
  void append(void (RunFolder::*write)(const Json&) const, const Json& event);
  void join();

  const Group& group_;
  const Problem& problem_;
  const TrainSettings& settings_;
  const LaunchSettings& launch_;
  Log& log_;

  Snapshot heading_;
  std::optional<RunFolder> folder_;
  std::exception_ptr failure_;
  std::future<void> saving_;  ///< last, so that it is waited for before the rest goes
};

}  // namespace covey
