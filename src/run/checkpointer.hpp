#pragma once

#include <functional>
#include <future>
#include <optional>

#include "base/error.hpp"
#include "base/write_guard.hpp"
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

  /// What is being trained.
  struct Subject {
    const Description& description;
    Provenance provenance;  ///< only the chief's counts
    const Graph& graph;
    const ParameterLayout& layout;
  };

  Checkpointer(const Group& group, Subject subject, const TrainSettings& settings,
               const LaunchSettings& launch, Log& log)
      : group_(group),
        subject_(std::move(subject)),
        settings_(settings),
        launch_(launch),
        log_(log) {}

  /// Opens the folder, claims its files, and finds where the run starts. Collective.
  Start open(const std::string& path, WriteGuard& guard);
  /// Keeps the checksum of an exact run's trial step on `device`. Refuses one that is not that of
  /// the earlier launches. Collective.
  void note_trial(std::uint32_t checksum, const std::string& device);
  /// Starts writing, and for a new run removes an old one. It comes last before the first step, so
  /// that a run that cannot start loses nothing. Collective.
  void begin(const Progress& progress);

  const Provenance& provenance() const { return subject_.provenance; }

  /// Has the chief do `work` on the folder. Collective.
  void with_folder(const std::function<void(RunFolder&)>& work);
  /// Appends to a file of the folder's, which is null on all but the chief. A failure is kept for
  /// `failed` and `settle`.
  void append(const GrowingFile* file, std::string_view bytes);

  /// Starts writing the chief's copy of the state. Collective, as `copy_state` may be.
  void save(const std::function<FlatState()>& copy_state, const Progress& progress,
            const RunFolder::Targets& targets);

  /// What checkpoints keep for a script. Only the chief has it.
  const std::string& script_state() const { return *script_state_; }
  void keep_script_state(std::string state) {
    script_state_ = std::make_shared<const std::string>(std::move(state));
  }

  /// Those of the newest checkpoint or of best.h5, once all is settled. Collective.
  std::vector<float> saved_parameters(bool best);

  /// Whether, as far as this rank knows, some write has failed.
  bool failed();
  /// Waits for the save under way, and throws if any write has failed. Collective.
  void settle();
  /// Of the last save, once that is settled. Collective.
  Fingerprint fingerprint() const { return group_.broadcast_value(fingerprint_); }

 private:
  Snapshot heading() const { return {subject_.description, subject_.provenance}; }
  Start read_start(const std::string& path, WriteGuard& guard);
  /// Takes over what only the run's first launch could know.
  void follow(const Provenance& before, const std::string& path);
  FlatState fresh_state();
  void write(FlatState state, const Progress& progress, RunFolder::Targets targets,
             const std::string& script_state);
  void join();

  const Group& group_;
  Subject subject_;
  const TrainSettings& settings_;
  const LaunchSettings& launch_;
  Log& log_;

  std::optional<RunFolder> folder_;
  std::shared_ptr<const std::string> script_state_ = std::make_shared<const std::string>();
  Fingerprint fingerprint_;
  std::exception_ptr failure_;
  std::future<void> saving_;  ///< last, so that it is waited for before the rest goes
};

}  // namespace covey
