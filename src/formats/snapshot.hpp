#pragma once

#include <limits>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/arrays.hpp"
#include "data/identity.hpp"
#include "formats/description.hpp"

#include "formats/progress.hpp"

namespace covey {

/// The rules by which a run divides its data and chooses. A run keeps those that it began with.
enum class Edition : std::uint8_t {
  /// The test split may choose, as may a held-out fold, and only packed groups are used unasked.
  first = 1,
  /// Scans are taken as they are stored, and image files of several sizes get the model's.
  second,
  third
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
  Edition edition = Edition::third;
  std::string
      optimizer_digest;  ///< of its --optimizer-file, with the rates that it has used so far

  /// Whether its validation data picks a best epoch.
  bool has_best() const {
    return !validation_data.empty() && (validation_name != "test" || edition == Edition::first);
  }
};

/// Gives all ranks the chief's.
void broadcast(const Group& group, Provenance& provenance);

/// The contents of a model file (.h5) or, with the optimiser's state, of a checkpoint.
struct Snapshot {
  static constexpr Index kFormatVersion = 4;

  Description description;
  Provenance provenance;
  Progress progress;
  NamedArrays weights;
  NamedArrays optimizer;
  std::string script_state;  ///< of a checkpoint: any bytes, which a script's callbacks go on from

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

/// The arrays in /weights of any HDF5 file.
NamedArrays read_weights_group(const std::string& path);

}  // namespace covey
