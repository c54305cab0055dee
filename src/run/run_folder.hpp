#pragma once

#include <optional>
#include <string>

#include "formats/snapshot.hpp"
#include "report/tensorboard_file.hpp"
#include "run/event_log.hpp"
#include "run/lease.hpp"

namespace covey {

/// The files of one run. Only the chief has one, and all its writing goes through it.
class RunFolder {
 public:
  /// Makes the folder, and takes its lease, or refuses if it cannot be written or is in use. Once
  /// the lease is lost, every write fails.
  RunFolder(std::string path, const Warn& warn);

  /// The newest sound checkpoint, or else the final model, or nothing if the run is new. Damaged
  /// checkpoints are reported and set aside; if nothing sound is left, it refuses.
  std::optional<Snapshot> latest(const Warn& warn) const;
  bool has_model() const;
  /// Whether this is one of the run's models or checkpoints.
  bool owns(const std::string& file) const;
  /// Refuses a folder in which someone else's files have the names of a run's.
  static void require_no_strangers(const std::string& path);
  /// Removes the run's files, and no others.
  void clear() const;

  /// Writes run.toml, and opens the metrics and the journal to go on from `progress`.
  void begin(const std::string& settings, const Progress& progress);
  /// Appends to the metrics, in JSON and for TensorBoard.
  void record(const Json& event) const;
  /// Appends to the journal.
  void note(const Json& event) const;
  /// For writing the report. Fails if the lease is lost.
  const std::string& held_path() const;

  struct Targets {
    bool best = false;
    bool model = false;
    bool checkpoint = false;
  };
  /// Writes the metrics out and then the files, the checkpoint last, since it vouches for the rest.
  /// Leaves the newest `keep` checkpoints. It may run on another thread beside `record`.
  void save(Snapshot snapshot, const Targets& targets, Index keep) const;

 private:
  void write(const std::string& name, std::string_view contents) const;
  void remove(const std::string& file) const;
  void remove_report() const;

  std::string path_;
  Lease lease_;
  std::optional<EventLog> metrics_, journal_;
  std::optional<TensorBoardFile> events_;
};

/// The file that RUN stands for as an input: itself, or the later of a folder's model.h5 and its
/// newest checkpoint.
std::string weights_file(const std::string& run);

/// The shape of the images that the run in this folder has trained on, if it has saved anything.
std::optional<ImageShape> input_of_run(const std::string& run);

}  // namespace covey
