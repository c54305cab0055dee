#pragma once

#include "formats/safetensors.hpp"
#include "formats/snapshot.hpp"

namespace covey {

/// How a set of weights was trained, as far as Covey has written that down.
struct Origin {
  struct Output {
    std::vector<std::string> class_names;
    Normalization scaling;
  };

  /// By their names. The only one has none.
  std::map<std::string, InputDescription> inputs;
  std::map<std::string, Output> outputs;
  Provenance provenance;

  static Origin of(const Description& description, const Provenance& provenance);
  /// Of an export. Messages call it `file`.
  static Origin of(const Metadata& metadata, const std::string& file);

  /// What it knows of one of a model's. Empty if nothing.
  InputDescription input(const Description& model, std::size_t which) const;
  Output output(const Outputs::Trained& which) const;
};

/// What an export says besides the network: how to scale pixels, what the outputs stand for, and
/// the rest of its origin. The keys of one among several inputs or outputs begin with its name and
/// a slash.
Metadata metadata_of(const Description& description, const Provenance& provenance);

/// Gives all ranks the chief's.
void broadcast(const Group& group, Origin& origin);

}  // namespace covey
