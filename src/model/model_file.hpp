#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "graph/normalization.hpp"
#include "model/blueprint.hpp"
#include "model/conventions.hpp"

/// Models, with the names that users know them by.
namespace covey {

struct ModelFile {
  std::string name;    ///< a built-in's name, or a path
  std::string source;  ///< the TOML that it was read from, if any
  /// Null in a file that holds only weights.
  std::shared_ptr<const Blueprint> blueprint;
  /// Whatever an importer wants back when the run is exported to its format. Runs store it.
  std::string original;
  std::vector<std::string> warnings;  ///< of its importer, for whoever trains it
  bool has_weights = false;           ///< whether `name` is a file of another framework's

  static ModelFile of_toml(const std::string& name, const std::string& text);
  /// Its source, or else the stored form of its blueprint.
  std::string text() const;
};

/// The built-in model of this name, in any letter case.
std::optional<ModelFile> builtin_model(const std::string& name);
std::vector<std::string_view> builtin_models();

const Blueprint& blueprint_of(const ModelFile& file);

struct PortNames {
  std::vector<std::string> inputs, outputs;
  /// Those that data has labels for: the outputs, or with roles the targets.
  std::vector<std::string> labelled;
};
PortNames port_names(const ModelFile& file);

/// Refuses a mistake with its line and the reason.
Graph read_graph(const ModelFile& file, const ModelEnds& ends);
/// Nothing instead of a refusal.
std::optional<Graph> try_graph(const ModelFile& file, const ModelEnds& ends);

/// Nothing unless the model was imported.
std::optional<Conventions> conventions_of(const ModelFile& file);

/// Whether two files say the same, whatever their comments, spacing, order of keys and defaults.
/// The inputs' mean and deviation do not count, since a Description has its own.
bool same_definition(const ModelFile& one, const ModelFile& other);

}  // namespace covey
