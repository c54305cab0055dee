#pragma once

#include <deque>
#include <optional>
#include <string>

#include "formats/snapshot.hpp"
#include "run/growing_file.hpp"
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
  /// Removes the run's files, and no others.
  void clear() const;

  /// Writes run.toml.
  void begin(const std::string& settings) const;
  /// Opens one of the files that grow as the run goes on, cut to `length`. No save may be under
  /// way.
  const GrowingFile& open_growing(const std::string& name, Index length);
  void append(const GrowingFile& file, std::string_view bytes) const;
  /// For writing the report. Fails if the lease is lost.
  const std::string& held_path() const;

  struct Targets {
    bool best = false;
    bool model = false;
    bool checkpoint = false;
    bool outdates_model = false;  ///< the run is finished, but its model is still to come
  };
  /// Syncs the growing files and then writes these, the checkpoint last, since it vouches for the
  /// rest. Leaves the newest `keep` checkpoints. It may run on another thread beside `append`.
  void save(Snapshot snapshot, const Targets& targets, Index keep) const;

 private:
  void write(const std::string& name, std::string_view contents) const;
  void remove(const std::string& file) const;
  void remove_report() const;

  std::string path_;
  Lease lease_;
  std::deque<GrowingFile> growing_;
};

/// The file that RUN stands for as an input: itself, or the later of a folder's model.h5 and its
/// newest checkpoint. With `best` it is the folder's best.h5.
std::string weights_file(const std::string& run, bool best = false);
/// --best
Option best_option(bool& target);

/// The same for --init, which may also be a published folder with a model.safetensors.
std::string initial_weights_file(const std::string& path);

/// The paths of a run's checkpoints, the newest first.
std::vector<std::string> checkpoints_in(const std::string& run);
/// The paths that a run in this existing folder writes, but for its report.
std::vector<std::string> files_of_run(const std::string& run);
/// Whether it has a run.toml that Covey wrote.
bool has_own_settings(const std::string& run);

/// The heading of what the run in this folder has last saved, if anything.
std::optional<Snapshot> heading_of_run(const std::string& run);

}  // namespace covey
