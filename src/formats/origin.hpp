#pragma once

#include "data/scales.hpp"
#include "formats/safetensors.hpp"
#include "formats/snapshot.hpp"

namespace covey {

/// How a set of weights was trained, as far as Covey has written that down.
struct Origin {
  std::string model;  ///< the text of their model file
  std::optional<Standardize> standardize;
  TrainedScale scale;
  Normalization target_scaling;
  Provenance provenance;

  static Origin of(const Description& description, const Provenance& provenance);
  /// Of an export, with the text of its model. Messages call it `file`.
  static Origin of(Metadata metadata, const std::string& model, const std::string& file);
};

/// What an export says besides the network: how to scale pixels, what the outputs stand for, and
/// the rest of its origin.
Metadata metadata_of(const Description& description, const Provenance& provenance);

/// Gives all ranks the chief's.
void broadcast(const Group& group, Origin& origin);

}  // namespace covey
