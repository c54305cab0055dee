#pragma once

#include <limits>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/arrays.hpp"
#include "data/identity.hpp"
#include "formats/description.hpp"
#include "objective/tally.hpp"

namespace covey {

/// What --schedule plateau remembers.
struct Plateau {
  double least_badness = std::numeric_limits<double>::infinity();
  Index idle_epochs = 0;  ///< since that was reached, or the rate was last cut
  Index cuts = 0;
};

/// Tells at a glance whether two sets of weights are the same, bit for bit.
struct Fingerprint {
  std::uint32_t checksum = 0;

  static Fingerprint of(const NamedArrays& weights);
  /// Eight hexadecimal digits.
  std::string text() const;
  std::string sentence() const { return "the fingerprint of the weights is " + text(); }
};

/// How far a run has come. With the weights and the optimiser's state it is all of a run's state.
struct Progress {
  Index step = 0;      ///< steps taken
  Index epoch = 0;     ///< epochs finished and scored
  Tally current;       ///< of the epoch under way
  double seconds = 0;  ///< that its steps have taken
  Tally train;         ///< of the last finished epoch, as is the validation
  Scores validation;
  Index best_epoch = 0;
  double best_loss = std::numeric_limits<double>::infinity();    ///< in that epoch
  double best_score = std::numeric_limits<double>::quiet_NaN();  ///< that made it the best
  Plateau plateau;
  // These are not stored.
  Fingerprint fingerprint;  ///< once a launch has ended
  std::optional<double>
      guide_score;  ///< of the last epoch, if other data than the validation's chooses

  /// The last epoch's scores, as `train_NAME` and `val_NAME`. Without validation those are null.
  Json scores_json() const {
    return train.scores().json("train_", kBasicScores).with(validation.counted_json("val_"));
  }
};

/// The rules by which a run divides its data and chooses. A run keeps those that it began with.
enum class Edition : std::uint8_t {
  /// The test split may choose, as may a held-out fold, and only packed groups are used unasked.
  first = 1,
  second
};

/// What a run was made from, which it must share with a checkpoint to continue from it. Runs of the
/// first edition may lack the digests, the witnesses and the checksum of their start.
struct Provenance {
  std::string settings;                     ///< as in run.toml
  std::string train_data, validation_data;  ///< fingerprints
  std::string validation_name;              ///< as Dataset::name
  std::string trial;  ///< of an exact run: the checksum of the step that each launch tries first
  std::string train_digest, validation_digest;
  std::string start;  ///< the checksum of the weights that it started from, unless they were drawn
  Witnesses witnesses;        ///< of all that it and those weights were trained on
  Witnesses group_witnesses;  ///< likewise, of the names of the groups
  Edition edition = Edition::second;

  /// Whether its validation data picks a best epoch.
  bool has_best() const {
    return !validation_data.empty() && (validation_name != "test" || edition == Edition::first);
  }
};

/// Gives all ranks the chief's.
void broadcast(const Group& group, Provenance& provenance);

/// The contents of a model file (.h5) or, with the optimiser's state, of a checkpoint.
struct Snapshot {
  static constexpr Index kFormatVersion = 2;

  Description description;
  Provenance provenance;
  Progress progress;
  NamedArrays weights;
  NamedArrays optimizer;

  /// Its path, and how far it was trained if Covey knows that.
  std::string origin(const std::string& path) const;
};

/// A file from a later release, which unlike a damaged one must not be passed over.
class NewerFormat : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// The bytes of the HDF5 file. It is made in memory so that HDF5 never meets a full disk.
std::string encode_snapshot(const Snapshot& snapshot);

/// HDF5 checks each array as it is read. `whole` also demands the checksum over all the contents,
/// which a file that was edited on purpose no longer matches.
enum class Check : std::uint8_t { arrays, whole };
Snapshot read_snapshot(const std::string& path, Check check);

/// A snapshot, or a model to import, which then has the task that is assumed without data.
Snapshot read_trained_model(const std::string& path);

/// All but the arrays.
Snapshot read_heading(const std::string& path);

/// Its /class_names, if an HDF5 file has them.
std::vector<std::string> read_class_names(const std::string& path);

/// The arrays in /weights of any HDF5 file.
NamedArrays read_weights_group(const std::string& path);

}  // namespace covey
